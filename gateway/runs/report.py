"""The runs, a row for each."""

from gateway.api.reports import Report
from gateway.runs import queries
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json

_TIMES = ("due_at", "started_at", "finished_at")
_COLUMNS = (
    *("id", "job", "kind", "target", "trigger", "parent_id", "status"),
    *(f"{time}_utc" for time in _TIMES),
    *("files", "bytes", "error_code", "error"),
)


def _read_page(tx: Tx, query: Json) -> Json:
    page = queries.find_runs(tx, query)
    return page | {"items": [_row(run) for run in page["items"]]}


def _row(run: Row) -> Row:
    error = run["error"] or {}
    renamed = {"bytes": run["bytes_so_far"], "error_code": error.get("code"), "error": error.get("message")}
    return run | renamed | {f"{time}_utc": run[time] for time in _TIMES}


REPORT = Report("runs", _COLUMNS, _read_page)
