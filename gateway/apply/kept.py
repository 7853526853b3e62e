"""What a file can't be expected to hold, and so keeps its stored value when the file leaves it out."""

import copy

from marshmallow import Schema, ValidationError

from gateway.api.definitions import Definitions
from gateway.api.schemas import Tagged
from gateway.apply.references import values_at
from shared.db.pool import Row
from shared.definitions.parsing import Json

_STORED = {"stored": True}
"""In place of a secret: keep the stored one, and refuse to go on if there is none."""
_TRUST = ("host_keys", "certificate_sha256")


def with_what_is_kept(kind: Definitions, document: Json, current: Row | None) -> Json:
    """The pauses of connections and targets are not here: any save that leaves one out keeps it."""
    schema = variant_of(kind.schema(), document)
    secrets = [name for name in kind.secrets(current) if name in schema.fields] if current else []
    document = _without_stored_secrets(document, secrets)
    if current is None:
        return document
    stored = kind.document(current)
    trust = _TRUST if _is_same_server(schema, document, stored) else ()
    kept = [
        name
        for name in (*secrets, "active", "role", "members", *trust)
        if name in stored and name in schema.fields
    ]
    document = {name: stored[name] for name in kept} | document
    if stored.get("os_user") and document.get("os_user") is None:
        document["os_user"] = stored["os_user"]
    return document


def variant_of(schema: Schema, document: Json) -> Schema:
    return schema.variants.get(str(document.get("type")), schema) if isinstance(schema, Tagged) else schema


def _without_stored_secrets(document: Json, secrets: list[str]) -> Json:
    asked = [name for name, value in document.items() if value == _STORED]
    if missing := [name for name in asked if name not in secrets]:
        raise ValidationError({name: ["No such secret is stored, so it can't be kept."] for name in missing})
    document = copy.deepcopy({name: value for name, value in document.items() if name not in asked})
    for layer in (*values_at(document, "source", "unpack"), *values_at(document, "targets", "pack")):
        if isinstance(layer, dict) and layer.get("password") == _STORED:
            del layer["password"]
            layer["has_password"] = True
    return document


def _is_same_server(schema: Schema, document: Json, stored: Json) -> bool:
    """Trust in one server says nothing of another, which the holder of the old key could then pose as."""
    if not {"host", "port"} <= schema.fields.keys() & stored.keys():
        return False
    try:
        host = schema.fields["host"].deserialize(document.get("host"))
        port = schema.fields["port"].deserialize(document.get("port", schema.fields["port"].load_default))
    except ValidationError:
        return False
    return (str(host).lower(), port, document.get("via")) == (
        stored["host"].lower(),
        stored["port"],
        stored.get("via"),
    )
