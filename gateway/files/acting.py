"""How each action on a file begins and ends, and the two actions that are also done in bulk."""

from gateway.api.problems import Problem, invalid
from gateway.audit import trail
from gateway.files import actions, changes, holds, queries
from gateway.files.actions import JobStep
from gateway.jobs.queries import Jobs
from shared.db.pool import Row, Tx
from shared.definitions import kinds
from shared.definitions.parsing import Json
from shared.runs import ledger, queueing, successes
from shared.runs.records import Trigger

_NO_SUCH_STEP = {"import": "The job has no import.", "unpack": "The job's source unpacks nothing."}


def locked_file(tx: Tx, file_id: int) -> Row:
    """The file as it is once its job's row is locked."""
    Jobs().get(tx, queries.get_file(tx, file_id)["job_id"], lock=True)
    return queries.get_file(tx, file_id)


def step_of(file: Row, kind: str, target: str | None) -> JobStep:
    steps: list[JobStep] = file["job_steps"]
    step = next((each for each in steps if (each.kind, each.target) == (kind, target)), None)
    if step is None and target:
        raise invalid("target", "The job has no target of this name.")
    if step is None:
        raise Problem(409, _NO_SUCH_STEP.get(kind, f"The job has no step {kind}."))
    return step


def resend(tx: Tx, file: Row, step: JobStep, choice: Json) -> None:
    changes.send_again(tx, file["id"], step, choice.get("if_exists"), choice.get("new_seq", False))
    run_if_on_arrival(tx, step)


def skip(tx: Tx, file: Row, step: JobStep) -> None:
    if step.kind == kinds.IMPORT.name:
        changes.skip_loads(tx, [file["id"], *ledger.snapshot_of(tx, file["id"])])
    elif step.kind != kinds.DELIVERY.name:
        changes.skip_step(tx, file["id"], step.id)
        holds.wake_those_behind(tx, step.job_id)
    else:
        delivery = actions.latest(file, step)
        assert delivery
        if not changes.skip_delivery(tx, file["id"], step.id):
            run_if_on_arrival(tx, step)
        changes.release_those_behind(tx, delivery, step)


def run_if_on_arrival(tx: Tx, step: JobStep) -> None:
    """A scheduled target is left alone, or its whole backlog would go early."""
    if step.runs_on_arrival:
        queueing.trigger(tx, step.id, Trigger.MANUAL)


def audited(tx: Tx, action: str, file: Row, target: str | None = None, **details: object) -> Json:
    """Record the action, and return the file as it now is."""
    details.pop("seen", None)
    trail.record(tx, action, "file", file, None, job_id=file["job_id"], target=target, **details)
    successes.look_again(tx, file["job_id"])
    return queries.get_file(tx, file["id"])
