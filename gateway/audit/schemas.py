from marshmallow import Schema, fields

from gateway.api.reports import ReportQuery
from shared.definitions.fields import Id, Name, choice

ACTIONS = (
    "create",
    "edit",
    "delete",
    "hand_over",
    "trigger",
    "retry",
    "cancel",
    "download",
    "resend",
    "skip",
    "confirm",
    "release",
    "discard",
    "recheck",
    "dismiss",
    "reimport",
    "unpack",
    "replay",
    "purge",
    "pause",
    "resume",
    "remove_file",
    "login_failed",
    "repeat",
    "write_check",
    "upload_refused",
    "sign_in",
    "sign_in_failed",
)


class AuditEntrySchema(Schema):
    id = fields.Integer()
    at = fields.DateTime()
    user = fields.String(metadata={"description": "The name that the user had then."})
    user_id = fields.Integer(allow_none=True, metadata={"description": "Null if no user did it."})
    action = choice(*ACTIONS)
    resource = fields.String(metadata={"examples": ["job", "connection", "token", "run", "file", "queue"]})
    resource_id = fields.Integer(allow_none=True)
    name = fields.String(allow_none=True)
    changes = fields.Dict(
        metadata={"description": 'By field, its `from` and `to`; for a secret, only `{"secret": true}`.'}
    )
    details = fields.Dict()


class AuditQuery(ReportQuery):
    user = Name()
    action = choice(*ACTIONS)
    resource = Name()
    resource_id = Id()
