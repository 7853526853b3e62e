from flask import Response

from gateway.api.access import WRITERS, allow
from gateway.api.bodies import BYTES
from gateway.api.context import services, transaction
from gateway.api.paging import page_of
from gateway.api.parsing import Blueprint
from gateway.api.problems import Problem
from gateway.audit import downloads, trail
from gateway.files.downloads import attachment
from gateway.mailboxes import details, queries
from gateway.mailboxes.schemas import (
    EntryQuery,
    LoginQuery,
    MailboxEntrySchema,
    MailboxLoginSchema,
    MailboxSchema,
    SftpServerSchema,
)
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json
from shared.endpoints.paths import from_bytes
from shared.errors import printable
from shared.mailboxes import entries

blueprint = Blueprint("mailboxes", __name__)


@blueprint.route("/sftp-server")
@blueprint.response(200, SftpServerSchema)
def read_server() -> Json:
    """Tell where partners reach the SFTP server, and by which keys they know it."""
    with transaction() as tx:
        return details.of_server(tx)


@blueprint.route("/connections/<id:id>/mailbox")
@blueprint.response(200, MailboxSchema)
def read(id: int) -> Json:
    """Give the details that a mailbox's partner needs, and tell how much it is used."""
    with transaction() as tx:
        return details.of_mailbox(tx, queries.get_mailbox(tx, id))


@blueprint.route("/connections/<id:id>/entries")
@blueprint.arguments(EntryQuery, location="query")
@blueprint.response(200, page_of(MailboxEntrySchema))
def list_entries(query: Json, id: int) -> Json:
    """List the files that lie in a mailbox."""
    with transaction() as tx:
        return queries.list_entries(tx, queries.get_mailbox(tx, id), query)


@blueprint.route("/connections/<id:id>/entries/<id:entry_id>/content")
@allow(*WRITERS)
@blueprint.doc(responses={200: {"description": "The file as it was uploaded.", "content": BYTES}})
def download(id: int, entry_id: int) -> Response:
    """Download an upload that waits in a mailbox."""
    with transaction() as tx:
        mailbox = queries.get_mailbox(tx, id)
        entry = _locked_entry(tx, mailbox, entry_id)
        if entry["state"] != "waiting":
            raise Problem(409, "Only a whole upload that waits can be downloaded here.")
        facts = {name: entry[name] for name in ("size", "sha256")}
        downloads.record(tx, "connection", mailbox, path=_path(entry), **facts)
        copy = services().store.open(entry["store_key"])
    return attachment(copy, _path(entry).rpartition("/")[2], entry["size"])


@blueprint.route("/connections/<id:id>/entries/<id:entry_id>", methods=["DELETE"])
@blueprint.response(204)
def remove(id: int, entry_id: int) -> None:
    """Remove an upload from a mailbox for good, or take back a delivered file with its ready marker."""
    with transaction() as tx:
        mailbox = queries.get_mailbox(tx, id)
        entry = _locked_entry(tx, mailbox, entry_id)
        entries.remove_with_markers(tx, [entry_id])
        entries.relist(tx, id)
        entries.look_again(tx, [id])
        facts = {name: entry[name] for name in ("state", "size", "sha256", "job_id", "file_id")}
        trail.record(tx, "remove_file", "connection", mailbox, None, path=_path(entry), **facts)


@blueprint.route("/connections/<id:id>/logins")
@blueprint.arguments(LoginQuery, location="query")
@blueprint.response(200, page_of(MailboxLoginSchema))
def list_logins(query: Json, id: int) -> Json:
    """List a mailbox's sessions, and the logins that were refused."""
    with transaction() as tx:
        return queries.list_logins(tx, queries.get_mailbox(tx, id), query)


def _locked_entry(tx: Tx, mailbox: Row, entry_id: int) -> Row:
    entries.lock(tx, mailbox["id"])
    entry = queries.get_entry(tx, mailbox, entry_id)
    if entry["is_callers"]:
        return entry
    if entry["waiting"] == "handover":
        raise Problem(409, "The file has just arrived, and a job may be about to take it. Try again shortly.")
    raise Problem(403, "The file is for another owner's job. Only that owner or an admin may do this.")


def _path(entry: Row) -> str:
    return printable(from_bytes(entry["path"]))
