from typing import ClassVar

from marshmallow import Schema, fields, pre_dump

from gateway.api.paging import PageQuery
from gateway.files.schemas import StoredPath
from shared.db.pool import Row
from shared.definitions.fields import choice

_STATES = ("uploading", "broke_off", "waiting", "offered", "collected")
_WAITS = {
    "handover": "It has just arrived, and is about to be shown to the jobs.",
    "job": "No job takes this name.",
    "resume": "Its job is paused.",
    "pause": "The mailbox is paused.",
    "permission": "Its job's owner may not use this mailbox.",
    "marker": "Its job needs a ready marker, which must come after all the files that it stands for.",
}
_REFUSALS = {
    "wrong_password": "The password was wrong.",
    "unknown_key": "The key is not one of the mailbox's.",
    "address_not_allowed": "The address is not in the mailbox's allowed networks.",
    "needs_both": "The mailbox needs both a key and the password, and only one was given.",
    "throttled": "After too many failed logins, passwords from there are refused for up to 15 minutes.",
    "too_many_sessions": "Too many sessions were open already.",
}


class FingerprintSchema(Schema):
    type = fields.String()
    fingerprint = fields.String(metadata={"description": "SHA256:..., as SSH clients show it."})


class SftpServerSchema(Schema):
    host = fields.String(allow_none=True, metadata={"description": "Null until a server has started."})
    port = fields.Integer(allow_none=True)
    host_keys = fields.List(fields.String(), metadata={"description": "As OpenSSH lines."})
    fingerprints = fields.List(fields.Nested(FingerprintSchema))
    known_hosts = fields.List(fields.String(), metadata={"description": "Lines for OpenSSH's known_hosts."})
    running = fields.Integer(metadata={"description": "How many servers are."})


class _OfJob(Schema):
    job_id = fields.Integer(allow_none=True, metadata={"description": "Null if it is another owner's."})
    job = fields.String(allow_none=True)


class _Folder(_OfJob):
    folder = fields.String()
    ready_marker = fields.String(allow_none=True)


class UploadFolderSchema(_Folder):
    pattern = fields.String(metadata={"description": "The names that the job takes, below the folder."})
    exclude_ = fields.List(fields.String(), data_key="exclude", attribute="exclude")


class CollectionFolderSchema(_Folder):
    collect_within = fields.String(allow_none=True)
    after_collection = choice("keep", "remove")


class MailboxSchema(SftpServerSchema):
    name = fields.String()
    username = fields.String()
    login = choice("password", "key", "either", "both")
    allow_from = fields.List(fields.String())
    upload_to = fields.List(fields.Nested(UploadFolderSchema))
    collect_from = fields.List(fields.Nested(CollectionFolderSchema))
    quota_bytes = fields.Integer()
    used_bytes = fields.Integer(metadata={"description": "By the partner's uploads that lie there."})
    connected = fields.Integer(metadata={"description": "How many sessions are open."})


class _Explained(Schema):
    messages: ClassVar[dict[str, str]]
    message = fields.String()

    @pre_dump
    def explain(self, code: str, **_: object) -> dict[str, str]:
        return {"code": code, "message": self.messages[code]}


class UploadWaitSchema(_Explained):
    messages = _WAITS
    code = choice(*_WAITS)


class LoginRefusalSchema(_Explained):
    messages = _REFUSALS
    code = choice(*_REFUSALS)


class MailboxEntrySchema(_OfJob):
    id = fields.Integer()
    path = StoredPath(allow_none=True, metadata={"description": "Null if another owner's job delivered it."})
    state = choice(*_STATES)
    size = fields.Integer(metadata={"description": "Of an unfinished upload, the bytes last reported."})
    changed_at = fields.DateTime()
    waiting = fields.Nested(UploadWaitSchema, allow_none=True)
    is_listed = fields.Boolean(metadata={"description": "False if a newer upload has taken its name."})
    is_marker = fields.Boolean(
        metadata={"description": "It is a delivered file's ready marker or signature."}
    )
    file_id = fields.Integer(allow_none=True)
    collect_by = fields.DateTime(allow_none=True)
    collected_at = fields.DateTime(allow_none=True)
    actions = fields.List(choice("download", "remove"), metadata={"description": "What you may do now."})

    @pre_dump
    def add_actions(self, entry: Row, **_: object) -> Row:
        actions = ["download", "remove"] if entry["state"] == "waiting" else ["remove"]
        return entry | {"actions": actions if entry["is_callers"] else []}


class EntryQuery(PageQuery):
    state = choice(*_STATES)


class MailboxLoginSchema(Schema):
    id = fields.Integer()
    address = fields.String()
    client = fields.String(metadata={"description": "What the partner's program calls itself."})
    method = choice("password", "key", "both", allow_none=True)
    refusal = fields.Nested(LoginRefusalSchema, allow_none=True)
    started_at = fields.DateTime()
    ended_at = fields.DateTime(allow_none=True, metadata={"description": "Also null if its server died."})
    connected = fields.Boolean()


class LoginQuery(PageQuery):
    connected = fields.Boolean()
