"""Doing a run's own work again."""

from gateway.api.access import caller
from gateway.api.problems import Problem
from gateway.files import changes
from gateway.files.queries import get_file
from gateway.imports.queries import Imports
from gateway.runs import actions, own_files
from gateway.runs.schemas import OPEN
from shared.db.pool import Row, Tx, one
from shared.definitions import kinds
from shared.definitions.parsing import Json, parse
from shared.runs import locks, queueing
from shared.runs.records import Trigger
from shared.runs.requests import ImportPreview

_REPEAT = """
    INSERT INTO runs (kind, trigger, job_id, step_id, user_id, connection_id, parent_id, params,
                      forced, due_at)
    VALUES (%(kind)s, 'manual', %(job_id)s, %(step_id)s, %(user_id)s, %(connection_id)s, %(id)s, %(params)s,
            %(forced)s, coalesce(%(due_at)s, now()))
    RETURNING id"""
_OPEN_RUN = f"SELECT min(id) AS id FROM runs WHERE step_id = %s AND {queueing.IS_OPEN}"
_FAILED_FILES = f"SELECT file_id FROM runs r, LATERAL ({own_files.FAILED}) own WHERE r.id = %s"
_LAST_OWED = f"SELECT ({own_files.waiting('deliveries', 'max(w.id)')}) AS id FROM runs r WHERE r.id = %s"


def retry(tx: Tx, run_id: int, force: bool) -> int:
    """Return the id of the run that will do the work."""
    locks.lock_job_of(tx, run_id)
    run = actions.facts(tx, [run_id])[run_id]
    new_id = _retry(tx, run, force)
    queueing.note_askers(tx, new_id, [caller().id, *(run["asked_by"] or ())])
    return new_id


def _retry(tx: Tx, run: Row, force: bool) -> int:
    run_id = int(run["id"])
    if refusal := actions.refusal_to_retry(run):
        raise Problem(409, refusal)
    if run["status"] in OPEN:
        queueing.bring_forward(tx, run_id, force)
        return run_id
    if run["step_id"] is None:
        return _repeat_request(tx, run, force)
    _have_failed_files_wait(tx, run)
    if open_id := one(tx.execute(_OPEN_RUN, [run["step_id"]]))["id"]:
        if run["runs_on_arrival"]:
            return queueing.trigger(tx, run["step_id"], Trigger.MANUAL, run_id, force)
        # A trigger would have a source make a second file, or a scheduled target send later ones early.
        queueing.bring_forward(tx, open_id, force)
        return int(open_id)
    # The dates in a source's path count from the time at which its run was due.
    due_at = run["due_at"] if run["kind"] == kinds.PICKUP.name else None
    return _repeat(tx, run, params=_limits(tx, run), forced=force, due_at=due_at, connection_id=None)


def _have_failed_files_wait(tx: Tx, run: Row) -> None:
    failed = [row["file_id"] for row in tx.execute(_FAILED_FILES, [run["id"]])]
    if run["kind"] == kinds.IMPORT.name:
        changes.load_again(tx, failed, run["step_id"], is_retry=True)
    elif failed:
        changes.pass_again(tx, failed, run["step_id"])


def _limits(tx: Tx, run: Row) -> Json:
    """An export is for the same time. A target that has a schedule sends no later file early."""
    if run["kind"] == kinds.DELIVERY.name and not run["runs_on_arrival"]:
        return {"up_to": run["params"].get("up_to") or one(tx.execute(_LAST_OWED, [run["id"]]))["id"]}
    return dict(run["params"]) if run["is_export"] else {}


def _repeat_request(tx: Tx, run: Row, force: bool) -> int:
    connection_id = run["connection_id"]
    if run["kind"] == kinds.IMPORT_PREVIEW.name:  # Either may have changed hands since.
        request = parse(ImportPreview, run["params"])
        assert request.file_id
        get_file(tx, request.file_id)
        connection_id = Imports().get(tx, request.import_id)["connection_id"]
    user_id = run["user_id"] and caller().id
    return _repeat(tx, run, user_id=user_id, connection_id=connection_id, forced=force, due_at=None)


def _repeat(tx: Tx, run: Row, **differences: object) -> int:
    return int(one(tx.execute(_REPEAT, run | differences))["id"])
