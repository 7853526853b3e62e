"""The schemas of when things run: schedules, the blackout and the retry policy."""

from datetime import UTC, date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from marshmallow import ValidationError, fields, validate, validates_schema

from packhorse.gateway.api.fields import ClockTime, Day, Days, Duration, Line, Whole
from packhorse.gateway.api.problems import invalid
from packhorse.gateway.api.schemas import Document, Tagged, by_tag, tag
from packhorse.shared.model import Json

_CRON_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Moment(Line):
    """A time or a bare date, which `in_zone` completes once the job's zone is known."""

    def clean(self, text: str) -> str:
        try:
            year = datetime.fromisoformat(text.strip().upper()).year
        except ValueError:
            raise ValueError(
                "Not a time. Write it like 2027-03-01, 2027-03-01T06:00 or 2027-03-01T06:00:00Z."
            ) from None
        if not 1971 <= year <= 2999:
            raise ValueError("The year must be from 1971 to 2999.")
        return text.strip().upper()


def in_zone(moment: str, zone: str, bare_date_at: time = time.min) -> datetime:
    try:
        typed = datetime.combine(date.fromisoformat(moment), bare_date_at)
    except ValueError:
        typed = datetime.fromisoformat(moment)
    return (typed if typed.tzinfo else typed.replace(tzinfo=ZoneInfo(zone))).astimezone(UTC)


class CronLine(Line):
    longest = 256

    def clean(self, text: str) -> str:
        parts = _CRON_MACROS.get(text.strip().lower(), text).split()
        if len(parts) != 5:
            raise ValueError("A cron line has five fields: minute, hour, day of month, month, day of week.")
        try:
            CronSim(" ".join(parts), datetime(2000, 1, 1))
        except CronSimError as error:
            raise ValueError(f"{error} in the cron line.") from None
        return " ".join(parts)


class Every(Document):
    type = tag("every")
    interval = Duration(least="1s", required=True, about="Counted from when the last attempt began.")


class Daily(Document):
    type = tag("daily")
    days = Days(metadata={"description": "With none, it never runs by itself."})
    at = ClockTime()

    @validates_schema
    def _needs_a_time(self, data: Json, **_: Any) -> None:
        if data["days"] and "at" not in data:
            raise invalid("at", "Missing data for required field.")


class Weekly(Document):
    type = tag("weekly")
    day = Day(required=True)
    at = ClockTime(required=True)


class Monthly(Document):
    type = tag("monthly")
    day = Whole(1, 31, required=True, metadata={"description": "In a shorter month, its last day."})
    at = ClockTime(required=True)


class Cron(Document):
    type = tag("cron")
    expression = CronLine(required=True)


class Manual(Document):
    type = tag("manual")


class OnArrival(Document):
    type = tag("on_arrival")


class SourceSchedule(Tagged):
    variants = by_tag(Every, Daily, Weekly, Monthly, Cron, Manual)


class TargetSchedule(Tagged):
    variants = by_tag(OnArrival, Every, Daily, Weekly, Monthly, Cron, Manual)


class BlackoutSchema(Document):
    start = ClockTime(required=True)
    end = ClockTime(required=True)

    @validates_schema
    def _leaves_time(self, data: Json, **_: Any) -> None:
        if data["start"] == data["end"]:
            raise invalid("end", "Must differ from the start.")


class AttemptLimit(fields.Field[int | str]):
    def __init__(self) -> None:
        kinds = [{"type": "integer", "minimum": 1}, {"const": "unlimited"}]
        about = "Counts the first. 5, unless only give_up_after is given."
        super().__init__(metadata={"oneOf": kinds, "description": about})

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> int | str:
        try:
            return "unlimited" if value == "unlimited" else Whole(1, 10**6).deserialize(value)
        except ValidationError:
            raise ValidationError('Must be a whole number from 1 to 1000000, or "unlimited".') from None


class RetryOverride(Document):
    max_attempts = AttemptLimit()
    delay = Duration(least="100ms")
    backoff = fields.Float(validate=validate.Range(1, 100))
    max_delay = Duration(least="100ms")
    give_up_after = Duration(least="1s", allow_none=True)


class RetrySchema(RetryOverride):
    delay = Duration(least="100ms", load_default="1m", about="The wait after the first attempt.")
    backoff = fields.Float(validate=validate.Range(1, 100), load_default=2)
    max_delay = Duration(least="100ms", load_default="1h")
    give_up_after = Duration(least="1s", load_default=None, about="Counted from the first attempt.")
