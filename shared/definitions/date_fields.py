"""A date in braces, like `{date:%Y%m%d}` or `{sent-1d}`, wherever it stands. Pure."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

_DEFAULT_FORMAT = "%Y-%m-%d"
_FIELD = re.compile(r"(?P<name>date|sent)(?:(?P<days>[+-][0-9]{1,4})d)?(?::(?P<format>.*))?", re.DOTALL)
_FORMAT = re.compile(r"(?=.*%|$)([^%{}]|%[aAbBCdFfGHIjmMpSuUVwWyYzZ%])*")


@dataclass(frozen=True)
class DateField:
    name: str
    shift: timedelta
    format: str

    def spell(self, moment: datetime) -> str:
        """The shift is by the calendar of the moment's zone, so a change of the clocks skips no day."""
        return format(moment + self.shift, self.format)


def date_field(text: str) -> DateField | None:
    """`text` is what the braces hold. None if it is no date. Raises ValueError for a bad format."""
    if not (field := _FIELD.fullmatch(text)):
        return None
    if not _FORMAT.fullmatch(field["format"] or ""):
        raise ValueError(f"Bad format in {{{text}}}. Write it like {{{field['name']}:%Y%m%d}}.")
    return DateField(
        field["name"], timedelta(days=int(field["days"] or 0)), field["format"] or _DEFAULT_FORMAT
    )
