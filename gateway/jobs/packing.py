"""A job's `pack` and `unpack`. Documents name keys, and steps hold their ids, so a key may be renamed."""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any

from marshmallow import validates_schema

from gateway.api.problems import invalid
from gateway.api.schemas import Document, Tagged, by_tag, tag
from shared.db.pool import Row, Tx
from shared.definitions.fields import Name, NameEncoding, Text, flag
from shared.definitions.parsing import Json

MOST_LAYERS = 4

# What a key must be able to do, by the list and the field that name it.
_NEEDS = {
    ("pack", "key"): ("can_encrypt",),
    ("pack", "sign"): ("private", "can_sign"),
    ("unpack", "key"): ("private",),
    ("unpack", "verify"): ("can_sign",),
}
_LACKS = {
    "private": "Only the public half of {} is stored, and this needs the private one.",
    "can_encrypt": "Nothing can be encrypted to the key {}.",
    "can_sign": "The key {} is not one that signs.",
}


class Suffix(Text):
    longest = 32

    def clean(self, text: str) -> str:
        if not re.fullmatch(r"([\w.+~-]*[\w+~-])?", text):
            raise ValueError("May hold only letters, digits and . _ - + ~, and may not end in a dot.")
        return text


class _Layer(Document):
    suffix = Suffix(load_default=None, about="The ending of the packed file's name.", blank="the usual one")


class ZipLayer(_Layer):
    type = tag("zip", "Zip")


class ZipUnpacking(Document):
    type = tag("zip", "Zip")
    encoding = NameEncoding(about="Of the names that the zip does not mark as UTF-8.", blank="utf-8")


class GzipLayer(_Layer):
    type = tag("gzip", "Gzip")


class _PgpLayer(_Layer):
    type = tag("pgp", "OpenPGP")
    detached = flag("The signature is a file of its own, beside the one that it signs.", load_default=False)

    @validates_schema
    def _has_a_key(self, data: Json, **_: Any) -> None:
        if not (data["key"] or data.get("sign") or data.get("verify")):
            raise invalid("key", "Name a key. OpenPGP needs at least one.")
        if data["detached"] and data["key"]:
            raise invalid("key", "A detached signature encrypts nothing. Give the key a layer of its own.")
        if data["detached"] and data["suffix"] == "":
            raise invalid("suffix", "A detached signature needs a name of its own, so this can't be empty.")


class PgpPacking(_PgpLayer):
    key = Name(load_default=None, about="The partner's key, to encrypt to.")
    sign = Name(load_default=None, about="Your private key, to sign with.")
    armor = flag("Write text, not binary.", load_default=False)


class PgpUnpacking(_PgpLayer):
    key = Name(load_default=None, about="Your private key, to decrypt with.")
    verify = Name(load_default=None, about="The partner's key, which must have signed the file.")


class PackSchema(Tagged):
    variants = by_tag(ZipLayer, GzipLayer, PgpPacking)


class UnpackSchema(Tagged):
    variants = by_tag(ZipUnpacking, GzipLayer, PgpUnpacking)


def bind_keys(tx: Tx, job_id: int, document: Json, owner: Row, former: Json | None) -> Json:
    """Record which keys the job uses, and return its document with their ids in place of their names."""
    release_keys(tx, job_id)
    _check_order(document)
    bound = copy.deepcopy(document)
    # A key that has been revoked since must not stand in the way of an edit, such as a pause.
    kept = {(way, role, layer[role]) for _, way, layer, role in _mentions(former)} if former else set()
    for where, direction, layer, role in _mentions(bound):
        select = "SELECT * FROM keys WHERE owner_id = %s AND name = %s FOR SHARE"
        key = tx.execute(select, [owner["id"], layer[role]]).fetchone()
        if key is None:
            raise invalid(where, f"{owner['name']} has no key of this name.")
        for need in _NEEDS[direction, role]:
            if not key["spec"][need] and (direction, role, key["name"]) not in kept:
                raise invalid(where, _LACKS[need].format(key["name"]))
        tx.execute("INSERT INTO job_keys VALUES (%s, %s) ON CONFLICT DO NOTHING", [job_id, key["id"]])
        layer[role] = key["id"]
    return bound


def _check_order(document: Json) -> None:
    inner = {"source.unpack": list(enumerate(document["source"].get("unpack", [])))[1:]}
    for n, target in enumerate(document["targets"]):
        inner[f"targets.{n}.pack"] = list(enumerate(target["pack"]))[:-1]
    for place, layers in inner.items():
        for position, layer in layers:
            if layer.get("detached"):
                message = "Must be the outermost layer: the last of pack, or the first of unpack."
                raise invalid(f"{place}.{position}.detached", message)


def release_keys(tx: Tx, job_id: int) -> None:
    tx.execute("DELETE FROM job_keys WHERE job_id = %s", [job_id])


def with_key_names(document: Json, names: Mapping[str, str] | None) -> Json:
    if not names:
        return document
    named = copy.deepcopy(document)
    for _, _, layer, role in _mentions(named):
        layer[role] = names[str(layer[role])]
    return named


def _mentions(document: Json) -> Iterator[tuple[str, str, Json, str]]:
    """Each mention of a key: its place in the document, its list, its layer, and its field in that."""
    parts = {"source": document["source"]} | {f"targets.{n}": t for n, t in enumerate(document["targets"])}
    for place, part in parts.items():
        for direction, role in _NEEDS:
            for position, layer in enumerate(part.get(direction, [])):
                if layer.get(role):
                    yield f"{place}.{direction}.{position}.{role}", direction, layer, role
