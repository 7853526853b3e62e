"""The keys of a job's layers. Documents name them, and steps hold their ids, so a key may be renamed."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gateway.api.problems import invalid
from gateway.jobs.layer_lists import lists_of
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json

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


@dataclass(frozen=True)
class _Mention:
    """A layer's field that names one key, or a list of them."""

    place: str
    direction: str
    role: str
    layer: Json

    @property
    def keys(self) -> list[Any]:
        value = self.layer[self.role]
        return value if isinstance(value, list) else [value]

    def replace(self, keys: list[Any]) -> None:
        self.layer[self.role] = keys if isinstance(self.layer[self.role], list) else keys[0]


def bind_keys(tx: Tx, job_id: int, document: Json, owner: Row, former: Json | None) -> Json:
    """Record which keys the job uses, and return a copy of its document with their ids for their names."""
    release_keys(tx, job_id)
    bound = copy.deepcopy(document)
    # A key that has been revoked since must not stand in the way of an edit, such as a pause.
    formers = _mentions(former) if former else ()
    kept = {(each.direction, each.role, name) for each in formers for name in each.keys}
    for mention in _mentions(bound):
        keys = [_find_key(tx, mention.place, name, owner) for name in mention.keys]
        for key in keys:
            for need in _NEEDS[mention.direction, mention.role]:
                if not key["spec"][need] and (mention.direction, mention.role, key["name"]) not in kept:
                    raise invalid(mention.place, _LACKS[need].format(key["name"]))
            tx.execute("INSERT INTO job_keys VALUES (%s, %s) ON CONFLICT DO NOTHING", [job_id, key["id"]])
        mention.replace([key["id"] for key in keys])
    return bound


def release_keys(tx: Tx, job_id: int) -> None:
    tx.execute("DELETE FROM job_keys WHERE job_id = %s", [job_id])


def with_key_names(document: Json, names: Mapping[str, str] | None) -> Json:
    if not names:
        return document
    named = copy.deepcopy(document)
    for mention in _mentions(named):
        mention.replace([names[str(id)] for id in mention.keys])
    return named


def _find_key(tx: Tx, place: str, name: str, owner: Row) -> Row:
    select = "SELECT * FROM keys WHERE owner_id = %s AND name = %s FOR SHARE"
    key = tx.execute(select, [owner["id"], name]).fetchone()
    if key is None:
        raise invalid(place, f"{owner['name']} has no key of this name: {name}.")
    return key


def _mentions(document: Json) -> Iterator[_Mention]:
    for each in lists_of(document):
        for place, layer in each.placed():
            for direction, role in _NEEDS:
                if direction == each.direction and layer.get(role):
                    yield _Mention(f"{place}.{role}", direction, role, layer)
