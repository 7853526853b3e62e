"""The passwords of a job's zip layers. A step holds a password's id, and a document only `has_password`."""

import copy

from gateway.api.context import services
from gateway.api.problems import invalid
from gateway.jobs.layer_lists import LayerList, lists_of
from shared.db.pool import Row, Tx, one
from shared.definitions.parsing import Json

_NONE_STORED = "No password is stored for this layer. Give one, or set has_password to false."
_UNCLEAR = "It is unclear which stored password is this layer's. Give it again, or null for none."


def bind(tx: Tx, job_id: int, document: Json, current: Row | None) -> None:
    """Store the passwords that the document gives or keeps, and put their ids in their place."""
    stored, used = _stored_lists(current), list[int]()
    names = {target["name"] for target in document["targets"]}
    for each in lists_of(document):
        zips = _zips(each)
        formers = [ids for former in _formers(each, stored, names) if any(ids := _ids(former))]
        is_clear = not formers or (len(formers) == 1 and len(formers[0]) == len(zips))
        kept = formers[0] if formers and is_clear else [None] * len(zips)
        for (place, layer), kept_id in zip(zips, kept, strict=True):
            layer["password_id"] = _choose(tx, job_id, f"{place}.password", layer, kept_id, is_clear)
            used += filter(None, [layer["password_id"]])
    tx.execute("DELETE FROM zip_passwords WHERE job_id = %s AND id <> ALL(%s::bigint[])", [job_id, used])


def release(tx: Tx, job_id: int) -> None:
    tx.execute("DELETE FROM zip_passwords WHERE job_id = %s", [job_id])


def without_ids(document: Json) -> Json:
    if not any(map(_zips, lists_of(document))):
        return document
    shown = copy.deepcopy(document)
    for each in lists_of(shown):
        for _, layer in _zips(each):
            layer["has_password"] = layer.pop("password_id", None) is not None
    return shown


def changes(before: Row | None, after: Row | None) -> Json:
    """Each password that is new, as the audit trail tells of a secret."""
    known = {None, *(id for each in _stored_lists(before) for id in _ids(each))}
    return {
        f"{place}.password": {"secret": True}
        for each in _stored_lists(after)
        for place, layer in _zips(each)
        if layer.get("password_id") not in known
    }


def _choose(tx: Tx, job_id: int, field: str, layer: Json, kept_id: int | None, is_clear: bool) -> int | None:
    """The id of the layer's password. This takes `password` and `has_password` out of the layer."""
    is_wanted = layer.pop("has_password", None)
    if "password" in layer:
        password = layer.pop("password")
        return None if password is None else _store(tx, job_id, password, kept_id)
    if is_wanted is False:
        return None
    if not is_clear:
        raise invalid(field, _UNCLEAR)
    if is_wanted and kept_id is None:  # Or an exported job, applied elsewhere, would send open zips.
        raise invalid(field, _NONE_STORED)
    return kept_id


def _store(tx: Tx, job_id: int, password: str, kept_id: int | None) -> int:
    vault, secrets = services().vault, {"password": password}
    kept = tx.execute("SELECT id, secrets FROM zip_passwords WHERE id = %s", [kept_id]).fetchone()
    if kept and vault.try_open(kept["secrets"]) == secrets:
        return int(kept["id"])
    insert = "INSERT INTO zip_passwords (job_id, secrets) VALUES (%s, %s) RETURNING id"
    return int(one(tx.execute(insert, [job_id, vault.seal(secrets)]))["id"])


def _formers(edited: LayerList, stored: list[LayerList], names: set[str]) -> list[LayerList]:
    """What this list may have been before the edit. A renamed target is known by where it delivers."""
    if (target := edited.target) is None:
        return [each for each in stored if each.target is None]
    targets = [(each, each.target) for each in stored if each.target]
    return [each for each, former in targets if former["name"] == target["name"]] or [
        each
        for each, former in targets
        if former["name"] not in names and all(former[key] == target[key] for key in ("connection", "path"))
    ]


def _stored_lists(job: Row | None) -> list[LayerList]:
    steps = job["steps"] if job else []
    source: Json = next((step["spec"] for step in steps if step["kind"] == "unpack"), {})
    targets = [
        step["spec"] | {"name": step["name"], "connection": step["connection"]}
        for step in steps
        if step["kind"] == "delivery"
    ]
    return list(lists_of({"source": source, "targets": targets}))


def _zips(layers: LayerList) -> list[tuple[str, Json]]:
    return [(place, layer) for place, layer in layers.placed() if layer["type"] == "zip"]


def _ids(layers: LayerList) -> list[int | None]:
    return [layer.get("password_id") for _, layer in _zips(layers)]
