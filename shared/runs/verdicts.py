"""What becomes of a run whose attempt has ended."""

import random
from dataclasses import dataclass, replace
from datetime import datetime

from shared.db.pool import Tx
from shared.definitions import kinds
from shared.definitions.parsing import Json
from shared.errors import Code, Failure
from shared.pickup import settling_files
from shared.runs import logins
from shared.runs.fencing import Held
from shared.runs.records import Run, Status, Step, Trigger
from shared.scheduling import retry

# Someone is waiting for the answer.
_TRIED_ONCE = (kinds.CHECK, kinds.IMPORT_PREVIEW)


@dataclass(frozen=True)
class Verdict:
    status: Status
    """A pickup that waits for files to settle is `retrying` with no error."""
    spent: int
    again_at: datetime | None = None
    backoff_until: datetime | None = None
    settle_cutoff: datetime | None = None


def decide(tx: Tx, held: Held, step: Step | None, failure: Failure | None, result: Json) -> Verdict:
    run, verdict = held.run, _by_policy(tx, held, step, failure)
    has_looked_at_every_file = "failed" in result if failure else "settling" in result
    if step and run.kind is kinds.PICKUP and has_looked_at_every_file:
        return _by_files(tx, step, run, verdict)
    return replace(verdict, settle_cutoff=run.settle_cutoff)


def _by_policy(tx: Tx, held: Held, step: Step | None, failure: Failure | None) -> Verdict:
    job, run, began = held.job, held.run, held.attempt_began
    spent, now, backoff_until = run.attempts_spent, run.now, run.backoff_until
    if failure is None:
        return Verdict(Status.SUCCEEDED, spent + 1)
    if run.cancel_requested:
        return Verdict(Status.CANCELLED, spent + 1)
    if failure.code is Code.INTERRUPTED or (step and logins.was_mended_since(tx, run.connection_id, began)):
        return Verdict(Status.RETRYING, spent, now, backoff_until)
    if not failure.code.retry or run.kind in _TRIED_ONCE or run.trigger is Trigger.RESUME:
        return Verdict(Status.FAILED, spent + 1)
    if not (backoff_until and began < backoff_until):
        spent += 1
        policy = job.retry_policy(step) if job and step else retry.NOTICE_RETRY
        counted_from = run.started_at + run.paused_for
        backoff_until = retry.next_attempt(policy, spent, counted_from, now, random.random())
    if backoff_until is None:
        return Verdict(Status.FAILED, spent)
    return Verdict(Status.RETRYING, spent, now if run.follow_up else backoff_until, backoff_until)


def _by_files(tx: Tx, step: Step, run: Run, verdict: Verdict) -> Verdict:
    """The source itself works, so come back early if another file settles or the schedule falls due."""
    if run.cancel_requested:
        return Verdict(Status.CANCELLED, verdict.spent)
    cutoff = run.now if verdict.status is Status.RETRYING else run.settle_cutoff or run.now
    if verdict.status is not Status.RETRYING and not settling_files.next_look(tx, step.id, seen_by=cutoff):
        return verdict
    moments = verdict.again_at, settling_files.next_look(tx, step.id), step.next_run_at
    spent = run.attempts_spent if verdict.status is Status.SUCCEEDED else verdict.spent
    return Verdict(Status.RETRYING, spent, min(filter(None, moments)), verdict.backoff_until, cutoff)
