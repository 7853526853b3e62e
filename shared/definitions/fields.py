"""Marshmallow fields that understand what people type, and load it in one spelling."""

import codecs
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import time, timedelta
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from marshmallow import ValidationError, fields, validate

from shared.definitions.durations import format_duration, parse_duration
from shared.definitions.field_help import with_help
from shared.definitions.templates import FILE_FIELDS, NAME_FIELDS, check_template, expand
from shared.endpoints.paths import tidy
from shared.errors import FileFailure
from shared.scheduling.rules import DAYS

LARGEST_ID = 2**63 - 1

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_CLOCK = re.compile(r"([0-9]{1,2})(?:[:.]([0-9]{2})(?::([0-9]{2}))?)?\s*(?:([ap])\.?m\.?)?")
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

NEEDS_A_VALUE = "Needs a value."
_IN_PLAIN_WORDS = {
    fields.Field.default_error_messages["required"]: NEEDS_A_VALUE,
    fields.Field.default_error_messages["null"]: NEEDS_A_VALUE,
    fields.String.default_error_messages["invalid"]: "Must be text. In a file, put it in quotes.",
    fields.Number.default_error_messages["invalid"]: "Must be a number, like 2 or 1.5.",
    fields.Integer.default_error_messages["invalid"]: "Must be a whole number.",
    fields.Boolean.default_error_messages["invalid"]: "Must be true or false.",
    fields.List.default_error_messages["invalid"]: "Must be a list.",
    fields.Mapping.default_error_messages["invalid"]: "Must be an object, with names and values.",
    "Invalid input type.": "Must be an object, with names and values.",
    validate.Email.default_message: "Not a mail address. Write it like dana@example.com.",
}


class Text(fields.String):
    """Text that Postgres can hold. A subclass's `clean` raises ValueError with a message for the user."""

    longest = 1024

    def __init__(self, **options: Any) -> None:
        super().__init__(**with_help(**options))
        self.metadata = {"maxLength": self.longest, **self.metadata}

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> str:
        text = super()._deserialize(value, attr, data, **options)
        if len(text) > self.longest:
            raise ValidationError(f"Longer than {self.longest} characters.")
        if _UNSTORABLE.search(text):
            raise ValidationError("Holds a NUL, or half of a surrogate pair.")
        try:
            return self.clean(text)
        except (ValueError, FileFailure) as error:
            raise ValidationError(str(error)) from None

    def clean(self, text: str) -> str:
        return text


class LongText(Text):
    longest = 65536


class Line(Text):
    def clean(self, text: str) -> str:
        if not text.strip() or not text.strip().isprintable():
            raise ValueError("Must be one line of text, and not blank.")
        return text.strip()


class Name(Line):
    longest = 100

    def clean(self, text: str) -> str:
        if "/" in text or "\\" in text:
            raise ValueError("May not hold a slash or a backslash.")
        return super().clean(text)


class Email(Line):
    longest = 254

    def clean(self, text: str) -> str:
        address = validate.Email()(super().clean(text))
        if not address.isascii() or '"' in address or "=?" in address:
            raise ValueError("Must be a plain ASCII address.")
        return address


class NameEncoding(Line):
    def clean(self, text: str) -> str:
        sample = bytes(range(128)) + rb"\u0041"
        try:
            name = codecs.lookup(super().clean(text)).name
            if sample.decode(name) == sample.decode() and sample.decode().encode(name) == sample:
                return text.strip().lower()
        except (LookupError, UnicodeError):
            pass
        raise ValueError("Must be an encoding that extends ASCII, like utf-8, latin-1 or cp1252.")


class Path(Line):
    def clean(self, text: str) -> str:
        tidy(text)
        return super().clean(text)


class Template(Path):
    known: Collection[str] = FILE_FIELDS

    def clean(self, text: str) -> str:
        check_template(text, self.known)
        if tidy(text.strip()) in ("", "/") and not text.strip().endswith("/"):
            raise ValueError("Names no file. For the root folder, write ./")
        return super().clean(text)


class Marker(Template):
    known = NAME_FIELDS

    def clean(self, text: str) -> str:
        template = super().clean(text)
        if "/" in template or expand(template, {"name": "a.b", "stem": "a", "ext": ".b"}) == "a.b":
            raise ValueError("Must name another file in the same folder, like {name}.done.")
        return template


class Duration(Text):
    def __init__(
        self, *, least: str = "0s", most: str | None = None, or_word: str | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self._least: timedelta = parse_duration(least)
        self._most = parse_duration(most) if most else None
        self._word = or_word
        self.metadata = {"examples": ["90s", "15m", "2h", "1d", *filter(None, [or_word])], **self.metadata}

    def clean(self, text: str) -> str:
        if text.strip().lower() == self._word:
            return text.strip().lower()
        try:
            duration = parse_duration(text)
        except ValueError as error:
            raise ValueError(f'{error} It may also be "{self._word}".' if self._word else error) from None
        if duration < self._least:
            raise ValueError(f"Must be at least {format_duration(self._least)}.")
        if self._most and duration > self._most:
            raise ValueError(f"Must be at most {format_duration(self._most)}.")
        return format_duration(duration)


class ClockTime(Text):
    def clean(self, text: str) -> str:
        typed = _CLOCK.fullmatch(text.strip().lower())
        if typed and (typed[2] or typed[4]):
            hour, minute, second = (int(part or 0) for part in typed.groups()[:3])
            if typed[4]:
                hour = hour % 12 + (12 if typed[4] == "p" else 0) if 1 <= hour <= 12 else 99
            if hour < 24 and minute < 60 and second < 60:
                return time(hour, minute, second).isoformat("seconds" if second else "minutes")
        raise ValueError("Not a time of day. Write it like 06:00 or 17:30.")


class Day(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(labels={day: day.title() for day in DAYS}, **options)

    def clean(self, text: str) -> str:
        typed = text.strip().lower().removesuffix(".")
        if len(typed) < 3 or not any(name.startswith(typed) for name in _DAY_NAMES):
            raise ValueError(f"Not a day. The days are {', '.join(DAYS)}.")
        return typed[:3]


class Days(fields.List[str]):
    def __init__(self, **options: Any) -> None:
        super().__init__(Day(), load_default=list(DAYS), **with_help(**options))

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> list[str | None]:
        typed = super()._deserialize(value, attr, data, **options)
        return [day for day in DAYS if day in typed]


class Zone(Text):
    def clean(self, text: str) -> str:
        if zone := _zones().get(text.strip().lower().replace(" ", "_")):
            return zone
        raise ValueError("Not a time zone. Write it like America/Chicago or UTC.")


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


class Whole(fields.Integer):
    def __init__(self, least: int, most: int, **options: Any) -> None:
        super().__init__(validate=between(least, most), **with_help(**options))

    def _validated(self, value: Any) -> int:
        if isinstance(value, float) and not value.is_integer():
            raise self.make_error("invalid")
        return super()._validated(value)


class Id(Whole):
    def __init__(self, **options: Any) -> None:
        super().__init__(1, LARGEST_ID, **options)


def between(least: int, most: int) -> validate.Range:
    return validate.Range(least, most, error="Must be from {min} to {max}.")


def at_most(entries: int) -> validate.Length:
    return validate.Length(max=entries, error="May have at most {max} entries.")


def choice(*choices: str, **options: Any) -> fields.String:
    return fields.String(validate=validate.OneOf(choices), **with_help(**options))


def labelled_choice(labels: Mapping[str, str], **options: Any) -> fields.String:
    return choice(*labels, labels=labels, **options)


def flag(about: str, **options: Any) -> fields.Boolean:
    return fields.Boolean(**with_help(about=about, **options))


def list_of(
    item: fields.Field[Any], most: int = 100, default: Collection[str] = (), **options: Any
) -> fields.List[Any]:
    return fields.List(item, validate=at_most(most), load_default=list(default), **with_help(**options))


def by_field(error: ValidationError) -> dict[str, list[str]]:
    """The messages under dotted names, such as `targets.0.path`. Marshmallow's own are reworded."""
    errors: dict[str, list[str]] = {}
    for field, message in _flatten(error.messages, ()):
        errors.setdefault(field, []).append(_IN_PLAIN_WORDS.get(message, message))
    return errors


def _flatten(messages: Any, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(messages, dict):
        for key, inner in messages.items():
            yield from _flatten(inner, path if key == "_schema" else (*path, str(key)))
    elif isinstance(messages, list):
        for inner in messages:
            yield from _flatten(inner, path)
    else:
        yield ".".join(path) or "body", str(messages)
