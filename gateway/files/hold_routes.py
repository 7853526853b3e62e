from gateway.api.access import caller
from gateway.api.context import transaction
from gateway.api.parsing import Blueprint
from gateway.api.problems import Problem, invalid
from gateway.files import hold_actions, holds
from gateway.files.acting import audited, locked_file, step_of
from gateway.files.request_schemas import DiscardSchema, ReleaseSchema, SeenSchema
from gateway.files.schemas import FileSchema
from shared.db.pool import Row, Tx
from shared.definitions import kinds
from shared.definitions.parsing import Json

blueprint = Blueprint("holds", __name__)


@blueprint.route("/files/<id:id>/release", methods=["POST"])
@blueprint.arguments(ReleaseSchema, required=False)
@blueprint.response(200, FileSchema)
def release(choice: Json, id: int) -> Json:
    """Let a held file go on. The checks after the one that held it still apply.

    It is a 403 if the file awaits approval, and you uploaded it or triggered its pickup.
    """
    with transaction() as tx:
        file, entry = _held(tx, "release", id, choice)
        _require_this_hold_is_meant(file, choice)
        holds.release(tx, file, entry, _target_id(file, entry, choice.get("target")), choice.get("reason"))
        return audited(tx, "release", file, hold=file["hold"], **choice)


@blueprint.route("/files/<id:id>/discard", methods=["POST"])
@blueprint.arguments(DiscardSchema, required=False)
@blueprint.response(200, FileSchema)
def discard(choice: Json, id: int) -> Json:
    """Give up a held file for good. Its trail stays, and retention removes its copy in time."""
    with transaction() as tx:
        file, entry = _held(tx, "discard", id, choice)
        holds.discard(tx, file, entry, choice.get("reason"))
        return audited(tx, "discard", file, hold=file["hold"], **choice)


@blueprint.route("/files/<id:id>/recheck", methods=["POST"])
@blueprint.arguments(SeenSchema, required=False)
@blueprint.response(202, FileSchema)
def recheck(choice: Json, id: int) -> Json:
    """Put a held file to its check again, once that check has been corrected."""
    with transaction() as tx:
        file, entry = _held(tx, "recheck", id, choice)
        holds.recheck(tx, entry)
        return audited(tx, "recheck", file, hold=file["hold"])


def _held(tx: Tx, action: str, file_id: int, choice: Json) -> tuple[Row, Row]:
    """Lock the file's job, and return the file and the entry that holds it, unless the action is refused."""
    file = locked_file(tx, file_id)
    entry = holds.held_entry(file)
    if entry is None:
        raise Problem(409, f"File {file_id} is not held. It is {file['status'].replace('_', ' ')}.")
    if choice.get("seen") not in (None, hold_actions.fingerprint(entry)):
        now = f"It is now held for another cause: {file['hold']['message']}"
        raise Problem(409, f"File {file_id} has changed since you looked, so nothing was done. {now}")
    if refusal := hold_actions.refusal(action, file):
        raise refusal
    return file, entry


def _require_this_hold_is_meant(file: Row, choice: Json) -> None:
    """Or a request that is sent twice would also pass the next check, which may be the approval."""
    hold = file["hold"]
    if choice.get("code", hold["code"]) != hold["code"]:
        raise Problem(
            409, f"File {file['id']} is now held as {hold['code']}, so nothing was done. {hold['message']}"
        )
    has_released = any((each["status"], each["by"]) == ("released", caller().name) for each in file["checks"])
    if has_released and not choice.keys() & {"code", "seen"}:
        raise Problem(
            409,
            f"You have released file {file['id']} once already. It is now held for another cause: "
            f"{hold['message']} To release it from that too, give the code {hold['code']}.",
        )


def _target_id(file: Row, entry: Row, name: str | None) -> int | None:
    if name is None:
        return None
    if entry["kind"] != kinds.ROUTING:
        raise invalid("target", "Only a file that no target takes is released to a target by name.")
    return step_of(file, kinds.DELIVERY.name, name).id
