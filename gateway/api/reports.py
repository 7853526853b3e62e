"""A whole list as a CSV file, for a spreadsheet.

It is read a page at a time, each in a transaction of its own, so a slow client holds nothing in Postgres.
"""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from flask import Response, request, stream_with_context

from gateway.api.context import transaction
from gateway.api.paging import PageQuery
from gateway.api.periods import PeriodQuery
from gateway.api.problems import Problem
from gateway.audit import downloads
from shared.db.pool import Tx
from shared.definitions.fields import choice
from shared.definitions.parsing import Json
from shared.endpoints.paths import from_bytes
from shared.errors import printable
from shared.formulas import escape_formulas

CSV_REPLY = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}

_LONGEST_CELL = 32_000  # Excel spills what is longer than 32,767 characters into rows of its own.
_BROKE_OFF = "THIS FILE IS INCOMPLETE. It broke off here, so download it again."
_NEEDS_CHUNKS = (
    "A report needs HTTP/1.1, because with HTTP/1.0 one that broke off would look whole. "
    "Behind nginx, set `proxy_http_version 1.1`."
)

ReadPage = Callable[[Tx, Json], Json]
"""Gives the `items` and the `next` of a query that has a `limit`, and perhaps a `cursor`."""


class ReportQuery(PageQuery, PeriodQuery):
    format = choice(
        "json", "csv", load_default="json", metadata={"description": "CSV gives them all at once."}
    )


@dataclass(frozen=True)
class Report:
    name: str
    columns: Sequence[str]
    read_page: ReadPage
    page_size: int = 1000
    cuts_long_cells: bool = True

    def respond(self, query: Json) -> Response:
        if request.environ["SERVER_PROTOCOL"] == "HTTP/1.0":
            raise Problem(400, _NEEDS_CHUNKS)
        filters = {name: value for name, value in query.items() if name not in ("limit", "cursor", "format")}
        asked = {name: request.args[name] for name in filters}
        with transaction() as tx:
            downloads.record(tx, "report", {"name": self.name}, **({"filters": asked} if asked else {}))
            return self.stream(tx, filters)

    def stream(self, tx: Tx, filters: Json) -> Response:
        """The first page is read before the reply begins, so that a refusal can still have its status."""
        filters = filters | {"limit": self.page_size}
        first = self.read_page(tx, filters)
        headers = {"Content-Disposition": f"attachment; filename={self.name}.csv"}
        pieces = stream_with_context(self._pieces(filters, first))
        return Response(pieces, mimetype="text/csv", headers=headers)

    def _pieces(self, filters: Json, page: Json) -> Iterator[str]:
        yield "\ufeff" + ",".join(self.columns) + "\r\n"  # Without the mark, Excel would not read UTF-8.
        longest = _LONGEST_CELL if self.cuts_long_cells else None
        try:
            while True:
                yield _lines([_cell(row[name], longest) for name in self.columns] for row in page["items"])
                if not page["next"]:
                    return
                with transaction() as tx:
                    page = self.read_page(tx, filters | {"cursor": int(page["next"])})
        except Exception:
            yield _lines([[_BROKE_OFF]])
            raise  # The reply then lacks its last chunk, which every client takes for a failure.


def _lines(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


def _cell(value: object, longest: int | None) -> object:
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds").removesuffix("+00:00")  # As a spreadsheet knows a time.
    if isinstance(value, bytes):
        value = printable(from_bytes(value))
    elif isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False) if value else ""
    text = escape_formulas(str(value))
    return f"{text[:longest]} [cut short]" if longest and len(text) > longest else text
