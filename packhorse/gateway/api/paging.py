"""Lists: newest first, by cursor."""

from functools import cache

from marshmallow import Schema, fields

from packhorse.gateway.api.access import caller
from packhorse.gateway.api.fields import Id, Whole
from packhorse.shared.db.pool import Row, Tx
from packhorse.shared.model import Json


class PageQuery(Schema):
    limit = Whole(1, 1000, load_default=100)
    cursor = Id(metadata={"description": "The `next` of the page before."})


@cache
def page_of(item: type[Schema]) -> type[Schema]:
    members = {"items": fields.List(fields.Nested(item)), "next": fields.String(allow_none=True)}
    return Schema.from_dict(members, name=item.__name__.removesuffix("Schema") + "Page")  # type: ignore[arg-type]


def find(tx: Tx, visible: str, filters: Json, limit: int = 1, cursor: int | None = None) -> list[Row]:
    """The rows of the query `visible` that have the filters' values. Only schemas may name the filters."""
    conditions = [f'"{column}" = %({column})s' for column in filters] + (
        ["id < %(cursor)s"] if cursor else []
    )
    where = " AND ".join(conditions) or "true"
    select = f"SELECT * FROM ({visible}) visible WHERE {where} ORDER BY id DESC LIMIT {limit}"
    # Not prepared: a plan for any caller can't use the indexes that an admin's or a member's can.
    return tx.execute(select, filters | caller().sees | {"cursor": cursor}, prepare=False).fetchall()


def find_page(tx: Tx, visible: str, query: Json) -> Json:
    filters = {name: value for name, value in query.items() if name not in ("limit", "cursor")}
    rows = find(tx, visible, filters, query["limit"] + 1, query.get("cursor"))
    items = rows[: query["limit"]]
    return {"items": items, "next": str(items[-1]["id"]) if len(rows) > len(items) else None}
