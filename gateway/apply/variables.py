"""Writes `${NAME}` where a document has a secret."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from gateway.apply.references import Identity, values_at
from shared.definitions.parsing import Json

_PLAIN = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")


def for_file(identity: Identity, document: Json, secrets: Sequence[str]) -> tuple[Json, list[str]]:
    """The document as `packhorse apply` reads it from a file, and the names of its variables."""
    document = _escaped(document)
    slots: list[tuple[Json, str, list[str]]] = [
        (document, field, [field.replace("_", "-")]) for field in secrets
    ]
    for layer, place in _zips_with_passwords(document):
        del layer["has_password"]
        slots.append((layer, "password", place))
    names = []
    for holder, field, place in slots:
        names.append(_name(*filter(None, identity), *place))
        holder[field] = f"${{{names[-1]}}}"
    return document, names


def _name(*parts: str) -> str:
    """Like CONNECTION__ACME__PASSWORD. It depends on no other definition, so every export gives the same.

    Where capitals and underscores lose something of a name, a digest tells it from its look-alikes.
    """
    words = [re.findall("[A-Z0-9]+", _without_accents(part).upper()) for part in parts]
    if not all(map(_PLAIN.fullmatch, parts)):
        words.append([hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8].upper()])
    return "__".join("_".join(each) for each in words if each)


def _without_accents(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


def _zips_with_passwords(job: Json) -> Iterator[tuple[Json, list[str]]]:
    lists = [(["unzip"], job.get("source", {}).get("unpack"))]
    lists += [([target["name"], "zip"], target.get("pack")) for target in job.get("targets", [])]
    for (*target, verb), layers in lists:
        locked = [layer for layer in values_at(layers) if layer and layer.get("has_password")]
        for number, layer in enumerate(locked, 1):
            yield layer, [*target, f"{verb}-password" + (f"-{number}" if number > 1 else "")]


def _escaped(value: Any) -> Any:
    """A copy, with no text that would be read as a variable."""
    if isinstance(value, dict):
        return {key: _escaped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_escaped(each) for each in value]
    return value.replace("${", "$${") if isinstance(value, str) else value
