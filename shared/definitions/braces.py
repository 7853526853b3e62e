"""The braces in a source's globs: `{csv,xml}`, `{date:%Y%m%d}`, `{date-1d}`, and `{{` for a brace. Pure."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from itertools import product, takewhile

from shared.definitions.date_fields import DateField, date_field

MOST_ALTERNATIVES = 100

_TOKEN = re.compile(r"(?P<text>\{\{|\}\}|[^{}]+)|\{(?P<field>[^{}]*)\}|.")


_Part = str | tuple[str, ...] | DateField


def expand(glob: str, moments: Sequence[datetime]) -> list[str]:
    """Each plain glob that this one stands for at any of the moments. Raises ValueError for a bad one."""
    parts = _parse(glob)
    days: Sequence[datetime | None] = moments or (None,)
    spellings = [[_spell(part, day) for part in parts] for day in days]
    return list(dict.fromkeys("".join(choice) for each in spellings for choice in product(*each)))


def with_dates(template: str, moment: datetime) -> str:
    """For a text in which braces hold only dates."""
    if any(token["field"] is not None and not _date(token["field"]) for token in _TOKEN.finditer(template)):
        raise ValueError(
            "Braces hold a date, like {date:%Y%m%d} or {date-1d:%Y%m%d}. Write {{ or }} for the brace itself."
        )
    return expand(template, [moment])[0]


def fixed_start(glob: str) -> str:
    """The text before the first date or list of alternatives."""
    return "".join(map(str, takewhile(lambda part: isinstance(part, str), _parse(glob))))


def has_date(glob: str) -> bool:
    return any(isinstance(part, DateField) for part in _parse(glob))


def has_alternatives(glob: str) -> bool:
    return any(isinstance(part, tuple) for part in _parse(glob))


def escape(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


@lru_cache(maxsize=1024)
def _parse(glob: str) -> tuple[_Part, ...]:
    parts = tuple(map(_part, _TOKEN.finditer(glob)))
    if math.prod(len(part) for part in parts if isinstance(part, tuple)) > MOST_ALTERNATIVES:
        raise ValueError(f"Stands for more than {MOST_ALTERNATIVES} alternatives.")
    return parts


def _part(token: re.Match[str]) -> _Part:
    text, field = token["text"], token["field"]
    if text:
        return text[0] if text in ("{{", "}}") else text
    if field is None:
        raise ValueError("A brace is not paired. Write {{ or }} for the brace itself.")
    if date := _date(field):
        return date
    if "," not in field:
        raise ValueError(
            f"Unknown field {token[0]}. Braces hold a date, like {{date:%Y%m%d}} or {{date-1d:%Y%m%d}}, "
            "or alternatives, like {csv,xml}. Write {{ or }} for the brace itself."
        )
    return tuple(alternative.strip() for alternative in field.split(","))


def _date(field: str) -> DateField | None:
    date = date_field(field)
    return date if date and date.name == "date" else None


def _spell(part: _Part, moment: datetime | None) -> tuple[str, ...]:
    if isinstance(part, DateField):
        assert moment, "A glob with a date needs a moment."
        return (part.spell(moment),)
    return (part,) if isinstance(part, str) else part
