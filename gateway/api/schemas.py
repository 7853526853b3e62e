"""The base schemas. What a schema loads is plain JSON in its one spelling, ready to store."""

from collections.abc import Mapping
from typing import Any, ClassVar

from marshmallow import Schema, ValidationError, fields, pre_load, validate

from shared.definitions.field_help import with_help


class Document(Schema):
    """Refuses unknown fields, but lets a reply be sent back as it came, read-only fields and all."""

    @pre_load
    def _drop_read_only(self, data: Any, **_: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        read_only = {field.data_key or name for name, field in self.fields.items() if field.dump_only}
        return {key: value for key, value in data.items() if key not in read_only}


class Tagged(Schema):
    """One of several schemas, chosen by `type`."""

    variants: ClassVar[Mapping[str, Schema]]

    def load(self, data: Any, **_: Any) -> Any:
        if not isinstance(data, Mapping):
            raise ValidationError({"_schema": ["Must be an object."]})
        if not isinstance(data.get("type"), str) or data["type"] not in self.variants:
            raise ValidationError({"type": [f"Must be one of: {', '.join(self.variants)}."]})
        return self.variants[data["type"]].load(data)

    def dump(self, obj: Any, *, many: bool | None = None) -> Any:
        return self.variants[obj["type"]].dump(obj)


class PlainOrObject(fields.Field[Any]):
    """A plain value, or an object that says more."""

    def __init__(self, plain: fields.Field[Any], schema: type[Schema], **options: Any) -> None:
        super().__init__(**with_help(**options))
        self.plain, self.schema = plain, schema()

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        return self.schema.load(value) if isinstance(value, Mapping) else self.plain.deserialize(value)


class OneOrSeveral(fields.Field[Any]):
    """One value, or a list of them. It keeps the form that it was given."""

    def __init__(self, one: fields.Field[Any], most: int, **options: Any) -> None:
        super().__init__(**with_help(**options))
        length = validate.Length(1, most, error="A list must have from {min} to {max} entries.")
        self.one, self.several = one, fields.List(one, validate=length)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        if isinstance(value, list):
            return list(dict.fromkeys(self.several.deserialize(value)))
        return self.one.deserialize(value)


def by_tag(*kinds: type[Schema]) -> dict[str, Schema]:
    return {schema.fields["type"].metadata["const"]: schema for schema in (kind() for kind in kinds)}


def tag(name: str, label: str) -> fields.String:
    described = with_help(labels={name: label}, metadata={"const": name})
    return fields.String(required=True, validate=validate.Equal(name), **described)


def nested(schema: type[Schema], about: str, **options: Any) -> fields.Nested:
    return fields.Nested(schema, **with_help(about=about, **options))
