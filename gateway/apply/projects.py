"""Pruning. It deletes only what an earlier apply of the same project defined, and never a user or a team."""

import hashlib
import json
from contextlib import suppress
from graphlib import CycleError

from gateway.api.access import caller
from gateway.api.problems import Problem, invalid
from gateway.apply import queries
from gateway.apply.items import Item
from gateway.apply.kinds import KINDS
from gateway.apply.references import in_order
from shared.db.pool import Tx

_PRUNED = [KINDS[plural] for plural in ("jobs", "keys", "counters", "imports", "connections")]


def record(tx: Tx, project: str, items: list[Item]) -> None:
    for kind in _PRUNED:
        ids = [item.saved["id"] for item in items if item.kind is kind and item.saved]
        queries.add_to_project(tx, project, kind, ids)


def release_dropped(tx: Tx, project: str | None, items: list[Item]) -> list[Item]:
    """Take out of the project what `items` lack, and return what is then to be deleted, in that order."""
    if not project:
        raise invalid("project", "To prune, name the project of these files, as in `project: finance`.")
    if not any(item.kind in _PRUNED for item in items):
        raise invalid("project", "These files define nothing, so pruning would delete the whole project.")
    named = {item.identity for item in items}
    # Another owner's may have been handed over, or come from a copy of these files that kept their project.
    owners = {None, *(item.owner for item in items)}
    dropped = []
    for kind in (kind for kind in _PRUNED if caller().role in kind.writers):
        for row in queries.lock_project(tx, project, kind):
            owner, place = row.get("owner"), f"prune.{kind.noun}.{row['id']}"
            item = Item(kind, place, kind.document(row), row["name"], owner, row)
            if item.identity not in named and owner in owners:
                queries.remove_from_project(tx, project, kind, row["id"])
                dropped += [] if row["is_shared"] else [item]
    by_identity = {item.identity: item for item in dropped}
    with suppress(CycleError):  # Deleting refuses a job that another names, and says which.
        order = in_order({item.identity: item.document for item in dropped})
        dropped = [by_identity[each] for each in reversed(order)]
    return dropped


def digest(dropped: list[Item]) -> str:
    listed = sorted((item.place, item.owner, item.name) for item in dropped)
    return hashlib.sha256(json.dumps(listed).encode()).hexdigest()


def delete(tx: Tx, item: Item, force: bool) -> None:
    assert item.current
    try:
        item.kind.delete(tx, item.current, force)
    except Problem as problem:
        if "reason" in problem.members:
            problem.detail = f"The {item.kind.noun} {item.name} can't be deleted. {problem.detail}"
        raise
