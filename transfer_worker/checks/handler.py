"""The handler of a job's checks. A file goes on only in the transaction that records its last check."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from shared.definitions.checks import Check, Checks, Outcome, key_of
from shared.errors import Code, Failure, FileFailure
from shared.pickup.pickup import BATCH_FILES
from shared.process import crash_points
from shared.runs import ledger
from shared.runs.attempt import Attempt
from shared.runs.file_steps import STEP_CHANGED, report_failed_files
from shared.runs.ledger import FileStatus
from transfer_worker.checks import queries
from transfer_worker.checks.judge import Judge
from transfer_worker.checks.queries import Progress
from transfer_worker.resources import WorkerResources

# Quick checks are recorded many files at a time, and slow ones soon enough that a crash wastes little.
_RECORD_EVERY_SECONDS = 0.5


def check_files(attempt: Attempt, resources: WorkerResources) -> None:
    checks = {key_of(check): check for check in attempt.step.definition_as(Checks).checks}
    has_progressed = False
    for batch in _batches(attempt):
        judge = Judge(attempt, resources, [each.file for each in batch])
        while batch:
            if has_progressed:
                attempt.yield_slot()
            done = _check_for_a_while(attempt, judge, checks, batch)
            has_progressed |= any(each.status is not FileStatus.WAITING for each in batch[:done])
            del batch[:done]
    with attempt.unfenced_transaction() as tx:
        held = queries.count_held(tx, attempt.run_id)
    attempt.result = {"held": held} if held else {}
    report_failed_files(attempt, attempt.result)


def _batches(attempt: Attempt) -> Iterator[list[Progress]]:
    last_id = 0
    while True:
        with attempt.unfenced_transaction() as tx:
            batch = queries.next_files(tx, attempt.step.id, last_id, BATCH_FILES)
        if not batch:
            return
        last_id = batch[-1].file.id
        yield batch


def _check_for_a_while(
    attempt: Attempt, judge: Judge, checks: Mapping[str, Check], batch: Sequence[Progress]
) -> int:
    """Check the first few files, record that, and return how many they were."""
    deadline, done = time.monotonic() + _RECORD_EVERY_SECONDS, 0
    try:
        while done < len(batch) and (not done or time.monotonic() < deadline):
            done += 1
            _check(attempt, judge, checks, batch[done - 1])
    except Failure:
        _record(attempt, batch[:done])
        raise
    _record(attempt, batch[:done])
    return done


def _check(attempt: Attempt, judge: Judge, checks: Mapping[str, Check], progress: Progress) -> None:
    for key, check in checks.items():
        if key in progress.cleared:
            continue
        try:
            hold = judge.apply(check, progress.file)
        except FileFailure as failure:
            progress.failure = failure
            progress.status = FileStatus.WAITING if failure.code.retry else FileStatus.FAILED
            return
        at = attempt.now().isoformat()
        if hold:
            progress.outcomes.append(
                Outcome(check=key, type=check.type, status="held", at=at, **asdict(hold))
            )
            progress.status, progress.hold = FileStatus.HELD, hold
            return
        progress.outcomes.append(Outcome(check=key, type=check.type, status="passed", at=at))
    progress.status = FileStatus.PASSED


def _record(attempt: Attempt, batch: Sequence[Progress]) -> None:
    crash_points.reach("after_check")
    with attempt.transaction() as tx:
        if not queries.has_spec(tx, attempt.step.id, attempt.step.spec):  # A check may have been added.
            raise Failure(Code.INTERRUPTED, STEP_CHANGED)
        recorded = queries.record(tx, attempt.run_id, attempt.step.id, batch)
        if passed := [each.file for each in recorded if each.status is FileStatus.PASSED]:
            ledger.pass_on(tx, attempt.step, attempt.run_id, passed)
        if any(each.hold for each in recorded):
            queries.note_holds(tx, attempt.run_id)
    crash_points.reach("after_check_record")
