"""Reads stored JSON as typed definitions."""

from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from typing import Any, Literal, TypeVar
from zoneinfo import ZoneInfo

import cattrs
from cattrs.gen import make_dict_structure_fn, override

from shared.definitions.durations import parse_duration
from shared.definitions.exports import Export
from shared.definitions.formats import FixedField, Span, Trailer
from shared.definitions.layers import LayerSpec
from shared.definitions.steps import MailboxSource, Source, Upload

T = TypeVar("T")
Json = dict[str, Any]


def _duration_or(word: str) -> Callable[[str, object], timedelta | str]:
    return lambda text, _: word if text == word else parse_duration(text)


def _plain_or(kind: type) -> Callable[[object, object], object]:
    return lambda value, _: _converter.structure(value, kind) if isinstance(value, Mapping) else value


def _key_ids(value: int | list[int] | None, _: object) -> tuple[int, ...]:
    return (value,) if isinstance(value, int) else tuple(value or ())


_converter = cattrs.Converter()
_converter.register_structure_hook(timedelta, lambda text, _: parse_duration(text))
_converter.register_structure_hook(timedelta | Literal["auto"], _duration_or("auto"))
_converter.register_structure_hook(timedelta | Literal["never"], _duration_or("never"))
_converter.register_structure_hook(time, lambda text, _: time.fromisoformat(text))
_converter.register_structure_hook(date, lambda text, _: date.fromisoformat(text))
_converter.register_structure_hook(
    datetime, lambda value, _: value if isinstance(value, datetime) else datetime.fromisoformat(value)
)
_converter.register_structure_hook(ZoneInfo, lambda name, _: ZoneInfo(name))
_converter.register_structure_hook(str | int, lambda value, _: value)
_converter.register_structure_hook(int | str | None, lambda value, _: value)
_converter.register_structure_hook(str | FixedField, _plain_or(FixedField))
_converter.register_structure_hook(int | Span, _plain_or(Span))
_converter.register_structure_hook(int | Span | None, _plain_or(Span))
_converter.register_structure_hook(Trailer | Literal[False] | None, _plain_or(Trailer))
_converter.register_structure_hook(
    LayerSpec,
    make_dict_structure_fn(
        LayerSpec,
        _converter,
        key=override(struct_hook=_key_ids),
        sign=override(struct_hook=_key_ids),
        verify=override(struct_hook=_key_ids),
        from_encoding=override(rename="from"),
        to_encoding=override(rename="to"),
    ),
)
_SOURCES = {"pull": Source, "agent": Source, "upload": Upload, "mailbox": MailboxSource, "export": Export}
_converter.register_structure_hook(
    Source | Upload | MailboxSource | Export,
    lambda spec, _: _converter.structure(spec, _SOURCES[spec["type"]]),
)


def parse(kind: type[T], spec: Mapping[str, Any]) -> T:
    """Read a stored spec as one of the classes above, ignoring the keys that it has no field for."""
    return _converter.structure(spec, kind)
