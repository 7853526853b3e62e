"""A target's count for `{seq}`. Change one only with its job's row locked.

The next number is lent to one delivery at a time. The trigger `settle_number` makes it final, and moves the
count on, as it is recorded that the partner may have the file. A skip before that gives it back.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from shared.db.pool import Tx
from shared.definitions.steps import Target
from shared.definitions.templates import Naming, tells_the_day

FOR_EVER = ""
"""The one period of a count that is never reset."""

RECENT_COUNTS = """(
    SELECT jsonb_build_object('now', now(), 'next', coalesce(jsonb_object_agg(period, next), '{}'))
    FROM sequences WHERE step_id = s.id
      AND (period = '' OR period >= to_char(now() - interval '2d', 'YYYY-MM-DD')))"""
"""As SQL, for the step `s`: the time, and the next number of each period that may be the present one."""

_READ = "SELECT next, last, set_at FROM sequences WHERE step_id = %s AND period = %s"
_WAITING = """SELECT f.arrived_at FROM deliveries d JOIN files f ON f.id = d.file_id
              WHERE d.step_id = %s AND d.status = 'waiting' AND NOT d.seq_is_final"""
_BEGIN = "INSERT INTO sequences (step_id, period, next) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
_SET = """
    INSERT INTO sequences (step_id, period, next, set_at) VALUES (%s, %s, %s, now())
    ON CONFLICT (step_id, period) DO UPDATE SET next = excluded.next, set_at = now()"""


@dataclass(frozen=True)
class Count:
    next: int
    last: int | None = None
    set_at: datetime | None = None


def counts_by_arrival(target: Target) -> bool:
    """A file counts for the day that its name shows, so that one which has waited repeats no name."""
    is_daily = target.numbering.reset == "daily"
    return is_daily and tells_the_day(target.path, "date") and not tells_the_day(target.path, "sent")


def period_of(target: Target, naming: Naming, sent_at: datetime, arrived_at: datetime | None = None) -> str:
    """Of a file that is sent then. Without `arrived_at`, of one that has only just arrived."""
    if target.numbering.reset == "never":
        return FOR_EVER
    moment = arrived_at if arrived_at and counts_by_arrival(target) else sent_at
    return naming.local(moment).date().isoformat()


def read(tx: Tx, step_id: int, target: Target, period: str) -> Count:
    row = tx.execute(_READ, [step_id, period]).fetchone()
    return Count(**row) if row else Count(target.numbering.start)


def after_waiting_files(tx: Tx, step_id: int, target: Target, naming: Naming, now: datetime) -> int:
    """The number of a file that arrives now, if all those that wait go first."""
    period = period_of(target, naming, now)
    return read(tx, step_id, target, period).next + periods_awaited(tx, step_id, target, naming, now)[period]


def periods_awaited(tx: Tx, step_id: int, target: Target, naming: Naming, now: datetime) -> Counter[str]:
    """How many waiting files would take a number of each period, if they went now."""
    return Counter(
        period_of(target, naming, now, row["arrived_at"]) for row in tx.execute(_WAITING, [step_id])
    )


def number_to_lend(tx: Tx, step_id: int, target: Target, period: str) -> int:
    tx.execute(_BEGIN, [step_id, period, target.numbering.start])
    return read(tx, step_id, target, period).next


def set_next(tx: Tx, step_id: int, period: str, number: int) -> None:
    tx.execute(_SET, [step_id, period, number])
