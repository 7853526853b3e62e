"""Makes the stored definitions match a file's, in the caller's transaction."""

from psycopg import Rollback

from gateway.api.problems import Problem
from gateway.api.schemas import Tagged
from gateway.apply import queries, renames
from gateway.apply.items import Item, blaming, find_items
from shared.db.pool import Tx
from shared.definitions.parsing import Json


def apply(tx: Tx, setup: Json, force: bool, create_only: bool) -> list[Json]:
    """What became of each item."""
    queries.take_turn(tx)
    items = pending = find_items(tx, setup)
    if create_only:
        _require_new(items)
    outcomes = []
    # An item may be valid only once a later one is saved: an import's new mode, with its job's new source.
    while pending:
        refused = []
        for item in pending:
            try:
                with blaming(item.place):
                    outcomes.append(_save(tx, item, force))
            except Problem as problem:
                refused.append((item, problem))
        if len(refused) == len(pending):
            raise _causes(refused)
        pending = [item for item, _ in refused]
    if not force:
        renames.refuse_renamed_jobs(tx, items)
    return outcomes


def _require_new(items: list[Item]) -> None:
    if existing := next((item for item in items if item.current), None):
        message = f"Another {existing.kind.noun} has this name."
        with blaming(existing.place):
            raise Problem(409, message, {"name": [message]})


def _causes(refused: list[tuple[Item, Problem]]) -> Problem:
    """The mistakes in the earliest kind. Those in later kinds may only be references to these."""
    first, problem = refused[0]
    errors: dict[str, list[str]] = {}
    for item, each in refused:
        if item.kind is first.kind:
            errors |= each.errors or {}
    return Problem(problem.status, problem.detail, errors, **problem.members)


def _save(tx: Tx, item: Item, force: bool) -> Json:
    kind, current = item.kind, item.current
    before = kind.document(current) if current else {}
    # Only saving gives a document its one spelling. If that is no change, its version and audit are undone.
    with tx.transaction():
        saved = kind.save(tx, _with_what_is_kept(item, before), current, force)
        changes = kind.changes(current, saved)
        if not changes:
            raise Rollback
    result = "created" if not current else "changed" if changes else "unchanged"
    return {"kind": kind.noun, "name": item.name, "owner": item.owner, "result": result, "changes": changes}


def _with_what_is_kept(item: Item, stored: Json) -> Json:
    """What a file can't be expected to hold: secrets, and the `os_user` that an agent filled in."""
    if item.current is None:
        return item.document
    schema = item.kind.schema()
    if isinstance(schema, Tagged):
        schema = schema.variants.get(str(item.document.get("type")), schema)
    document = {name: stored[name] for name in item.kind.secrets(item.current) if name in schema.fields}
    document |= item.document
    if stored.get("os_user") and document.get("os_user") is None:
        document["os_user"] = stored["os_user"]
    return document
