"""Turns due times into runs."""

from packhorse.shared import schedule
from packhorse.shared.db import runs
from packhorse.shared.db.pool import Database, one
from packhorse.shared.model import Calendar, Schedule, parse

_BATCH = 200

# A step with an open run stays due. That run's next attempt serves the due time, or else one run follows it.
_DUE = """
    SELECT s.*, j.spec AS job_spec, now() FROM steps s JOIN jobs j ON j.id = s.job_id
    WHERE s.next_run_at <= now()
      AND NOT EXISTS (SELECT FROM runs WHERE step_id = s.id AND status = 'queued')
      AND NOT EXISTS (SELECT FROM runs WHERE step_id = s.id AND status IN ('running', 'retrying'))
    ORDER BY s.next_run_at LIMIT %s FOR NO KEY UPDATE OF j, s SKIP LOCKED"""
_MOVE_ON = """
    UPDATE steps SET next_run_at = new.moment FROM unnest(%s::bigint[], %s::timestamptz[]) new (id, moment)
    WHERE steps.id = new.id"""
_UNTIL_NEXT = """
    SELECT extract(epoch FROM min(next_run_at) - clock_timestamp()) AS seconds
    FROM steps WHERE next_run_at > now()"""


def fire(database: Database) -> float:
    """Queue a batch of due runs, and return the seconds until the next is due."""
    with database.transaction() as tx:
        due = tx.execute(_DUE, [_BATCH]).fetchall()
        fired, moments = [], []
        for step in due:
            plan, calendar, now = (
                parse(Schedule, step["schedule"]),
                parse(Calendar, step["job_spec"]),
                step["now"],
            )
            moment = schedule.catch_up(plan, calendar, now)
            if moment == now:
                fired.append(step)
                moment = schedule.next_run(plan, calendar, now, now)
            moments.append(moment)
        if due:
            runs.queue_scheduled(tx, fired)
            tx.execute(_MOVE_ON, [[step["id"] for step in due], moments])
        seconds = one(tx.execute(_UNTIL_NEXT))["seconds"]
    if len(due) == _BATCH:
        return 0
    return float("inf") if seconds is None else max(0, float(seconds))
