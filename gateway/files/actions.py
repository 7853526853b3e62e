"""What can be done with a file now. The routes refuse by the same rules by which a file lists its actions."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC

from gateway.api.problems import Problem
from gateway.files import later_loads
from gateway.runs.actions import JOB_IS_PAUSED
from shared.db.pool import Row
from shared.definitions import kinds
from shared.definitions.checks import HoldCode
from shared.definitions.matching import Match
from shared.endpoints.paths import from_bytes
from shared.runs.skipping import may_have_arrived

NO_COPY = "Retention has removed this file's copy."


@dataclass(frozen=True)
class JobStep:
    """A step that the file's job has now."""

    id: int
    job_id: int
    kind: str
    target: str | None
    is_active: bool
    is_running: bool
    runs_on_arrival: bool
    import_id: int | None
    import_name: str | None
    table: str | None
    mode: str | None
    newest_upserted: list[int] | None
    is_ordered: bool
    match: list[str] | None

    def takes(self, relative_path: str) -> bool:
        return Match(self.match or ()).takes(relative_path)


@dataclass(frozen=True)
class Action:
    action: str
    step: str | None = None
    target: str | None = None
    warning: str | None = None
    seen: str | None = None
    import_id: int | None = None
    import_name: str | None = None


Rule = Callable[[Row, JobStep], Problem | None]
"""Gives the refusal of an action on a file at a step, if there is one."""


def possible(file: Row) -> Iterator[Action]:
    if not file["expired_at"]:
        is_flagged = any(each["code"] == HoldCode.INFECTED for each in file["checks"])
        yield Action("download", warning="The scanner has flagged this file." if is_flagged else None)
        yield _preview(file["job_steps"])
    for step in file["job_steps"]:
        for name, rule in _RULES.get(step.kind, {"skip": _skip_step}).items():
            if not rule(file, step) and not changes_nothing(name, latest(file, step)):
                yield offer(name, file, step)


def offer(name: str, file: Row, step: JobStep) -> Action:
    return Action(name, step.kind, step.target, _warning(name, file, step), _fingerprint(file, step))


def would_repeat(file: Row, step: JobStep) -> bool:
    """Whether a resend may give the target the same content a second time."""
    return _warning_of_resend(_state(file, step)) is not None


def require(name: str, file: Row, step: JobStep) -> None:
    if refusal := _RULES.get(step.kind, {"skip": _skip_step})[name](file, step):
        raise refusal


def require_unchanged(file: Row, step: JobStep, seen: str | None) -> None:
    """`seen` is that of an action which the file listed when the user looked."""
    if seen is None or seen == _fingerprint(file, step):
        return
    state = _state(file, step)
    place = f"at {step.target}" if step.target else f"at the step {step.kind}"
    now = f" It is now {state['status']} {place}." if state else ""
    raise Problem(409, f"File {file['id']} has changed since you looked, so nothing was done.{now}")


def latest(file: Row, step: JobStep) -> Row | None:
    """The file's last entry in the ledger for this step."""
    entries = [*file["steps"], *file["deliveries"], *file["imports"]]
    return next((entry for entry in reversed(entries) if entry["step_id"] == step.id), None)


def refusal_to_skip(delivery: Row | None) -> Problem | None:
    if delivery is None or delivery["status"] != "waiting":
        return Problem(409, "The file does not wait for this target.")
    id, is_in_doubt = delivery["file_id"], may_have_arrived(delivery)
    if is_in_doubt and delivery["is_being_sent"]:
        return Problem(409, f"It is too late to skip file {id}: it is getting its final name.")
    if is_in_doubt and delivery["unconfirmed"]:
        return Problem(409, f"The partner may have file {id} already. Ask, then confirm or resend it.")
    return None


def _state(file: Row, step: JobStep) -> Row:
    return next(
        (each for each in file["states"] if (each["kind"], each["target"]) == (step.kind, step.target)), {}
    )


def _fingerprint(file: Row, step: JobStep) -> str:
    """Of what a user's choice rests on. One more failed attempt leaves it as it is."""
    entry = latest(file, step) or {}
    facts = [entry.get(name) for name in ("id", "status", "unconfirmed", "withdraw", "may_be_loaded")]
    facts += [(entry.get("acknowledgement") or {}).get("status")]
    facts += [entry.get("unconfirmed") and entry.get("temp_path")]  # A second doubt is not the first.
    facts += [bool(entry.get("identical")), max(step.newest_upserted or [0]) > file["id"]]
    return hashlib.sha256(repr([file["id"], step.id, *facts]).encode()).hexdigest()[:16]


def _preview(steps: list[JobStep]) -> Action:
    for step in steps:
        if step.import_id:
            return Action("preview", import_id=step.import_id, import_name=step.import_name)
    return Action("preview")


def changes_nothing(name: str, entry: Row | None) -> bool:
    if entry is None or entry["status"] != "waiting":
        return False
    if name == "resend":  # With another if_exists, a resend gets past a name that is taken.
        return not entry["unconfirmed"] and (entry["error"] or {}).get("code") != "name_taken"
    return bool(entry.get("withdraw")) if name == "skip" else name not in ("confirm", "dismiss")


def _warning(name: str, file: Row, step: JobStep) -> str | None:
    entry = latest(file, step)
    if name == "resend":
        return _warning_of_resend(_state(file, step)) or _warning_of_first_send(file, step)
    if name == "skip" and entry and entry.get("may_be_loaded"):
        return f"An attempt broke off as it loaded this file, so {step.table} may have its rows already."
    if step.mode == "replace_batch":
        return "This applies to all the files of its pickup, since they replace the table together."
    if name == "reimport" and step.mode == "append" and any(_added_rows(e, step) for e in file["imports"]):
        return f"This import appends, and the file has been loaded before. {step.table} gets its rows again."
    return later_loads.warning(file["id"], step.newest_upserted, step.table) if name == "reimport" else None


def _warning_of_resend(state: Row) -> str | None:
    target = state.get("target")
    if (state.get("acknowledgement") or {}).get("status") == "rejected":
        return f"{target} has rejected this file, and will get the same content again."
    if state.get("collection") == "offered":
        return f"This file still lies in the mailbox, so {target} may get it twice."
    if state.get("status") == "delivered" and state.get("collection") != "removed":
        return f"{target} has had this file already, and will get it a second time."
    if identical := state.get("identical"):
        return (
            f"An identical file (file {identical['file_id']}, with the same SHA-256) was delivered "
            f"to {target} on {identical['delivered_at'].astimezone(UTC):%Y-%m-%d at %H:%M} UTC. "
            f"If you send this one, {target} gets the same content a second time."
        )
    if state.get("status") == "unconfirmed":
        return f"If {target} has it already, it will get it a second time."
    return None


def _warning_of_first_send(file: Row, step: JobStep) -> str | None:
    if any((each["kind"], each["status"]) == (kinds.FILE_CHECKS.name, "skipped") for each in file["steps"]):
        return "This file has not passed the checks that its job had when it came."
    if not (latest(file, step) or step.takes(from_bytes(file["path"]))):
        return f"The match of {step.target} does not take this file."
    return None


def _added_rows(load: Row, step: JobStep) -> bool:
    has_rows = load["may_be_loaded"] or (load["status"] == "loaded" and load["result"]["rows_loaded"])
    return bool(has_rows) and load["table_name"] in (None, step.table)


def _go_on(file: Row, step: JobStep) -> Problem | None:
    """A file needs its copy, and never goes around a per-file step that its job still has."""
    if not step.is_active:
        return Problem(409, JOB_IS_PAUSED)
    if file["status"] in ("held", "discarded"):
        return Problem(
            409, f"File {file['id']} is held." if file["hold"] else f"File {file['id']} was discarded."
        )
    if file["checks"] and (last := file["checks"][-1])["status"] == "held":
        return Problem(409, f"File {file['id']} was given up while it was held. {last['message']}")
    others = {each.kind for each in file["job_steps"]} - {step.kind}
    for entry in file["steps"]:
        if entry["kind"] not in others or entry["status"] == "passed":
            continue
        if entry["kind"] == kinds.UNPACK.name:
            return Problem(409, "This file arrived packed. Only what is unpacked from it goes on.")
        return Problem(409, f"File {file['id']} has not passed the step {entry['kind']}.")
    return Problem(410, NO_COPY) if file["expired_at"] else None


def _resend(file: Row, step: JobStep) -> Problem | None:
    return _go_on(file, step) or _settle(latest(file, step), step)


def _confirm(file: Row, step: JobStep) -> Problem | None:
    delivery = latest(file, step)
    if not (delivery and delivery["unconfirmed"]):
        return Problem(409, "There is no doubt to settle about this file and this target.")
    return _settle(delivery, step)


def _dismiss(file: Row, step: JobStep) -> Problem | None:
    answer = _state(file, step).get("acknowledgement")
    if not (answer and answer["is_open"] and answer["status"] != "awaited"):
        return Problem(409, "This target has not rejected the file, and no answer to it is overdue.")
    return None


def _settle(delivery: Row | None, step: JobStep) -> Problem | None:
    # The attempt may have read the row already, and would write over the change.
    if delivery and delivery["unconfirmed"] and delivery["status"] == "waiting" and step.is_running:
        return Problem(409, "An attempt is looking for the file right now. Try again when it has ended.")
    return None


def _unpack(file: Row, step: JobStep) -> Problem | None:
    if file["parent_id"] or (file["unpack"] and file["unpack"]["status"] == "unpacked"):
        return Problem(409, "It has been unpacked already. Resend or reimport what came out.")
    if any(entry["status"] == "waiting" for entry in [*file["deliveries"], *file["imports"]]):
        return Problem(
            409, f"File {file['id']} waits to go on as it arrived. Skip it, or let its import end."
        )
    return _go_on(file, step)


def _skip_delivery(file: Row, step: JobStep) -> Problem | None:
    return refusal_to_skip(latest(file, step))


def _skip_step(file: Row, step: JobStep) -> Problem | None:
    entry = latest(file, step)
    if entry is None or entry["status"] not in ("waiting", "failed"):
        return Problem(409, f"The file neither waits for the step {step.kind} nor has failed it.")
    if step.kind == kinds.IMPORT.name and entry["status"] == "waiting" and step.is_running:
        return Problem(409, "The import is running, and may be loading this file. Cancel its run first.")
    return None


_RULES: dict[str, dict[str, Rule]] = {
    kinds.DELIVERY.name: {
        "confirm": _confirm,
        "resend": _resend,
        "skip": _skip_delivery,
        "dismiss": _dismiss,
    },
    kinds.IMPORT.name: {"reimport": _go_on, "skip": _skip_step},
    kinds.UNPACK.name: {"unpack": _unpack, "skip": _skip_step},
}
