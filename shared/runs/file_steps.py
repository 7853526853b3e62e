"""What all per-file steps share: going through the waiting files, and recording how each one ended."""

from collections.abc import Callable, Iterator, Sequence

from shared.db.pool import Tx
from shared.definitions.parsing import Json
from shared.endpoints.paths import from_bytes
from shared.errors import Code, Failure, FileFailure, report_failures
from shared.process import crash_points
from shared.runs import ledger
from shared.runs.attempt import Attempt
from shared.runs.ledger import FileStatus, NewFile, WaitingFile

STEP_CHANGED = "The step was changed during the attempt."

_NEXT = """
    SELECT f.id, f.arrived_at, f.path, f.size, f.sha256, f.store_key, w.run_id IS NOT NULL AS was_tried,
           s.spec = %(spec)s AS is_step_unchanged
    FROM file_steps w JOIN files f ON f.id = w.file_id JOIN steps s ON s.id = w.step_id
    WHERE w.step_id = %(step)s AND w.status = 'waiting' AND w.file_id > %(after)s
    ORDER BY w.file_id LIMIT 1"""
_RECORD = """
    UPDATE file_steps SET status = %(status)s, files = %(files)s, error = %(error)s, run_id = %(run)s,
           error_at = now(),
           finished_at = CASE WHEN %(status)s <> 'waiting' THEN now() END
    WHERE file_id = %(file)s AND step_id = %(step)s AND status = 'waiting'"""
_FAILURES = """
    SELECT f.path, w.error->>'code' AS code, w.error->>'message' AS message
    FROM file_steps w JOIN files f ON f.id = w.file_id
    WHERE w.run_id = %s AND w.error IS NOT NULL ORDER BY f.id"""
_ORDERED_TARGETS = "SELECT FROM steps WHERE job_id = %s AND removed_at IS NULL AND spec->'ordered' = 'true'"
_LOAD_AGAIN = """
    INSERT INTO loads (file_id, step_id) SELECT file_id, s.id FROM unnest(%s::bigint[]) file_id, steps s
    WHERE s.job_id = %s AND s.kind = 'import' AND s.removed_at IS NULL ON CONFLICT DO NOTHING"""


def process_files(
    attempt: Attempt,
    work: Callable[[WaitingFile], Sequence[NewFile] | None],
    has_a_place: Callable[[WaitingFile], bool] = lambda _: True,
) -> None:
    """Call `work` for each file that waits for the attempt's step, oldest first.

    If it returns, the file has passed. For a kind that yields files it returns those, once they are durable.
    If it raises `FileFailure`, that file goes no further: for now if the code may be retried, else for good.
    After a crash it may get the same file again, but only one outcome is ever recorded.

    Before an ordered target, a file that must wait holds back the rest, if it `has_a_place` in that order.
    """
    for file in _backlog(attempt):
        try:
            contents = work(file)
        except FileFailure as failure:
            status = FileStatus.WAITING if failure.code.retry else FileStatus.FAILED
            with attempt.transaction() as tx:
                _record(tx, attempt, file, status, failure=failure)
                keeps_order = tx.execute(_ORDERED_TARGETS, [attempt.job.id]).rowcount
            if keeps_order and status is FileStatus.WAITING and has_a_place(file):
                break
            continue
        crash_points.reach("before_release")
        with attempt.transaction() as tx:
            if attempt.step.kind.yields_files:
                _release_contents(tx, attempt, file, contents or [])
            elif _record(tx, attempt, file, FileStatus.PASSED):
                ledger.pass_on(tx, attempt.step, attempt.run_id, [file])
        crash_points.reach("after_release")
    attempt.result = {}
    report_failed_files(attempt, attempt.result)


def report_failed_files(attempt: Attempt, result: Json) -> None:
    """Fail the attempt if any of its run's files has an error at this step."""
    with attempt.unfenced_transaction() as tx:
        failures = [
            (from_bytes(row["path"]), Failure(Code(row["code"]), row["message"]))
            for row in tx.execute(_FAILURES, [attempt.run_id])
        ]
    report_failures(failures, result)


def _backlog(attempt: Attempt) -> Iterator[WaitingFile]:
    last_id, has_progressed = 0, False
    while True:
        values = {"step": attempt.step.id, "spec": attempt.step.spec, "after": last_id}
        with attempt.unfenced_transaction() as tx:
            row = tx.execute(_NEXT, values).fetchone()
        if row is None:
            return
        if not row.pop("is_step_unchanged"):  # Or a long backlog would go on by the old rules.
            raise Failure(Code.INTERRUPTED, STEP_CHANGED)
        if has_progressed:
            attempt.yield_slot()
        file = WaitingFile(path=from_bytes(row.pop("path")), **row)
        yield file
        last_id, has_progressed = file.id, has_progressed or not file.was_tried


def _release_contents(tx: Tx, attempt: Attempt, file: WaitingFile, contents: Sequence[NewFile]) -> None:
    if not _record(tx, attempt, file, FileStatus.UNPACKED, files=len(contents)):
        return
    ledger.record_files(tx, attempt.job, attempt.run_id, contents, parent=file, after=attempt.step)
    # The rest of the snapshot failed to load without these files. Alone, they would replace the whole table.
    if file.was_tried:
        tx.execute(_LOAD_AGAIN, [ledger.snapshot_of(tx, file.id), attempt.job.id])


def _record(
    tx: Tx,
    attempt: Attempt,
    file: WaitingFile,
    status: FileStatus,
    files: int | None = None,
    failure: Failure | None = None,
) -> bool:
    """Return False if the file has been given up meanwhile."""
    outcome = {"status": status, "files": files, "error": failure and failure.as_json()}
    ids = {"run": attempt.run_id, "step": attempt.step.id, "file": file.id}
    return bool(tx.execute(_RECORD, outcome | ids).rowcount)
