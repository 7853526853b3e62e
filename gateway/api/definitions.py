"""Create, list, read, edit and delete, written once for every kind of definition."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from flask import request
from marshmallow import EXCLUDE, Schema, fields
from psycopg import errors

from gateway.api.access import READERS, WRITERS, allow
from gateway.api.context import transaction
from gateway.api.paging import PageQuery, find, find_page, page_of
from gateway.api.parsing import Blueprint, json_body
from gateway.api.problems import Problem, UsesSchema, not_found
from gateway.api.schemas import Tagged
from gateway.api.uses import Uses
from gateway.audit import trail
from shared.db.pool import Row, Tx
from shared.definitions.fields import Name
from shared.definitions.parsing import Json

_IF_MATCH = {"in": "header", "name": "If-Match", "schema": {"type": "string"}}
_CHANGES = {
    "description": "The fields to change. Objects merge, unless their `type` changes; lists are replaced. "
    "`null` puts a field back to its default.",
    "content": {"application/json": {"schema": {"type": "object"}}},
}


class NameQuery(PageQuery):
    name = Name()


class OwnerQuery(PageQuery):
    owner = Name()


class OwnedQuery(NameQuery, OwnerQuery):
    pass


class ForceQuery(Schema):
    force = fields.Boolean(load_default=False, metadata={"description": "Give up the files that wait."})
    guard_failed = fields.Boolean(
        load_default=False,
        metadata={"description": "Without `force`, refuse to give up failed files, as for those that wait."},
    )


def guards_failed_files() -> bool:
    """Whether this request has `guard_failed`."""
    return bool(ForceQuery(only=["guard_failed"]).load(request.args, unknown=EXCLUDE)["guard_failed"])


class Definitions(ABC):
    noun: ClassVar[str]
    schema: ClassVar[type[Schema]]
    filters: ClassVar[type[PageQuery]] = NameQuery
    readers: ClassVar[tuple[str, ...]] = READERS
    writers: ClassVar[tuple[str, ...]] = WRITERS
    visible: ClassVar[str]
    """A query for the rows that the caller may see. `gateway.api.ownership` has the conditions."""
    uses: ClassVar[Uses]

    @abstractmethod
    def document(self, row: Row) -> Json:
        """The row as its schema loads it: what an edit is merged into."""

    def reply(self, row: Row) -> Json:
        return self.document(row) | {"id": row["id"]}

    def secrets(self, row: Row) -> Collection[str]:
        """The fields of its document whose values the audit trail must not hold."""
        return ()

    def keep_secrets(self, document: Json, current: Row) -> Json:
        """Add the stored secrets that an edit does not name. Refuse the edit if one can't be kept."""
        return document

    @abstractmethod
    def store(self, tx: Tx, document: Json, current: Row | None, force: bool) -> int:
        """Insert a valid document, or update `current` with it, and return the id."""

    def remove(self, tx: Tx, current: Row, force: bool) -> None:
        tx.execute(f"DELETE FROM {self.noun}s WHERE id = %s", [current["id"]])

    def page(self, tx: Tx, query: Json) -> Json:
        return find_page(tx, self.visible, query)

    def get(self, tx: Tx, id: int, lock: bool = False) -> Row:
        rows = find(tx, self.visible, {"id": id})
        if rows and lock:
            tx.execute(f"SELECT FROM {self.noun}s WHERE id = %s FOR NO KEY UPDATE", [id])
            rows = find(tx, self.visible, {"id": id})
        if not rows:
            raise not_found(self.noun)
        return rows[0]

    def save(self, tx: Tx, document: Json, current: Row | None = None, force: bool = False) -> Row:
        if current:
            document = self.keep_secrets(document, current)
        try:
            id = self.store(tx, self.schema().load(document), current, force)
        except errors.UniqueViolation:
            message = f"Another {self.noun} has this name."
            raise Problem(409, message, {"name": [message]}) from None
        if current:
            tx.execute(f"UPDATE {self.noun}s SET version = version + 1 WHERE id = %s", [id])
        saved = self.get(tx, id)
        self._audit(tx, "edit" if current else "create", current, saved, force)
        return saved

    def delete(self, tx: Tx, current: Row, force: bool) -> None:
        try:
            with tx.transaction():
                self.remove(tx, current, force)
        except (errors.ForeignKeyViolation, errors.CheckViolation):
            raise self.uses.refuse_deletion(tx, self.noun, current) from None
        self._audit(tx, "delete", current, None, force)

    def changes(self, before: Row | None, after: Row | None) -> Json:
        """As the audit trail and `apply` tell them."""
        old, new = (self.document(row) if row else {} for row in (before, after))
        secrets = {field for row in (before, after) if row for field in self.secrets(row)}
        return trail.changes_between(old, new, secrets)

    def _audit(self, tx: Tx, action: str, before: Row | None, after: Row | None, force: bool) -> None:
        if (row := after or before) and (changes := self.changes(before, after)):
            trail.record(tx, action, self.noun, row, changes, **({"force": True} if force else {}))


def write_row(tx: Tx, table: str, values: Json, current: Row | None) -> int:
    columns, slots = ", ".join(values), ", ".join(f"%({column})s" for column in values)
    if current:
        tx.execute(
            f"UPDATE {table} SET ({columns}) = ROW({slots}) WHERE id = %(id)s", values | {"id": current["id"]}
        )
        return int(current["id"])
    return int(
        tx.execute(f"INSERT INTO {table} ({columns}) VALUES ({slots}) RETURNING id", values).fetchall()[0][
            "id"
        ]
    )


def merge(stored: Any, changes: Any, key: str = "") -> Any:
    if not (isinstance(stored, dict) and isinstance(changes, dict)):
        return changes
    # The keys of an import's `columns` are a file's headers, one of which may be "type".
    if key != "columns" and changes.get("type", stored.get("type")) != stored.get("type"):
        # A connection is such an object too, and keeps what all its types have.
        return {key: stored[key] for key in ("name", "users") if key in stored} | changes
    return stored | {key: merge(stored.get(key), value, key) for key, value in changes.items()}


def reset_nulls(schema: Schema, document: Any) -> Any:
    """Leave out each optional field that is null, so that it gets its default.

    Null stays where it is a value of its own: in a target's `give_up_after` it overrides the job's.
    """
    if not isinstance(document, dict):
        return document
    if isinstance(schema, Tagged):
        schema = schema.variants.get(str(document.get("type")), schema)
    reset = dict(document)
    for name, field in schema.fields.items():
        key = field.data_key or name
        if key not in document:
            continue
        if document[key] is None and not (field.required or field.allow_none):
            del reset[key]
        else:
            reset[key] = _reset_nulls_within(field, document[key])
    return reset


def _reset_nulls_within(field: fields.Field[Any], value: Any) -> Any:
    if isinstance(field, fields.Nested):
        return reset_nulls(field.schema, value)
    if isinstance(field, fields.List) and isinstance(value, list):
        return [_reset_nulls_within(field.inner, item) for item in value]
    return value


def add_routes(blueprint: Blueprint, kind: Definitions) -> None:
    all_of_them, one_of_them = f"/{kind.noun}s", f"/{kind.noun}s/<id:id>"

    def answer(row: Row) -> tuple[Json, dict[str, str]]:
        return kind.reply(row), {"ETag": f'"{row["version"]}"'}

    @contextmanager
    def changing(id: int) -> Iterator[tuple[Tx, Row]]:
        with transaction() as tx:
            current = kind.get(tx, id, lock=True)
            if request.if_match and not request.if_match.contains_weak(str(current["version"])):
                raise Problem(412, f"The {kind.noun} has changed since it was read.")
            yield tx, current

    @blueprint.route(all_of_them, methods=["POST"])
    @allow(*kind.writers)
    @blueprint.doc(
        summary=f"Create one {kind.noun}",
        requestBody={"required": True, "content": {"application/json": {"schema": kind.schema}}},
    )
    @blueprint.response(201, kind.schema)
    def create() -> tuple[Json, dict[str, str]]:
        document = json_body()
        with transaction() as tx:
            return answer(kind.save(tx, document))

    @blueprint.route(all_of_them)
    @allow(*kind.readers)
    @blueprint.doc(summary=f"List {kind.noun}s")
    @blueprint.arguments(kind.filters, location="query")
    @blueprint.response(200, page_of(kind.schema))
    def index(query: Json) -> Json:
        with transaction() as tx:
            page = kind.page(tx, query)
        return page | {"items": [kind.reply(row) for row in page["items"]]}

    @blueprint.route(one_of_them)
    @allow(*kind.readers)
    @blueprint.doc(summary=f"Read one {kind.noun}")
    @blueprint.response(200, kind.schema)
    def read(id: int) -> tuple[Json, dict[str, str]]:
        with transaction() as tx:
            return answer(kind.get(tx, id))

    @blueprint.route(f"{one_of_them}/uses")
    @blueprint.doc(summary=f"List what keeps one {kind.noun} from being deleted")
    @blueprint.response(200, UsesSchema)
    def list_uses(id: int) -> Json:
        with transaction() as tx:
            return kind.uses.find(tx, kind.get(tx, id)["id"])

    @blueprint.route(one_of_them, methods=["PATCH"])
    @allow(*kind.writers)
    @blueprint.doc(summary=f"Edit one {kind.noun}", parameters=[_IF_MATCH], requestBody=_CHANGES)
    @blueprint.arguments(ForceQuery, location="query")
    @blueprint.response(200, kind.schema)
    def edit(query: Json, id: int) -> tuple[Json, dict[str, str]]:
        changes = json_body()
        with changing(id) as (tx, current):
            document = reset_nulls(kind.schema(), merge(kind.document(current), changes))
            return answer(kind.save(tx, document, current, query["force"]))

    @blueprint.route(one_of_them, methods=["DELETE"])
    @allow(*kind.writers)
    @blueprint.doc(summary=f"Delete one {kind.noun}", parameters=[_IF_MATCH])
    @blueprint.arguments(ForceQuery, location="query")
    @blueprint.response(204)
    def delete(query: Json, id: int) -> None:
        with changing(id) as (tx, current):
            kind.delete(tx, current, query["force"])
