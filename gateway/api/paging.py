"""Lists: newest first, by cursor."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from marshmallow import Schema, fields

from gateway.api.access import caller
from shared.db.pool import Row, Tx
from shared.definitions.fields import LARGEST_ID, Id, Whole
from shared.definitions.parsing import Json


class PageQuery(Schema):
    limit = Whole(1, 1000, load_default=100)
    cursor = Id(metadata={"description": "The `next` of the page before."})


@cache
def page_of(item: type[Schema]) -> type[Schema]:
    members = {"items": fields.List(fields.Nested(item)), "next": fields.String(allow_none=True)}
    return Schema.from_dict(members, name=item.__name__.removesuffix("Schema") + "Page")  # type: ignore[arg-type]


def find(
    tx: Tx,
    visible: str,
    filters: Json,
    limit: int = 1,
    cursor: int | None = None,
    among: Sequence[str] = (),
    **values: Any,
) -> list[Row]:
    """The rows of the query `visible` that have the filters' values. Only schemas may name the filters.

    `among` are queries for ids, which between them must give every row of the answer.
    `values` are for the placeholders in `visible`. A `floor` and a `ceiling` bound the ids in `among`.
    """
    conditions = [*matching(filters), *(["id < %(cursor)s"] if cursor else [])]
    if among:
        conditions.append(f"id = ANY({' || '.join(f'ARRAY({ids})' for ids in among)})")
        tx.execute("SET LOCAL jit = off")  # Compiling would take a hundred times as long as the query.
    where = " AND ".join(conditions) or "true"
    select = f"SELECT * FROM ({visible}) visible WHERE {where} ORDER BY id DESC LIMIT {limit}"
    ceiling = min(values.get("ceiling", LARGEST_ID), cursor - 1 if cursor else LARGEST_ID)
    bounds = {"floor": values.get("floor", 0), "ceiling": ceiling, "cursor": cursor, "rows": limit}
    values |= filters | caller().sees | bounds
    # Not prepared: a plan for any caller can't use the indexes that an admin's or a member's can.
    return tx.execute(select, values, prepare=False).fetchall()


def matching(columns: Iterable[str]) -> list[str]:
    return [f'"{column}" = %({column})s' for column in columns]


def in_any_case(text: str) -> str:
    """A pattern that spells out each letter's cases, since in the C locale Postgres knows only ASCII's."""

    def cases(letter: str) -> str:
        return "".join(sorted({case for case in (letter, letter.lower(), letter.upper()) if len(case) == 1}))

    return "".join(f"[{cases(each)}]" if each.isalpha() else re.escape(each) for each in text)


def filters_of(query: Json) -> Json:
    """Those that ask for one value of a column."""
    others = ("limit", "cursor", "format", "since", "until")
    return {name: value for name, value in query.items() if name not in others}


def find_page(tx: Tx, visible: str, query: Json, among: Sequence[str] = (), **values: Any) -> Json:
    rows = find(tx, visible, filters_of(query), query["limit"] + 1, query.get("cursor"), among, **values)
    items = rows[: query["limit"]]
    return {"items": items, "next": str(items[-1]["id"]) if len(rows) > len(items) else None}
