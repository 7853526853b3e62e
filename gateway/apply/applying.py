"""Makes the stored definitions match a file's, in the caller's transaction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from psycopg import Rollback

from gateway.api.access import caller
from gateway.api.problems import Problem, invalid
from gateway.apply import ordering, projects, queries, renames, stranded
from gateway.apply.items import Item, blaming, find_items
from gateway.apply.kept import with_what_is_kept
from gateway.apply.kinds import KINDS
from gateway.jobs import overlaps
from shared.db.pool import Tx
from shared.definitions.parsing import Json


@dataclass(frozen=True)
class Options:
    force: bool
    create_only: bool
    paused: bool
    prune: bool
    confirm: str | None


@dataclass
class _Change:
    item: Item
    make: Callable[[], None]
    refusal: Problem | None = None


def apply(tx: Tx, setup: Json, options: Options) -> Json:
    """What became of each item."""
    queries.take_turn(tx)
    if options.prune and setup["project"]:
        # Jobs before connections, as `find_items` locks them.
        queries.lock_project(tx, setup["project"], KINDS["jobs"])
    items = find_items(tx, setup)
    if options.create_only:
        _require_new(items)
    dropped = projects.release_dropped(tx, setup["project"], items) if options.prune else []
    if options.prune and options.confirm not in (None, projects.digest(dropped)):
        raise Problem(
            409, "What would be deleted has changed since it was shown. Nothing was saved: try again."
        )

    may_end_loans = any(item.kind.noun in ("connection", "team") for item in items)
    stranded_before = stranded.warnings(tx) if may_end_loans else {}
    saves = [
        _Change(item, partial(_save, tx, item, document, options)) for item, document in ordering.saves(items)
    ]
    refused = _make(saves)
    # Before the deletions, which would hide the job that was renamed.
    if not options.force:
        renames.refuse_new_owners(tx, setup["project"], items)
    if not options.force and (dropped or not refused):
        renames.refuse_renamed_jobs(tx, items)
    if dropped:
        deletions = [_Change(item, partial(projects.delete, tx, item, options.force)) for item in dropped]
        refused = _make([*refused, *deletions])
    if refused:
        raise _causes(refused)
    _refuse_overlaps(tx, items)

    if setup["project"]:
        projects.record(tx, setup["project"], items)
    outcomes = [*map(_outcome, items), *(item.outcome("deleted", {}) for item in dropped)]
    stranded_now = stranded.warnings(tx) if may_end_loans else {}
    warnings = [text for key, text in stranded_now.items() if key not in stranded_before]
    return {"items": outcomes, "warnings": warnings} | (
        {"confirm": projects.digest(dropped)} if options.prune else {}
    )


def _make(pending: list[_Change]) -> list[_Change]:
    """Make all the changes that can be made, and return the rest.

    One may be valid only after a later one: an import's new mode, with its job's new source.
    """
    while True:
        refused: dict[str, list[_Change]] = {}
        for change in pending:
            try:
                # An item's second save must not come before its first.
                if change.item.place not in refused:
                    with blaming(change.item.place):
                        change.make()
                    continue
            except Problem as problem:
                change.refusal = problem
            refused.setdefault(change.item.place, []).append(change)
        rest = [change for changes in refused.values() for change in changes]
        if len(rest) in (0, len(pending)):
            return rest
        pending = rest


def _refuse_overlaps(tx: Tx, items: list[Item]) -> None:
    removers = overlaps.Removers(tx)
    # Of two jobs that overlap, blame a new one, or else the later.
    new_last = sorted(items, key=lambda item: item.current is None)
    for item in reversed(new_last):
        if item.kind.noun == "job" and item.saved:
            with blaming(item.place):
                overlaps.check_job(tx, item.saved["id"], removers)


def _require_new(items: list[Item]) -> None:
    if existing := next((item for item in items if item.current), None):
        message = f"Another {existing.kind.noun} has this name."
        with blaming(existing.place):
            raise Problem(409, message, {"name": [message]})


def _causes(refused: list[_Change]) -> Problem:
    """The mistakes in the earliest kind. Those in later kinds may only be references to these."""
    problems = [each.refusal for each in refused if each.refusal and each.item.kind is refused[0].item.kind]
    errors = {field: messages for each in problems for field, messages in (each.errors or {}).items()}
    return Problem(problems[0].status, problems[0].detail, errors, **problems[0].members)


def _save(tx: Tx, item: Item, document: Json, options: Options) -> None:
    kind, current = item.kind, item.saved or item.current
    if options.paused and kind.noun == "job" and not item.current:
        document = document | {"active": False}
    # Only saving gives a document its one spelling. If that is no change, its version and audit are undone.
    with tx.transaction():
        saved = kind.save(tx, with_what_is_kept(kind, document, current), current, options.force)
        if kind.noun == "user" and saved["id"] == caller().id:
            _require_still_admin(saved["role"], saved["active"])
        item.saved = saved
        if not kind.changes(current, saved):
            raise Rollback


def _require_still_admin(role: str, active: bool) -> None:
    if role != "admin" or not active:
        message = "This is you, and you would lock yourself out. Have another admin make this change."
        raise invalid("role" if active else "active", message)


def _outcome(item: Item) -> Json:
    changes = item.kind.changes(item.current, item.saved)
    return item.outcome("created" if not item.current else "changed" if changes else "unchanged", changes)
