"""Takes a file from a request's body, and records it as a pickup."""

import socket
from contextlib import suppress

from flask import Response, after_this_request, request

from gateway.api.access import UNKNOWN_TOKEN, caller
from gateway.api.bodies import raw_body
from gateway.api.context import services, transaction
from gateway.api.problems import Problem, invalid, not_found
from gateway.files import queries
from gateway.jobs.queries import Jobs
from gateway.runs.queries import require_active
from gateway.users import tokens
from shared.db.pool import DatabaseError, Row, Tx
from shared.endpoints.paths import to_bytes
from shared.errors import Code, FileFailure
from shared.pickup.sink import Digest
from shared.runs import claims, ledger, outcomes, queueing
from shared.runs.ledger import NewFile
from shared.runs.records import Job
from shared.store import new_key

_DISCARD_TIMEOUT_SECONDS = 30


def receive(job_id: int, name: str, idempotency_key: str | None) -> Row:
    require_file_name(name)
    if token := caller().upload_token:
        if token.job_id != job_id:
            raise not_found("job")
        # A partner's keys are its own, and pass to a new token of the same name. No key holds a newline.
        idempotency_key = idempotency_key and f"{token.name}\n{idempotency_key}"
    key = new_key()
    with transaction() as tx:
        job = Jobs().get(tx, job_id)
        if not (earlier := queries.uploaded_before(tx, job_id, idempotency_key)):
            _require_open_for_uploads(job)
            ledger.reserve_key(tx, key)
    if earlier:  # Not stored again: a full store must not refuse a file that it has taken.
        digest = _read_body(Digest())
        with transaction() as tx:
            return _repeated(tx, earlier, name, digest.sha256)
    try:
        digest = copy_body(key)
        with transaction() as tx:
            return _record(tx, job_id, NewFile(name, digest.size, None, digest.sha256, key, idempotency_key))
    finally:
        remove_unless_adopted(key)


def require_file_name(name: str) -> None:
    if (
        len(to_bytes(name)) > 255
        or name in (".", "..")
        or not name.isprintable()
        or {"\\", "\ufffd"} & set(name)
    ):
        raise invalid(
            "name", "Must be a file's name: UTF-8, at most 255 bytes, with no slash or control character."
        )


def _require_open_for_uploads(job: Row) -> None:
    takes_uploads = job["steps"][0]["spec"]["type"] == "upload"
    if caller().upload_token and not (takes_uploads and job["active"]):
        raise Problem(409, "The job takes no files at present. Try again later, or ask its owner.")
    if not takes_uploads:
        raise Problem(409, "The job's source is not of type upload.")
    require_active(job)


def copy_body(key: str) -> Digest:
    store = services().store
    try:
        with store.create(key, request.content_length) as file:
            digest = _read_body(Digest(file))
        store.sync([key])
    except FileFailure as failure:
        if failure.code is Code.STORE_FULL:
            after_this_request(_discard_body_after)
            told = "There is no room for this file at present." if caller().upload_token else failure.message
            raise Problem(507, told) from None
        raise
    return digest


def _discard_body_after(response: Response) -> Response:
    """Many clients read no reply until they have sent all, and would see only a broken connection."""
    client, body = request.environ["gunicorn.socket"], request.environ["wsgi.input"]

    @response.call_on_close
    def discard() -> None:
        with suppress(OSError):
            client.settimeout(_DISCARD_TIMEOUT_SECONDS)
            while body.read(1 << 20):
                pass

    return response


def _read_body(digest: Digest) -> Digest:
    for piece in raw_body():
        digest.write(piece)
    return digest


def _repeated(tx: Tx, earlier: Row, name: str, sha256: str) -> Row:
    if (earlier["name"], earlier["sha256"]) != (name, sha256):
        which = "" if caller().upload_token else f", whose id is {earlier['id']}"
        raise invalid("Idempotency-Key", f"This key was used for another file{which}.")
    return queries.get_file(tx, earlier["id"])


def _record(tx: Tx, job_id: int, file: NewFile) -> Row:
    job = Jobs().get(tx, job_id, lock=True)
    if (bearer := caller().upload_token) and not tokens.exists(tx, bearer.id):  # Revoked during the upload.
        raise Problem(401, UNKNOWN_TOKEN)
    if earlier := queries.uploaded_before(tx, job_id, file.idempotency_key):
        return _repeated(tx, earlier, file.path, file.sha256)
    _require_open_for_uploads(job)
    run_id, token = claims.begin_upload(tx, job["steps"][0]["id"], f"gateway@{socket.gethostname()}")
    queueing.note_askers(tx, run_id, [bearer.made_by if bearer else caller().id])
    [arrival] = ledger.record_files(tx, Job.from_row(job), run_id, [file])
    outcomes.finish(tx, run_id, token, None)
    return queries.get_file(tx, arrival.id)


def remove_unless_adopted(key: str) -> None:
    """If Postgres is away, whether the file was recorded is unknown; retention settles it later."""
    with suppress(DatabaseError):
        with transaction() as tx:
            loose = ledger.give_up_keys(tx, [key])
        if loose:
            services().store.remove(key)
