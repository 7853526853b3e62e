"""Ending a file's hold. Call these with the job's row locked."""

from dataclasses import asdict
from typing import Literal

from gateway.api.access import caller
from gateway.api.problems import Problem
from shared.db.pool import Row, Tx, now
from shared.definitions import kinds
from shared.definitions.checks import Outcome
from shared.definitions.steps import Target
from shared.endpoints.paths import from_bytes
from shared.runs import held_back, ledger, queueing, routing
from shared.runs.ledger import FileStatus

_END = """
    UPDATE file_steps SET status = %(status)s, hold = NULL, outcomes = outcomes || %(outcome)s::jsonb,
           queued_at = now(), finished_at = CASE WHEN %(status)s <> 'waiting' THEN now() END
    WHERE file_id = %(file_id)s AND kind = %(kind)s"""
_NOWHERE = "Still no target's match takes this file. Correct a match, or release it to a target by name."


def held_entry(file: Row) -> Row | None:
    return next((entry for entry in file["steps"] if entry["status"] == FileStatus.HELD), None)


def release(tx: Tx, file: Row, entry: Row, target_id: int | None, reason: str | None) -> None:
    """It is past the check that held it, and still has the later ones before it."""
    if entry["kind"] != kinds.ROUTING:
        _end(tx, entry, "released", FileStatus.WAITING, reason)
        queueing.announce_arrival(tx, entry["step_id"], None)
        return
    routes, path = routing.routes_of(tx, file["job_id"]), from_bytes(file["path"])
    if target_id:
        routes = routes.only_to(target_id)
    if not routes.takes(path):
        raise Problem(409, _NOWHERE)
    _end(tx, entry, "released", FileStatus.PASSED, reason)
    routing.dispatch(tx, routes, {file["id"]: path})
    for step in ledger.awaited_steps(tx, file["job_id"]):
        if step.runs_on_arrival and step.id in (*routes.targets_of(path), routes.import_id):
            queueing.announce_arrival(tx, step.id, None)


def recheck(tx: Tx, entry: Row) -> None:
    _end(tx, entry, "rechecked", FileStatus.WAITING, None)
    queueing.announce_arrival(tx, entry["step_id"], None)


def discard(tx: Tx, file: Row, entry: Row, reason: str | None) -> None:
    _end(tx, entry, "discarded", FileStatus.DISCARDED, reason)
    tx.execute("DELETE FROM possible_answers WHERE file_id = %s", [file["id"]])
    wake_those_behind(tx, file["job_id"])


def wake_those_behind(tx: Tx, job_id: int) -> None:
    """Others may have waited for a file that is given up: to keep their order, or to be loaded with it."""
    held_back.send_if_free(tx, job_id)
    for step in ledger.awaited_steps(tx, job_id):
        is_ordered = step.kind is kinds.DELIVERY and step.definition_as(Target).ordered
        if step.runs_on_arrival and (is_ordered or step.kind in (kinds.IMPORT, kinds.UNPACK)):
            queueing.announce_arrival(tx, step.id, None)


def _end(
    tx: Tx,
    entry: Row,
    how: Literal["released", "discarded", "rechecked"],
    status: FileStatus,
    reason: str | None,
) -> None:
    held = entry["outcomes"][-1]
    outcome = Outcome(
        check=held["check"],
        type=held["type"],
        status=how,
        at=now(tx).isoformat(),
        message=reason,
        by=caller().name,
    )
    tx.execute(_END, entry | {"status": status, "outcome": asdict(outcome)})
