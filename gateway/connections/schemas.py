"""The API's schemas, made from the settings that each type of connection declares."""

import re
from datetime import timedelta
from typing import Any, get_args

from marshmallow import Schema, fields

from gateway.api.definitions import NameQuery
from gateway.api.schemas import PlainOrObject, Tagged, by_tag, tag
from gateway.connections.own_keys import NewSshKeySchema
from gateway.pauses.fields import Pausable
from shared.definitions.connections import TYPES
from shared.definitions.connections.base import Capability, Connection, Role
from shared.definitions.connections.settings import Kind, Setting
from shared.definitions.durations import format_duration
from shared.definitions.fields import (
    Duration,
    Line,
    LongText,
    Name,
    Path,
    Text,
    Whole,
    at_most,
    choice,
    list_of,
)
from shared.definitions.parsing import Json

_TEXTS = {"line": Line, "text": Text, "long_text": LongText, "path": Path, "list": LongText, "size": Line}
_BLOCK_BEGIN, _BLOCK_END = re.compile(r"-{4,5} ?BEGIN "), re.compile(r"\n-{4,5} ?END ")
_MOST_LINES = 500
_LARGEST_NUMBER = 2**31 - 1
_OF_THE_KEY = {
    "public_key": "The public half of `private_key`, to give to the partner.",
    "key_fingerprint": "That key's fingerprint.",
}


class _Connection(Pausable):
    id = fields.Integer(dump_only=True)
    name = Name(required=True, about="Jobs refer to it by this.", examples=["acme"])
    users = list_of(Name(), most=1000, about="The members who may use it. Admins always may.")
    address = fields.String(
        dump_only=True, allow_none=True, metadata={"description": "Where it leads, unless that is a secret."}
    )
    secrets = fields.List(
        fields.String(), dump_only=True, metadata={"description": "The secrets that are set."}
    )
    secrets_unreadable = fields.Boolean(
        dump_only=True, metadata={"description": "Present if they were encrypted with another secret key."}
    )


class _SettingText(Text):
    """Checks the text as its kind requires, and then by the setting's own rule."""

    def __init__(self, setting: Setting, longest: int | None = None, **options: Any) -> None:
        self._setting, self._plain = setting, _TEXTS[setting.kind]()
        self.longest = longest or self._plain.longest
        super().__init__(**options)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> str:
        is_bytes = self._setting.kind == "size" and type(value) is int
        return super()._deserialize(str(value) if is_bytes else value, attr, data, **options)

    def clean(self, text: str) -> str:
        return self._setting.clean(self._plain.clean(text))


class _Lines(fields.List[str]):
    """A form sends each line as an item, also those of a key from its BEGIN line to its END line."""

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> list[str | None]:
        if (
            isinstance(value, list)
            and len(value) <= _MOST_LINES
            and all(isinstance(item, str) for item in value)
        ):
            items: list[str] = []
            for line in value:
                if items and _BLOCK_BEGIN.match(items[-1]) and not _BLOCK_END.search(items[-1]):
                    items[-1] += f"\n{line}"
                else:
                    items.append(line)
            value = items
        return super()._deserialize(value, attr, data, **options)


def _default(setting: Setting) -> Any:
    return format_duration(setting.default) if isinstance(setting.default, timedelta) else setting.default


def _field(setting: Setting) -> fields.Field[Any]:
    options: Json = {"load_only": setting.secret, "metadata": {"description": setting.help}}
    if setting.example:
        options["metadata"]["examples"] = [setting.example]
    if setting.kind == "list":
        default = list(_default(setting) or ())
        return _Lines(
            _SettingText(setting), validate=at_most(setting.most or 100), load_default=default, **options
        )
    options |= {"required": True} if setting.required else {"load_default": _default(setting)}
    if setting.generates:
        return PlainOrObject(_SettingText(setting), NewSshKeySchema, **options)
    match setting.kind:
        case "number":
            return Whole(1, setting.most or _LARGEST_NUMBER, **options)
        case "flag":
            return fields.Boolean(**options)
        case "duration":
            return Duration(least="1s", **options)
    return _SettingText(setting, setting.most, **options)


def _schema(kind: type[Connection]) -> type[Schema]:
    own = {name: _field(setting) for name, setting in kind.settings().items()}
    if any(setting.generates for setting in kind.settings().values()):
        own |= {
            name: fields.String(dump_only=True, allow_none=True, metadata={"description": about})
            for name, about in _OF_THE_KEY.items()
        }
    return _Connection.from_dict({"type": tag(kind.type, kind.label), **own}, name=kind.__name__)


class ConnectionSchema(Tagged):
    variants = by_tag(*map(_schema, TYPES.values()))


def defaults_of(kind: type[Connection]) -> Json:
    """For a connection that was saved before its type gained a setting."""
    return {
        name: list(_default(each)) if each.kind == "list" else _default(each)
        for name, each in kind.settings().items()
        if not (each.secret or each.required)
    }


class ConnectionQuery(NameQuery):
    type = choice(*TYPES)


class ConnectionSettingSchema(Schema):
    name = fields.String()
    label = fields.String()
    help = fields.String()
    kind = choice(*get_args(Kind))
    default = fields.Raw(allow_none=True)
    example = fields.String(allow_none=True)
    required = fields.Boolean()
    secret = fields.Boolean(metadata={"description": "It is stored encrypted, and appears in no reply."})
    generates = fields.Boolean(metadata={"description": "It is an SSH key, which Packhorse can make."})
    advanced = fields.Boolean(metadata={"description": "Most connections leave it as it is."})


class ConnectionTypeSchema(Schema):
    type = fields.String()
    label = fields.String()
    role = choice(*(role.value for role in Role))
    capabilities = fields.List(choice(*(capability.value for capability in Capability)))
    settings = fields.List(fields.Nested(ConnectionSettingSchema))


class ConnectionTypesSchema(Schema):
    items = fields.List(fields.Nested(ConnectionTypeSchema))


def describe_type(kind: type[Connection]) -> Json:
    settings = [
        vars(setting) | {"name": name, "default": _default(setting)}
        for name, setting in kind.settings().items()
    ]
    return {
        "type": kind.type,
        "label": kind.label,
        "role": kind.role,
        "capabilities": kind.capabilities,
        "settings": settings,
    }
