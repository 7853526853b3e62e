"""An import run's rejected rows, in the order of their files and lines."""

from flask import Response

from gateway.api.reports import Report
from gateway.audit import downloads
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json

_FIELDS = ("file", "line", "reason", "text")
_SELECT = """
    SELECT x.*, f.id AS file_id, f.name AS file
    FROM loads l JOIN rejects x ON x.load_id = l.id JOIN files f ON f.id = l.file_id
    WHERE l.run_id = %s AND x.id > %s ORDER BY x.id LIMIT %s"""


def page(tx: Tx, run: Row, query: Json) -> Json:
    found = _read_page(tx, query | {"run_id": run["id"]})
    if found["items"]:
        downloads.record_look_at_rejects(tx, run)
    return found


def as_csv(tx: Tx, run: Row) -> Response:
    downloads.record(tx, "run", run, job_id=run["job_id"], rejects="csv")
    report = Report(f"rejects-{run['id']}", _FIELDS, _read_page, page_size=500, cuts_long_cells=False)
    return report.stream(tx, {"run_id": run["id"]})


def _read_page(tx: Tx, query: Json) -> Json:
    limit = query["limit"]
    rows = tx.execute(_SELECT, [query["run_id"], query.get("cursor", 0), limit + 1]).fetchall()
    return {"items": rows[:limit], "next": str(rows[limit - 1]["id"]) if len(rows) > limit else None}
