from flask import Response

from gateway.api.access import WRITERS, allow, caller
from gateway.api.bodies import BYTES
from gateway.api.context import services, transaction
from gateway.api.paging import page_of
from gateway.api.parsing import IDEMPOTENCY_KEY, Blueprint, idempotency_key
from gateway.api.reports import CSV_REPLY
from gateway.audit import downloads
from gateway.files import acting, actions, bulk, changes, queries, uploads
from gateway.files.acting import audited, locked_file, run_if_on_arrival
from gateway.files.actions import JobStep
from gateway.files.bulk_schemas import BulkReplySchema, BulkResendSchema, BulkSkipSchema
from gateway.files.downloads import attachment
from gateway.files.report import REPORT
from gateway.files.request_schemas import (
    DismissSchema,
    FileQuery,
    ResendSchema,
    SeenSchema,
    SkipSchema,
    TargetChoiceSchema,
)
from gateway.files.schemas import FileSchema
from shared.db.pool import Row, Tx
from shared.definitions import kinds
from shared.definitions.parsing import Json
from shared.runs import ledger

blueprint = Blueprint("files", __name__)

_RECEIPT = ("id", "name", "size", "sha256", "arrived_at")


@blueprint.route("/jobs/<id:id>/files/<name>", methods=["PUT"])
@allow(*WRITERS, "upload")
@blueprint.doc(parameters=[IDEMPOTENCY_KEY], requestBody={"content": BYTES})
@blueprint.response(201, FileSchema)
def upload(id: int, name: str) -> Json:
    """Upload a file. The answer comes once it is whole and durable.

    An upload token is told only the file's `id`, `name`, `size`, `sha256` and `arrived_at`.
    """
    file = uploads.receive(id, name, idempotency_key())
    return {field: file[field] for field in _RECEIPT} if caller().upload_token else file


@blueprint.route("/files")
@blueprint.doc(responses=CSV_REPLY)
@blueprint.arguments(FileQuery, location="query")
@blueprint.response(200, page_of(FileSchema))
def index(query: Json) -> Json | Response:
    """List files. `since` and `until` go by their arrival."""
    if query["format"] == "csv":
        return REPORT.respond(query)
    with transaction() as tx:
        return queries.list_files(tx, query)


@blueprint.route("/files/<id:id>")
@blueprint.response(200, FileSchema)
def read(id: int) -> Json:
    """Read a file's trail."""
    with transaction() as tx:
        return queries.get_file(tx, id)


@blueprint.route("/files/<id:id>/content")
@allow(*WRITERS)
@blueprint.doc(responses={200: {"description": "The file as it arrived.", "content": BYTES}})
def download(id: int) -> Response:
    """Download a file."""
    with transaction() as tx:
        file = queries.get_file(tx, id)
        changes.hold_copies(tx, [id])
        downloads.record(tx, "file", file, job_id=file["job_id"], size=file["size"], sha256=file["sha256"])
        copy = services().store.open(file["store_key"])
    return attachment(copy, file["name"], file["size"])


@blueprint.route("/files/<id:id>/resend", methods=["POST"])
@blueprint.arguments(ResendSchema)
@blueprint.response(202, FileSchema)
def resend(choice: Json, id: int) -> Json:
    """Have a file wait for a target again. It goes at once, or at the target's next scheduled run.

    A numbered file keeps its number, unless `new_seq` is true.
    """
    with transaction() as tx:
        file, step = _allowed(tx, "resend", id, kinds.DELIVERY.name, choice)
        acting.resend(tx, file, step, choice)
        return audited(tx, "resend", file, **choice)


@blueprint.route("/files/<id:id>/reimport", methods=["POST"])
@blueprint.arguments(SeenSchema, required=False)
@blueprint.response(202, FileSchema)
def reimport(choice: Json, id: int) -> Json:
    """Load a file again, on purpose. Under `replace_batch`, with the rest of its pickup's files."""
    with transaction() as tx:
        file, step = _allowed(tx, "reimport", id, kinds.IMPORT.name, choice)
        changes.load_again(tx, [id, *ledger.snapshot_of(tx, id)], step.id)
        run_if_on_arrival(tx, step)
        return audited(tx, "reimport", file)


@blueprint.route("/files/<id:id>/unpack", methods=["POST"])
@blueprint.arguments(SeenSchema, required=False)
@blueprint.response(202, FileSchema)
def unpack(choice: Json, id: int) -> Json:
    """Try again to unpack a file, once its key or the source's `unpack` has been put right.

    Under `replace_batch`, those of its pickup that came before the job had `unpack` go with it.
    """
    with transaction() as tx:
        file, step = _allowed(tx, "unpack", id, kinds.UNPACK.name, choice)
        others = [each for each in queries.get_files(tx, ledger.snapshot_of(tx, id)) if not each["parent_id"]]
        for other in others:
            actions.require("unpack", other, step)
        changes.pass_again(tx, [id, *(other["id"] for other in others)], step.id)
        run_if_on_arrival(tx, step)
        return audited(tx, "unpack", file)


@blueprint.route("/files/<id:id>/skip", methods=["POST"])
@blueprint.arguments(SkipSchema)
@blueprint.response(200, FileSchema)
def skip(choice: Json, id: int) -> Json:
    """Withdraw a waiting file from a target, or give up an import or a per-file step that waits or failed.

    It is a 409 while the file is getting its final name. After an attempt that broke off at that point, the
    file stays `waiting` until a worker has removed it, or has found that the partner has it.
    """
    with transaction() as tx:
        kind = choice.get("step", kinds.DELIVERY.name)
        file, step = _allowed(tx, "skip", id, kind, choice)
        acting.skip(tx, file, step)
        return audited(tx, "skip", file, **choice)


@blueprint.route("/files/resend", methods=["POST"])
@blueprint.arguments(BulkResendSchema)
@blueprint.response(200, BulkReplySchema)
def resend_many(asked: Json) -> Json:
    """Resend up to 1,000 files to a target, oldest first. What it has had is left, unless you say otherwise.

    A `filter`, or `even_if_delivered`, needs the `seen` of a dry run.
    """
    with transaction() as tx:
        return bulk.perform(tx, "resend", asked)


@blueprint.route("/files/skip", methods=["POST"])
@blueprint.arguments(BulkSkipSchema)
@blueprint.response(200, BulkReplySchema)
def skip_many(asked: Json) -> Json:
    """Skip up to 1,000 files at a target or a step. A `filter` needs the `seen` of a dry run."""
    with transaction() as tx:
        return bulk.perform(tx, "skip", asked)


@blueprint.route("/files/<id:id>/confirm", methods=["POST"])
@blueprint.arguments(TargetChoiceSchema)
@blueprint.response(200, FileSchema)
def confirm(choice: Json, id: int) -> Json:
    """Say that the partner has a file whose delivery is unconfirmed. Retention may then remove its copy."""
    with transaction() as tx:
        file, step = _allowed(tx, "confirm", id, kinds.DELIVERY.name, choice)
        delivery = actions.latest(file, step)
        assert delivery
        changes.confirm(tx, delivery)
        if delivery["status"] == "waiting":
            run_if_on_arrival(tx, step)
            changes.release_those_behind(tx, delivery, step)
        return audited(tx, "confirm", file, **choice)


@blueprint.route("/files/<id:id>/dismiss", methods=["POST"])
@blueprint.arguments(DismissSchema)
@blueprint.response(200, FileSchema)
def dismiss(choice: Json, id: int) -> Json:
    """Say that a rejected or unanswered delivery has been dealt with. It then needs no more attention."""
    with transaction() as tx:
        file, step = _allowed(tx, "dismiss", id, kinds.DELIVERY.name, choice)
        changes.dismiss(tx, id, step.id)
        return audited(tx, "dismiss", file, **choice)


def _allowed(tx: Tx, action: str, file_id: int, kind: str, choice: Json) -> tuple[Row, JobStep]:
    """Lock the file's job, and return the file and the step unless the action is refused."""
    file = locked_file(tx, file_id)
    step = acting.step_of(file, kind, choice.get("target"))
    actions.require_unchanged(file, step, choice.get("seen"))
    actions.require(action, file, step)
    return file, step
