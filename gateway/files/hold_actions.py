"""What can be done with a held file. The routes refuse by the same rules by which it lists its actions."""

import hashlib
from collections.abc import Iterator

from gateway.api.access import caller
from gateway.api.problems import Problem
from gateway.files import holds, later_loads
from gateway.files.actions import Action
from shared.db.pool import Row
from shared.definitions.checks import HoldCode
from shared.endpoints.paths import from_bytes

_FOR_GOOD = "It will go to no target and no import, and this can't be undone."
_RISKS = {
    HoldCode.INFECTED: "The scanner has flagged this file. It goes on all the same.",
    HoldCode.UNSCANNABLE: "This file has not been scanned. It goes on all the same.",
    HoldCode.DUPLICATE: "The same content has come before. If that went on, this sends it a second time.",
}


def possible(file: Row) -> Iterator[Action]:
    entry = holds.held_entry(file)
    if entry is None:
        return
    step, seen = entry["kind"], fingerprint(entry)
    if file["hold"]["code"] == HoldCode.UNROUTED and not _is_taken_now(file):
        for target in filter(None, [each.target for each in file["job_steps"]]):
            yield Action("release", step, target, f"The match of {target} does not take this file.", seen)
    elif not refusal("release", file):
        yield Action("release", step, None, _warning_of_release(file), seen)
    if not refusal("recheck", file):
        yield Action("recheck", step, seen=seen)
    yield Action("discard", step, warning=_FOR_GOOD, seen=seen)


def refusal(action: str, file: Row) -> Problem | None:
    code = file["hold"]["code"]
    if action == "release" and code == HoldCode.APPROVAL and caller().id in (file["brought_by"] or ()):
        return Problem(
            403, "You uploaded this file, or triggered its pickup, so someone else must approve it."
        )
    if action == "recheck" and code in (HoldCode.APPROVAL, HoldCode.UNROUTED):
        return Problem(409, "No check has refused this file. Release it, or discard it.")
    return None


def fingerprint(entry: Row) -> str:
    """It differs for each hold, so that a second click does not also pass the next check."""
    return hashlib.sha256(repr([entry["file_id"], entry["kind"], entry["outcomes"]]).encode()).hexdigest()[
        :16
    ]


def _is_taken_now(file: Row) -> bool:
    ends = [step for step in file["job_steps"] if step.target or step.import_id]
    return not ends or any(step.takes(from_bytes(file["path"])) for step in ends)


def _warning_of_release(file: Row) -> str | None:
    loads = [later_loads.warning(file["id"], step.newest_upserted, step.table) for step in file["job_steps"]]
    return " ".join(filter(None, [_RISKS.get(file["hold"]["code"]), *loads])) or None
