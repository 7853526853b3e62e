"""Which definition each item of a file means."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from marshmallow import EXCLUDE, Schema, ValidationError

from gateway.api.access import caller
from gateway.api.definitions import Definitions, OwnerQuery
from gateway.api.problems import Problem, invalid
from gateway.apply import queries
from gateway.apply.kinds import KINDS
from gateway.apply.references import Identity
from shared.db.pool import Row, Tx
from shared.definitions.fields import Name, by_field
from shared.definitions.parsing import Json


class _Names(Schema):
    name = Name(required=True)
    owner = Name(load_default=None)


@dataclass
class Item:
    kind: Definitions
    place: str
    """Like `jobs.0`."""
    document: Json
    name: str
    owner: str | None
    current: Row | None = None
    """As it was before this apply."""
    saved: Row | None = None

    @property
    def identity(self) -> Identity:
        return Identity(self.kind.noun, self.owner, self.name)

    def outcome(self, result: str, changes: Json) -> Json:
        return {
            "kind": self.kind.noun,
            "name": self.name,
            "owner": self.owner,
            "result": result,
            "changes": changes,
        }


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Raise an item's mistakes under its place in the file."""
    try:
        yield
    except (Problem, ValidationError) as error:
        problem = error if isinstance(error, Problem) else Problem(422, "", by_field(error))
        errors = {f"{place}.{field}": messages for field, messages in (problem.errors or {}).items()}
        errors = errors or {place: [problem.detail]}
        field, messages = next(iter(errors.items()))
        raise Problem(problem.status, f"{field}: {messages[0]}", errors, **problem.members) from None


def find_items(tx: Tx, setup: Json) -> list[Item]:
    """The items, kind by kind, each with its stored row locked."""
    lists = {plural: _read(plural, setup[plural]) for plural in KINDS}
    # Jobs first, as the workers lock: the other way round could deadlock with a run that is ending.
    for plural in reversed(KINDS):
        _match(tx, KINDS[plural], lists[plural])
    return [item for items in lists.values() for item in items]


def _read(plural: str, documents: list[Json]) -> list[Item]:
    kind, schema = KINDS[plural], _Names(unknown=EXCLUDE)
    items: dict[tuple[str | None, str], Item] = {}
    for position, document in enumerate(documents):
        place = f"{plural}.{position}"
        with blaming(place):
            if caller().role not in kind.writers:
                raise Problem(403, f"Only an admin writes {plural}.")
            names = schema.load(document)
            owner = (names["owner"] or caller().name) if issubclass(kind.filters, OwnerQuery) else None
            if (owner, names["name"]) in items:
                raise invalid("name", f"An earlier {kind.noun} in this list has the same name.")
        items[owner, names["name"]] = Item(kind, place, document, names["name"], owner)
    return list(items.values())


def _match(tx: Tx, kind: Definitions, items: list[Item]) -> None:
    stored: dict[str, dict[str | None, Row]] = defaultdict(dict)
    for row in queries.lock_named(tx, kind, {item.name for item in items}):
        stored[row["name"]][row.get("owner")] = row
    for item in items:
        by_owner = stored[item.name]
        item.current = by_owner.get(item.owner)
        # Else two admins who apply one file would each get the job, and every file would be sent twice.
        if by_owner and not item.current and not item.document.get("owner"):
            with blaming(item.place):
                other = next(iter(by_owner))
                raise invalid("owner", f"The {kind.noun} of this name is {other}'s. Say whose this one is.")
