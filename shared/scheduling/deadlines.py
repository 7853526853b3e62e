"""Each active job that expects files has a row in `deadlines`. It changes under the job's lock."""

from datetime import datetime

from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json, parse
from shared.runs import notices, pauses, queueing
from shared.runs.notice_types import DeadlineNotice
from shared.runs.records import Job
from shared.scheduling import schedule
from shared.scheduling.expectation import Deadline, next_deadline
from shared.scheduling.rules import Calendar, Expect

_WATCH = """
    SELECT d.*, now(), (SELECT arrived_at FROM files WHERE job_id = d.job_id AND parent_id IS NULL
                        ORDER BY -id LIMIT 1) AS last_arrival
    FROM deadlines d WHERE job_id = %s"""
_SAVE = """
    UPDATE deadlines SET since = %(since)s, warned = %(warned)s, missed_at = %(missed_at)s,
                         check_at = %(check_at)s
    WHERE job_id = %(job_id)s"""


def follow_edit(tx: Tx, job_id: int, document: Json, former: Json | None) -> None:
    """Start the clock for a new rule or a resumed job, and leave it running through any other edit."""
    rule = _rule(document) if document["active"] else None
    if rule is None or former is None or rule != _rule(former):
        forget(tx, job_id)
    if rule is None:
        return
    tx.execute("INSERT INTO deadlines (job_id) VALUES (%s) ON CONFLICT DO NOTHING", [job_id])
    [watch] = tx.execute(_WATCH, [job_id])
    # New days or dates may put a deadline in the past, where nobody could have met it.
    if former and _is_overdue(document, watch) and not _is_overdue(former, watch):
        watch |= {"since": watch["now"], "warned": False}
    tx.execute(_SAVE, watch | {"check_at": watch["now"]})


def forget(tx: Tx, job_id: int) -> None:
    tx.execute("DELETE FROM deadlines WHERE job_id = %s", [job_id])


def review(tx: Tx, job: Job) -> None:
    """Tell of a deadline that is near or missed, and note when to look again."""
    watch = tx.execute(_WATCH, [job.id]).fetchone()
    if watch is None:
        return
    now, deadline = watch["now"], _pending(job.spec, watch)
    if deadline and deadline.due_at <= now:
        _announce(tx, job, "deadline.missed", deadline, watch["last_arrival"])
        watch |= {"since": now, "warned": False, "missed_at": watch["missed_at"] or deadline.due_at}
        deadline = _pending(job.spec, watch)
    if deadline is None:
        tx.execute(_SAVE, watch | _at_rest(job.calendar, now))
        return
    is_near = deadline.warn_at <= now
    if is_near and not watch["warned"]:
        _announce(tx, job, "deadline.near", deadline, watch["last_arrival"])
    tx.execute(
        _SAVE, watch | {"warned": is_near, "check_at": deadline.due_at if is_near else deadline.warn_at}
    )


def _rule(spec: Json) -> tuple[str | None, Json | None] | None:
    return (spec["expect"]["every"], spec["expect"]["by"]) if spec["expect"] else None


def _pending(spec: Json, watch: Row) -> Deadline | None:
    """One silence is one miss of `every`, however long it lasts."""
    if spec["expect"] is None or (spec["expect"]["every"] and watch["missed_at"]):
        return None
    expect, calendar = parse(Expect, spec["expect"]), parse(Calendar, spec)
    return next_deadline(expect, calendar, watch["since"], watch["last_arrival"])


def _is_overdue(spec: Json, watch: Row) -> bool:
    deadline = _pending(spec, watch)
    return deadline is not None and deadline.due_at <= watch["now"]


def _at_rest(calendar: Calendar, now: datetime) -> Row:
    """With no deadline ahead, only the job's end is worth a look: an ended job is no longer late."""
    if schedule.has_ended(calendar, now):
        return {"check_at": None, "missed_at": None}
    return {"check_at": calendar.ends_at and calendar.ends_at + schedule.LAST_MOMENT}


def _announce(tx: Tx, job: Job, event: str, deadline: Deadline, last_arrival: datetime | None) -> None:
    pause = pauses.of_steps(tx).get(queueing.live_steps(tx, job.id)[0].id)
    notice = DeadlineNotice(
        event=event, due_at=deadline.due_at, last_arrival=last_arrival, pause=pause.message if pause else None
    )
    notices.announce_error(tx, job, None, notice)
