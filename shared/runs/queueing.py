"""Asking for runs. Call these with the job's row locked."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

from shared.db.pool import Tx, one
from shared.definitions import kinds
from shared.definitions.parsing import Json
from shared.runs.records import Status, Step, Trigger
from shared.runs.requests import ConnectionCheck, ImportPreview

# Spelled as the two partial indexes are, so that they serve it.
IS_OPEN = "(status = 'queued' OR status IN ('running', 'retrying'))"
_AT_ONCE = "not_before = now(), next_attempt_at = now(), wakeup = 'pending', awaits_connection = false"
_REARM = "next_attempt_at = greatest(not_before, now()), wakeup = 'pending', awaits_connection = false"


def get_step(tx: Tx, step_id: int) -> Step:
    return Step.from_row(one(tx.execute("SELECT * FROM steps WHERE id = %s", [step_id])))


def live_steps(tx: Tx, job_id: int) -> list[Step]:
    """The source, the targets, the per-file steps, then the import."""
    select = "SELECT * FROM steps WHERE job_id = %s AND removed_at IS NULL ORDER BY position"
    return [Step.from_row(row) for row in tx.execute(select, [job_id])]


def queue_scheduled(tx: Tx, step_ids: Sequence[int]) -> None:
    """One run for each step, due at its `next_run_at`."""
    tx.execute(
        """INSERT INTO runs (kind, job_id, step_id, trigger, due_at)
           SELECT kind, job_id, id, 'schedule', next_run_at FROM steps WHERE id = ANY(%s)
           ON CONFLICT DO NOTHING""",
        [list(step_ids)],
    )


def trigger(tx: Tx, step_id: int, cause: Trigger, parent_id: int | None = None, forced: bool = False) -> int:
    """Run the step now: bring a waiting run forward, or queue one, behind a running one if need be."""
    waiting = tx.execute(
        f"""UPDATE runs SET {_AT_ONCE}, settle_cutoff = NULL, params = params - 'up_to',
                           trigger = %s, parent_id = %s, forced = forced OR %s
           WHERE id = (SELECT min(id) FROM runs WHERE step_id = %s AND {IS_OPEN} AND status <> 'running')
           RETURNING id""",
        [cause, parent_id, forced, step_id],
    ).fetchone()
    # If the running attempt fails, its run tries again at once, and does not keep the new one waiting.
    tx.execute("UPDATE runs SET follow_up = true WHERE step_id = %s AND status = 'running'", [step_id])
    return int(waiting["id"]) if waiting else _queue(tx, step_id, cause, parent_id, forced)


def trigger_job(tx: Tx, job_id: int, cause: Trigger, parent_id: int, askers: Sequence[int] | None) -> None:
    """Run a job's source because of another job's run. Those who asked for that have asked for this too."""
    run_id = trigger(tx, live_steps(tx, job_id)[0].id, cause, parent_id)
    if askers:
        note_askers(tx, run_id, askers)


def note_askers(tx: Tx, run_id: int, user_ids: Sequence[int]) -> None:
    """These users may not approve the files that the run brings."""
    update = """UPDATE runs SET asked_by = ARRAY(SELECT DISTINCT unnest(asked_by || %s::bigint[]))
                WHERE id = %s"""
    tx.execute(update, [list(user_ids), run_id])


def announce_arrival(tx: Tx, step_id: int, parent_id: int | None, forced: bool = False) -> None:
    """See that an attempt of the step begins at once, or as soon as the running one has ended."""
    # A flag, not a second run: if the running one goes on to retry, its next attempt takes the file.
    open_runs = tx.execute(
        f"UPDATE runs SET follow_up = (status = 'running') WHERE step_id = %s AND {IS_OPEN} RETURNING status",
        [step_id],
    ).fetchall()
    if not open_runs:
        _queue(tx, step_id, Trigger.ARRIVAL, parent_id, forced)
    elif any(row["status"] == Status.RETRYING for row in open_runs):
        bring_retry_forward(tx, step_id)


def bring_retry_forward(tx: Tx, step_id: int) -> None:
    """If that try fails too, it spends no attempt, and the run goes back to its wait."""
    update = f"UPDATE runs SET {_AT_ONCE} WHERE step_id = %s AND status = 'retrying' AND not_before > now()"
    tx.execute(update, [step_id])


def bring_forward(tx: Tx, run_id: int, forced: bool) -> None:
    """Have a run that waits begin now, with the work that it has."""
    update = f"UPDATE runs SET {_AT_ONCE}, forced = forced OR %s WHERE id = %s AND wakeup IS NOT NULL"
    tx.execute(update, [forced, run_id])


def look_again(tx: Tx, step_id: int) -> None:
    """After an edit of a source, have a pickup that waits for some files go by the new rules."""
    update = f"""UPDATE runs SET {_AT_ONCE}, settle_cutoff = NULL
                 WHERE step_id = %s AND status = 'retrying' AND result ?| '{{settling,failed}}'"""
    tx.execute(update, [step_id])


def queue_resume(tx: Tx, step_id: int) -> None:
    if not tx.execute(f"SELECT FROM runs WHERE step_id = %s AND {IS_OPEN}", [step_id]).rowcount:
        _queue(tx, step_id, Trigger.RESUME, None, forced=False)


def _queue(tx: Tx, step_id: int, cause: Trigger, parent_id: int | None, forced: bool) -> int:
    insert = """INSERT INTO runs (kind, job_id, step_id, trigger, parent_id, forced)
                SELECT kind, job_id, id, %s, %s, %s FROM steps WHERE id = %s RETURNING id"""
    values = [cause, parent_id, forced, step_id]
    return int(one(tx.execute(insert, values))["id"])


def queue_check(tx: Tx, user_id: int, connection_id: int, request: ConnectionCheck) -> int:
    insert = """INSERT INTO runs (kind, trigger, user_id, connection_id, params)
                VALUES ('check', 'manual', %s, %s, %s) RETURNING id"""
    return int(one(tx.execute(insert, [user_id, connection_id, asdict(request)]))["id"])


def queue_preview(tx: Tx, user_id: int, job_id: int, connection_id: int, source: Json, forced: bool) -> int:
    insert = """INSERT INTO runs (kind, trigger, user_id, job_id, connection_id, params, forced)
                VALUES ('check', 'manual', %s, %s, %s, %s, %s) RETURNING id"""
    return int(one(tx.execute(insert, [user_id, job_id, connection_id, {"source": source}, forced]))["id"])


def queue_import_preview(tx: Tx, user_id: int, connection_id: int, request: ImportPreview) -> int:
    insert = """INSERT INTO runs (kind, trigger, user_id, connection_id, params)
                VALUES (%s, 'manual', %s, %s, %s) RETURNING id"""
    values = [kinds.IMPORT_PREVIEW.name, user_id, connection_id, asdict(request)]
    return int(one(tx.execute(insert, values))["id"])


def cancel(tx: Tx, run_ids: Sequence[int]) -> None:
    """End the runs that wait, and ask the workers to stop those that are running."""
    tx.execute("UPDATE runs SET cancel_requested = true WHERE id = ANY(%s) AND status = 'running'", [run_ids])
    cancelled = tx.execute(
        """UPDATE runs SET status = 'cancelled', finished_at = now(), next_attempt_at = NULL,
                           wakeup = NULL, awaits_connection = false
           WHERE id = ANY(%s) AND wakeup IS NOT NULL RETURNING step_id""",
        [run_ids],
    )
    for row in cancelled.fetchall():
        release_queued(tx, row["step_id"])


def release_queued(tx: Tx, step_id: int | None) -> None:
    """Wake the run that waited behind one that has ended."""
    tx.execute(f"UPDATE runs SET {_REARM} WHERE step_id = %s AND status = 'queued'", [step_id])


def reconsider(tx: Tx, job_id: int) -> None:
    """After an edit, have the claim look again at the runs that it put off."""
    tx.execute(
        f"""UPDATE runs SET {_REARM} WHERE job_id = %s AND wakeup IS NOT NULL
            AND (wakeup = 'parked' OR next_attempt_at > greatest(not_before, now()))""",
        [job_id],
    )


def pass_connection_on(tx: Tx, connection_id: int, to: int | None) -> None:
    """Wake `to` of the runs that wait for this connection, the longest waiting first. None means all."""
    tx.execute(
        f"""UPDATE runs SET {_REARM} WHERE id IN (
                SELECT id FROM runs WHERE awaits_connection AND connection_id = %s
                ORDER BY not_before LIMIT %s FOR NO KEY UPDATE SKIP LOCKED)""",
        [connection_id, to],
    )


def put_off(tx: Tx, run_id: int, until: datetime, awaited_connection: int | None = None) -> None:
    tx.execute(
        """UPDATE runs SET next_attempt_at = %s, wakeup = 'pending', awaits_connection = %s,
                           connection_id = coalesce(%s, connection_id) WHERE id = %s""",
        [until, awaited_connection is not None, awaited_connection, run_id],
    )


def park(tx: Tx, run_id: int) -> None:
    update = (
        "UPDATE runs SET next_attempt_at = NULL, wakeup = 'parked', awaits_connection = false WHERE id = %s"
    )
    tx.execute(update, [run_id])
