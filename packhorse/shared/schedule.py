"""When a step runs. Pure: the instant is always an argument.

Instants are aware and in UTC. A "wall" time is naive, as the job's clocks show it.
"""

from calendar import monthrange
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import count
from zoneinfo import ZoneInfo

from cronsim import CronSim

from packhorse.shared.model import DAYS, Calendar, Schedule

_DAY = timedelta(days=1)
_SECOND = timedelta(seconds=1)
# 29 February falls on each weekday once in 28 years.
_HORIZON = timedelta(days=29 * 366)


def runs_by_itself(schedule: Schedule) -> bool:
    return schedule.type not in ("manual", "on_arrival") and bool(schedule.days)


def next_run(
    schedule: Schedule, calendar: Calendar, after: datetime, last_started: datetime | None
) -> datetime | None:
    """The first run strictly after `after`; but an `every` step that is already due runs at `after`.

    The attempt that began at `last_started` served all times up to then, even those that were put off.
    """
    if not runs_by_itself(schedule):
        return None
    if schedule.type == "every":
        due = last_started + schedule.interval if last_started else after
        return _within_dates(
            calendar, _first_permitted(calendar, max(due, after, calendar.starts_at or after))
        )
    return _within_dates(calendar, _next_on_calendar(schedule, calendar, after, last_started))


def first_run(
    schedule: Schedule, calendar: Calendar, now: datetime, last_started: datetime | None
) -> datetime | None:
    """The next run of a schedule that is set or resumed now, and so owes nothing for the past."""
    return next_run(schedule, calendar, now, last_started if schedule.type == "every" else now)


def is_owed(schedule: Schedule, calendar: Calendar, planned: datetime | None, now: datetime) -> bool:
    """Whether the run that is `planned` stands for a time that has passed, and was missed or put off."""
    if planned is None or schedule.type == "every":
        return False
    return planned != next_run(schedule, calendar, now, now)


def upcoming(
    schedule: Schedule, calendar: Calendar, after: datetime, last_started: datetime | None
) -> Iterator[datetime]:
    while after.year < 3000 and (moment := next_run(schedule, calendar, after, last_started)):
        yield moment
        after = last_started = moment


def catch_up(schedule: Schedule, calendar: Calendar, now: datetime) -> datetime | None:
    """When a run that is due, or was missed, may start: `now`, unless the calendar bars it."""
    now = max(now, calendar.starts_at or now)
    wall = _wall(calendar, now)
    if _first_permitted(calendar, now) == now:
        return None if has_ended(calendar, now) else now
    if schedule.type == "cron" and not _allowed(calendar, wall):
        return next_run(schedule, calendar, now, None)
    moment = now
    if schedule.type != "every" and not _allowed(calendar, wall):
        moment = _instant(calendar.timezone, datetime.combine(_next_allowed(calendar, wall), schedule.at))
    return _within_dates(calendar, _first_permitted(calendar, moment))


def has_ended(calendar: Calendar, now: datetime) -> bool:
    """Whether it is too late to start a run. One that is due at `ends_at` itself needs a moment to start."""
    return calendar.ends_at is not None and now > calendar.ends_at + timedelta(minutes=1)


def blackout_end(calendar: Calendar, moment: datetime) -> datetime | None:
    """The end of the blackout that `moment` lies in, if it lies in one."""
    blackout, wall = calendar.blackout, _wall(calendar, moment)
    if blackout is None:
        return None
    begun, unfinished = wall.time() >= blackout.start, wall.time() < blackout.end
    if not (begun and unfinished if blackout.start < blackout.end else begun or unfinished):
        return None
    end = datetime.combine(wall.date() if unfinished else wall.date() + _DAY, blackout.end)
    first = _instant(calendar.timezone, end)
    return first if first > moment else end.replace(tzinfo=calendar.timezone, fold=1).astimezone(UTC)


def _next_on_calendar(
    schedule: Schedule, calendar: Calendar, after: datetime, served: datetime | None
) -> datetime | None:
    start = _wall(calendar, max(after, calendar.starts_at or after))
    # The calendar may have put the latest past occurrence off until after `after`, so begin with that one.
    latest = next(_occurrences(schedule, calendar, start + _SECOND, backwards=True), start)
    for wall in _occurrences(schedule, calendar, latest - _SECOND):
        due = _instant(calendar.timezone, wall)
        if (calendar.starts_at and due < calendar.starts_at) or (served and due <= served):
            continue
        if not _allowed(calendar, wall):
            wall = datetime.combine(_next_allowed(calendar, wall), wall.time())
        moment = _first_permitted(calendar, _instant(calendar.timezone, wall))
        if moment > after:
            return moment
    return None


def _occurrences(
    schedule: Schedule, calendar: Calendar, start: datetime, backwards: bool = False
) -> Iterator[datetime]:
    """The schedule's own wall times, strictly beyond `start`."""
    if schedule.type == "cron":
        yield from _cron_occurrences(schedule.expression, calendar, start, backwards)
        return
    for offset in count(step=-1 if backwards else 1):
        if abs(offset) > _HORIZON.days:
            return
        wall = datetime.combine(start.date() + offset * _DAY, schedule.at)
        if (wall < start if backwards else wall > start) and _falls_on(schedule, calendar, wall):
            yield wall


def _cron_occurrences(
    expression: str, calendar: Calendar, start: datetime, backwards: bool
) -> Iterator[datetime]:
    wall: datetime | None = start
    while wall and (wall := next(CronSim(expression, wall, reverse=backwards), None)):
        if abs(wall - start) > _HORIZON:
            return
        if _allowed(calendar, wall):
            yield wall
        else:
            wall = datetime.combine(wall.date(), time.min if backwards else time.max)


def _falls_on(schedule: Schedule, calendar: Calendar, day: date) -> bool:
    if schedule.type == "monthly":
        return day.day == min(int(schedule.day), monthrange(day.year, day.month)[1])
    if schedule.type == "weekly":
        return DAYS[day.weekday()] == schedule.day
    return DAYS[day.weekday()] in schedule.days and _allowed(calendar, day)


def _first_permitted(calendar: Calendar, moment: datetime) -> datetime:
    while True:
        wall = _wall(calendar, moment)
        if not _allowed(calendar, wall):
            midnight = datetime.combine(_next_allowed(calendar, wall), time.min)
            # Where clocks go back across midnight, the first midnight may already be behind us.
            moment = max(_instant(calendar.timezone, midnight), moment + _SECOND)
        elif end := blackout_end(calendar, moment):
            moment = end
        else:
            return moment


def _within_dates(calendar: Calendar, moment: datetime | None) -> datetime | None:
    return (
        None if moment is None or (calendar.ends_at and moment > calendar.ends_at) else moment.astimezone(UTC)
    )


def _allowed(calendar: Calendar, day: date) -> bool:
    return DAYS[day.weekday()] in calendar.allowed_days


def _next_allowed(calendar: Calendar, day: date) -> date:
    return next(later for n in count(1) if _allowed(calendar, later := day + n * _DAY))


def _wall(calendar: Calendar, moment: datetime) -> datetime:
    return moment.astimezone(calendar.timezone).replace(tzinfo=None, fold=0)


def _instant(zone: ZoneInfo, wall: datetime) -> datetime:
    """A time that the clocks repeat is its first occurrence; one that they skip is the end of the gap."""
    while True:
        moment = wall.replace(tzinfo=zone).astimezone(UTC)
        if moment.astimezone(zone).replace(tzinfo=None) == wall:
            return moment
        wall = wall.replace(second=0, microsecond=0) + timedelta(minutes=1)
