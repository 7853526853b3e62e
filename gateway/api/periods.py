"""The filters `since` and `until`.

Lists go by id, and ids only roughly follow the time. So a period is first turned into the ids between which
its rows lie. That takes two looks into an index for each of its days, however many rows they have.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from marshmallow import Schema, ValidationError, validates_schema

from gateway.api.problems import invalid
from shared.db.pool import Tx, one
from shared.definitions.fields import Text
from shared.definitions.moments import parse_moment
from shared.definitions.parsing import Json

_HOW_READ = "A date is its first moment. Without an offset, it is in UTC."


class Moment(Text):
    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        text = super()._deserialize(value, attr, data, **options)
        try:
            return parse_moment(text, UTC)
        except ValueError as error:
            hint = " In a URL, write + as %2B." if " " in text else ""
            raise ValidationError(f"{error}{hint}") from None


class PeriodQuery(Schema):
    since = Moment(about=f"From this time on. {_HOW_READ}")
    until = Moment(about=f"Before this time. {_HOW_READ}")

    @validates_schema
    def _is_in_order(self, query: Json, **_: object) -> None:
        if "since" in query and "until" in query and query["until"] <= query["since"]:
            raise invalid("until", "Must be later than since. For one day, give the next day as until.")


@dataclass(frozen=True)
class Period:
    since: datetime | None
    until: datetime | None

    @classmethod
    def of(cls, query: Json) -> "Period":
        return cls(query.get("since"), query.get("until"))

    def __bool__(self) -> bool:
        return bool(self.since or self.until)

    def and_holds(self, time: str) -> str:
        """The end of a condition on the SQL expression `time`. `values` fills its placeholders."""
        ends = {f"{time} >= %(since)s": self.since, f"{time} < %(until)s": self.until}
        holds = " AND ".join(condition for condition, end in ends.items() if end)
        # IS TRUE keeps the planner off the indexes of times, by which it would read the whole period.
        return f" AND ({holds}) IS TRUE" if self else ""

    def and_holds_row(self, alias: str, column: str) -> str:
        """The same for a query that walks its table by id."""
        ids = f" AND {alias}.id BETWEEN %(floor)s AND %(ceiling)s" if self else ""
        return ids + self.and_holds(f"{alias}.{column}")

    def values(self, tx: Tx, table: str, column: str) -> Json:
        """Its ends, and as `floor` and `ceiling` the least and the greatest id of its rows."""
        if not self:
            return {}
        ends, rows = {"since": self.since, "until": self.until}, f"{table} WHERE {column} IS NOT NULL"
        of_day = f"SELECT id FROM {rows} AND {_day(column)} = day::date{self.and_holds(column)}"
        select = f"""
            SELECT coalesce(min(({of_day} ORDER BY -id DESC LIMIT 1)), 1) AS floor,
                   coalesce(max(({of_day} ORDER BY -id LIMIT 1)), 0) AS ceiling
            FROM (SELECT min({_day(column)}) AS first, max({_day(column)}) AS last FROM {rows}) kept,
                 generate_series(greatest(first, {_day("%(since)s::timestamptz")})::timestamp,
                                 least(last, {_day("%(until)s::timestamptz")}), '1 day') day"""
        tx.execute("SET LOCAL jit = off")
        return ends | one(tx.execute(select, ends, prepare=False))


def _day(time: str) -> str:
    return f"({time} AT TIME ZONE 'UTC')::date"
