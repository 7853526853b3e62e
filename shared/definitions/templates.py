"""Path templates, such as `inbox/{date:%Y%m%d}/{name}`. Pure."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from string import Formatter
from typing import Any
from zoneinfo import ZoneInfo

from shared.definitions.date_fields import DateField, date_field
from shared.endpoints.paths import tidy
from shared.errors import Code, FileFailure

NAME_FIELDS = ("name", "stem", "ext")
FILE_FIELDS = (*NAME_FIELDS, "path", "job", "file_id", "date")
TARGET_FIELDS = (*FILE_FIELDS, "sent", "seq")

_WIDTH = re.compile(r"0(1[0-5]|[1-9])")
_A_YEAR = [datetime(2001, 1, 1) + timedelta(days) for days in range(365)]


@dataclass(frozen=True)
class _Field:
    name: str
    width: int | None = None

    def spell(self, value: object) -> str:
        return f"{value:0{self.width or 1}}" if isinstance(value, int) else str(value)


def check_template(template: str, fields: Collection[str]) -> None:
    """Raise ValueError unless the template is well formed and uses only these fields."""
    for field in _fields(template):
        if field.name not in fields:
            known = ", ".join(f"{{{name}}}" for name in fields)
            shifts = (
                " Shift a date by days, like {date-1d}." if re.match("(date|sent)[+-]", field.name) else ""
            )
            raise ValueError(f"Unknown field {{{field.name}}}. The fields are {known}.{shifts}")


def fields_in(template: str) -> set[str]:
    return {field.name for field in _fields(template)}


def fits(template: str, seq: int) -> bool:
    """Whether the number has no more digits than the template allows it."""
    widths = [field.width for field in _fields(template) if isinstance(field, _Field) and field.width]
    return all(len(str(seq)) <= width for width in widths)


@lru_cache(maxsize=1024)
def tells_the_day(template: str, name: str) -> bool:
    """Whether its dates of this name differ on each day of a year."""
    dates = [field for field in _fields(template) if isinstance(field, DateField) and field.name == name]
    return len({tuple(date.spell(day) for date in dates) for day in _A_YEAR}) == len(_A_YEAR)


def name_values(path: str) -> dict[str, object]:
    name = posixpath.basename(path)
    stem, extension = posixpath.splitext(name)
    return {"name": name, "stem": stem, "ext": extension}


@dataclass(frozen=True)
class Naming:
    """Expands one job's templates."""

    job: str
    timezone: str

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(ZoneInfo(self.timezone))

    def path(
        self,
        template: str,
        relative_path: str,
        file_id: int,
        arrived_at: datetime,
        sent_at: datetime | None = None,
        seq: int | None = None,
    ) -> str:
        """`relative_path` is the file's path below the source's folder. A `seq` that is not known is `*`."""
        if seq is not None and not fits(template, seq):
            raise FileFailure(
                Code.BAD_PATH,
                f"The number {seq} has more digits than {template} has room for. "
                "Widen {seq} in the target's path, or set the target's next number.",
            )
        values = name_values(relative_path) | {
            "path": relative_path,
            "job": self.job,
            "file_id": file_id,
            "date": self.local(arrived_at),
            "sent": sent_at and self.local(sent_at),
            "seq": "*" if seq is None else seq,
        }
        return tidy(expand(template, values))


def expand(template: str, values: Mapping[str, Any]) -> str:
    return "".join(
        part if isinstance(part, str) else part.spell(values[part.name]) for part in _parts(template)
    )


def marker_for(template: str, path: str) -> str:
    """The path of a file's ready marker, which lies beside it."""
    return posixpath.join(posixpath.dirname(path), expand(template, name_values(path)))


def _fields(template: str) -> Iterator[_Field | DateField]:
    return (part for part in _parts(template) if not isinstance(part, str))


@lru_cache(maxsize=1024)
def _parts(template: str) -> tuple[str | _Field | DateField, ...]:
    try:
        pieces = list(Formatter().parse(template + "{path}" if template.endswith("/") else template))
    except ValueError:
        raise ValueError("A brace is not paired. Write {{ or }} for the brace itself.") from None
    parts: list[str | _Field | DateField] = []
    for text, name, format, conversion in pieces:
        parts.append(text)
        if name is not None:
            parts.append(_field(f"{name}!{conversion}" if conversion else name, format))
    return tuple(parts)


def _field(name: str, format: str | None) -> _Field | DateField:
    if date := date_field(f"{name}:{format}"):
        return date
    if name == "seq" and format:
        if not _WIDTH.fullmatch(format):
            raise ValueError(f"Bad format in {{seq:{format}}}. For four digits, write {{seq:04}}.")
        return _Field(name, int(format))
    if format and name in TARGET_FIELDS:
        raise ValueError(f"Bad format in {{{name}:{format}}}. {{{name}}} takes none.")
    return _Field(f"{name}:{format}" if format else name)
