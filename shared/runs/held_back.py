"""Files that missed a target's scheduled run, because it keeps their order and an earlier one was held.

They are owed, like those of a run that failed, so they go as soon as that file is out of their way.
Call these with the job's row locked.
"""

from shared.db.pool import Tx
from shared.definitions.matching import Match
from shared.runs import holds, notices, queueing, stalled_steps
from shared.runs.notice_types import RunNotice
from shared.runs.records import Job, Run, Status, Step, Trigger

_NOTE = """
    UPDATE steps s SET held_back_up_to = coalesce(
        %s, (SELECT max(id) FROM deliveries WHERE step_id = s.id AND status = 'waiting'))
    WHERE id = %s"""
_FORGET = "UPDATE steps SET held_back_up_to = NULL WHERE id = %s AND held_back_up_to IS NOT NULL"
_WAS_TOLD = """
    SELECT FROM runs WHERE job_id = %s AND kind = 'notice' AND params->>'event' = 'transfer.held_back'
      AND due_at > now() - interval '12 hours'
      AND EXISTS (SELECT FROM runs told WHERE told.id = runs.parent_id AND told.step_id = %s
                  AND told.result->'waits_behind' = %s) LIMIT 1"""
_OWED = f"""
    SELECT s.id, s.held_back_up_to, s.spec->'match' AS match, s.spec->'ordered' = 'true' AS is_ordered, (
        SELECT min(file_id) FROM deliveries
        WHERE step_id = s.id AND status = 'waiting' AND id <= s.held_back_up_to) AS first_file_id
    FROM steps s WHERE job_id = %s AND removed_at IS NULL AND held_back_up_to IS NOT NULL
      AND NOT EXISTS (SELECT FROM runs WHERE step_id = s.id AND {queueing.IS_OPEN})"""
_SEND = """INSERT INTO runs (kind, job_id, step_id, trigger, params)
           SELECT kind, job_id, id, 'arrival', jsonb_build_object('up_to', held_back_up_to)
           FROM steps WHERE id = %s"""


def note_end(tx: Tx, job: Job, step: Step, run: Run) -> None:
    """For a delivery's run that has ended."""
    if step.runs_on_arrival:
        return
    if run.status is not Status.SUCCEEDED or "waits_behind" not in run.result:
        tx.execute(_FORGET, [step.id])
        return
    tx.execute(_NOTE, [stalled_steps.last_owed(step, run), step.id])
    same_wait = [job.id, step.id, run.result["waits_behind"]]
    if run.trigger is not Trigger.ARRIVAL and not tx.execute(_WAS_TOLD, same_wait).rowcount:
        notices.announce_error(tx, job, run.id, RunNotice(event="transfer.held_back"))
    send_if_free(tx, job.id)


def send_if_free(tx: Tx, job_id: int) -> None:
    for target in tx.execute(_OWED, [job_id]).fetchall():
        unchecked = (
            holds.first_unchecked(tx, job_id, Match(target["match"])) if target["is_ordered"] else None
        )
        if target["first_file_id"] and not (unchecked and unchecked.id < target["first_file_id"]):
            tx.execute(_SEND, [target["id"]])
            tx.execute(_FORGET, [target["id"]])
