"""The ends of a period, as people type them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo

# Python alone would read the offset of 2026-03-01+01:00 as one o'clock.
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?", re.ASCII)


def parse_moment(text: str, zone: tzinfo | None) -> datetime:
    """A date is its first moment. Without an offset it is in `zone`, or for None, in this machine's."""
    if _MOMENT.fullmatch(text := text.strip()):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    raise ValueError("Not a date or a time. Write it like 2026-03-01 or 2026-03-01T06:00+01:00.")
