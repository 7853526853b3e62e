"""A job has a field for each kind of per-file step. It has the kind's name, and its definition's fields."""

import dataclasses
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Literal, get_args, get_origin

from marshmallow import fields

from gateway.api.schemas import Document
from shared.definitions import kinds
from shared.definitions.durations import format_duration
from shared.definitions.field_help import with_help
from shared.definitions.fields import Duration, Line, choice
from shared.definitions.kinds import Kind

_FIELD_OF_TYPE: dict[object, Callable[..., fields.Field[Any]]] = {
    bool: fields.Boolean,
    int: lambda **options: fields.Integer(strict=True, **options),
    str: Line,
    timedelta: Duration,
}


def kinds_with_a_field() -> list[Kind]:
    """Unpacking is set on the source instead, and the checks are a list."""
    return [kind for kind in kinds.per_file() if kind not in (kinds.UNPACK, kinds.FILE_CHECKS)]


def step_fields() -> dict[str, fields.Nested]:
    """The console gives each field that is marked `x-step` a section of the job's form."""
    return {
        kind.name: fields.Nested(_schema_of(kind), load_default=None, metadata={"x-step": True})
        for kind in kinds_with_a_field()
    }


def _schema_of(kind: Kind) -> Any:
    assert dataclasses.is_dataclass(kind.definition)
    declared = {each.name: _field(each) for each in dataclasses.fields(kind.definition)}
    return Document.from_dict(declared, name=f"{kind.name.title()}Step")


def _field(declared: dataclasses.Field[Any]) -> fields.Field[Any]:
    """A dataclass field's `metadata` holds further options, such as `about` and `validate`."""
    default, options = declared.default, with_help(**declared.metadata)
    if default is dataclasses.MISSING:
        options["required"] = True
    else:
        options["load_default"] = format_duration(default) if isinstance(default, timedelta) else default
    if get_origin(declared.type) is Literal:
        return choice(*get_args(declared.type), **options)
    return _FIELD_OF_TYPE[declared.type](**options)
