"""The handler of an import's preview: reads a file as the import would, and loads nothing."""

import gc
from functools import partial
from itertools import islice
from zoneinfo import ZoneInfo

from import_worker import queries
from import_worker.destinations import open_destination
from import_worker.readers import Reject
from import_worker.reading import open_file
from import_worker.rows import Converter
from shared.definitions.parsing import Json
from shared.errors import MOST_LISTED, Code, Failure, printable
from shared.runs.attempt import Attempt
from shared.runs.requests import ImportPreview
from shared.store import Store

_ROWS_SHOWN = 10


def preview(attempt: Attempt, store: Store) -> None:
    gc.collect()  # The rows of the last preview, which hang in cycles.
    request = attempt.run.params_as(ImportPreview)
    with attempt.unfenced_transaction() as tx:
        subject = queries.preview_subject(tx, request)
    if subject is None:
        raise Failure(Code.NOT_FOUND, "The import or the file's copy has been removed.")
    definition = subject.definition
    result: Json = {
        "import_id": request.import_id,
        "import": subject.import_name,
        "file_id": request.file_id,
        "file": subject.name,
    }
    attempt.result = result
    with open_destination(attempt.connection) as destination:
        found = destination.find_table(definition.table)
    open, zone = partial(store.open, subject.store_key), ZoneInfo(subject.timezone)
    with open_file(open, subject.name, found, definition, zone, attempt.raise_if_stopped) as file:
        sheet, mapping, converter = file.sheet, file.mapping, file.converter
        result |= {
            "format": sheet.format,
            "table_exists": bool(found.columns),
            "columns": [
                {"header": printable(sheet.header[at]), "column": c.name, "type": c.type}
                for at, c in mapping.columns.items()
            ],
        }
        _read_through(converter, [column.name for column in mapping.columns.values()], result)
        result["too_many_rejects"] = result["rows_rejected"] > definition.max_rejects
        result |= file.left_out()
        result["conventions"] = {
            printable(header): choice for header, choice in converter.conventions().items()
        }


def _read_through(converter: Converter, names: list[str], result: Json) -> None:
    result |= {"rows": [], "rejects": [], "rows_read": 0, "rows_rejected": 0}
    for chunk in converter.chunks():
        rejects = sorted(chunk.batch.rejects)
        shown = islice(zip(*chunk.values, strict=True), _ROWS_SHOWN - len(result["rows"]))
        result["rows"] += [dict(zip(names, map(_value, row), strict=True)) for row in shown]
        result["rejects"] += map(Reject.as_json, rejects[: MOST_LISTED - len(result["rejects"])])
        result["rows_read"] += len(chunk.batch.rows) + len(rejects)
        result["rows_rejected"] += len(rejects)


def _value(text: str) -> str | None:
    return text[:1000] or None
