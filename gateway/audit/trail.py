"""Writes the audit trail, in the transaction of the change itself."""

from collections.abc import Collection, Iterator
from typing import Any

from gateway.api.access import caller
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json

NO_USER = 0
STRANGER = "anonymous"

_RECORD = """INSERT INTO audit (user_id, user_name, action, resource, resource_id, name, changes, details)
             VALUES (%s, %s, %s, %s, %s, %s, %s, %s)"""


def record(tx: Tx, action: str, resource: str, row: Row, changes: Json | None = None, **details: Any) -> None:
    record_as(tx, caller().id, caller().name, action, resource, row, changes or {}, details)


def record_as(
    tx: Tx, user_id: int, user_name: str, action: str, resource: str, row: Row, changes: Json, details: Json
) -> None:
    actor = [None if user_id == NO_USER else user_id, user_name]
    tx.execute(_RECORD, [*actor, action, resource, row.get("id"), row.get("name"), changes, details])


def changes_between(before: Json, after: Json, secrets: Collection[str] = ()) -> Json:
    """By paths such as `targets.0.path`. Of a secret, only that it changed."""
    return {
        ".".join(path): {"secret": True} if path[0] in secrets else {"from": old, "to": new}
        for path, old, new in _differences((), before, after)
    }


def _differences(path: tuple[str, ...], old: Any, new: Any) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences((*path, key), old.get(key), new.get(key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for position, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences((*path, str(position)), *pair)
    elif old != new:
        yield path, old, new
