"""The handler of imports: loads each waiting file on its own, in order of arrival."""

from packhorse.import_worker import queries
from packhorse.import_worker.loading import load
from packhorse.shared import userdb
from packhorse.shared.db import claims
from packhorse.shared.errors import Code, FileFailure, report_failures
from packhorse.shared.model import Import, parse
from packhorse.shared.runner import Attempt
from packhorse.shared.store import Store


def import_files(attempt: Attempt, store: Store) -> None:
    definition = parse(Import, attempt.step["spec"])
    with userdb.connect_postgres(attempt.connection.url) as destination:
        while True:
            with attempt.reading() as tx:
                waiting = queries.next_load(tx, attempt.step["id"])
            if waiting is None:
                break
            result, failure = None, None
            try:
                with store.open(waiting["store_key"]) as file:
                    result = load(destination, definition, file, waiting["receipt"], attempt.tick)
            except FileFailure as error:
                if error.code.retry:
                    raise
                failure = FileFailure(error.code, f"{waiting['name']}: {error.message}")
            with attempt.transaction() as tx:
                queries.finish_load(tx, waiting["id"], attempt.run_id, result, failure)
                if result:
                    claims.count_files(tx, attempt.run_id, 1, waiting["size"])
    with attempt.reading() as tx:
        attempt.result = queries.totals(tx, attempt.run_id)
        failed = queries.failed_loads(tx, attempt.run_id)
    failures = [
        (row["name"], FileFailure(Code(row["error"]["code"]), row["error"]["message"])) for row in failed
    ]
    report_failures(failures, attempt.result)
