"""Tries again where files wait: as `resume_every` says, and at once when a connection has been mended."""

from collections.abc import Callable, Sequence
from datetime import datetime

from scheduler.isolation import together_or_singly
from shared.db.jump_hosts import reached_through
from shared.db.pool import Database, Row, Tx
from shared.runs import queueing, stalled_steps
from shared.runs.records import Step

_MENDED = "SELECT id, mended_at FROM connections WHERE wakes_steps"
_STALLED = f"""
    SELECT id FROM steps s WHERE removed_at IS NULL AND id IN (
        SELECT id FROM steps WHERE connection_id = ANY({reached_through("%(id)s")})
        UNION ALL SELECT s.id FROM job_checkers c JOIN steps s USING (job_id)
                  WHERE c.connection_id = %(id)s AND s.kind = 'checks'
        UNION ALL SELECT s.id FROM imports i JOIN jobs j ON j.import_id = i.id
                       JOIN steps s ON s.job_id = j.id AND s.kind = 'import' AND s.removed_at IS NULL
                  WHERE i.connection_id = %(id)s)
      AND coalesce(last_started_at, '-infinity') < %(mended_at)s
      AND (failing_code IS NOT NULL
           OR EXISTS (SELECT FROM runs WHERE step_id = s.id AND {queueing.IS_OPEN}))"""
_WOKEN = "UPDATE connections SET wakes_steps = false WHERE id = %(id)s AND mended_at = %(mended_at)s"
_DUE = """
    SELECT s.id FROM steps s JOIN jobs j ON j.id = s.job_id
    WHERE s.resume_at <= now() AND s.removed_at IS NULL AND j.active"""
_LOCK_JOBS = "SELECT FROM jobs WHERE id IN (SELECT job_id FROM steps WHERE id = ANY(%s)) FOR NO KEY UPDATE"


def resume(database: Database) -> None:
    for connection in _rows(database, _MENDED):
        _each(database, _rows(database, _STALLED, connection), _try_at_once)
        with database.transaction() as tx:
            tx.execute(_WOKEN, connection)
    _each(database, _rows(database, _DUE), _resume)


def _each(database: Database, rows: list[Row], work: Callable[[Tx, Sequence[int]], None]) -> None:
    """A transaction for each, so that no job stays locked while another's lock is waited for."""
    for row in rows:
        together_or_singly(database, "waiting files of step", [row["id"]], work)


def _try_at_once(tx: Tx, step_ids: Sequence[int]) -> None:
    for step, _ in _locked(tx, step_ids):
        stalled_steps.try_at_once(tx, step.id)


def _resume(tx: Tx, step_ids: Sequence[int]) -> None:
    for step, now in _locked(tx, step_ids):
        if step.resume_at and step.resume_at <= now:
            stalled_steps.resume(tx, step)


def _locked(tx: Tx, step_ids: Sequence[int]) -> list[tuple[Step, datetime]]:
    """Lock the steps' jobs, and return each step with the present time."""
    tx.execute(_LOCK_JOBS, [list(step_ids)])
    select = "SELECT *, now() FROM steps WHERE id = ANY(%s) AND removed_at IS NULL"
    return [(Step.from_row(row), row["now"]) for row in tx.execute(select, [list(step_ids)])]


def _rows(database: Database, select: str, values: Row | None = None) -> list[Row]:
    with database.transaction() as tx:
        return tx.execute(select, values).fetchall()
