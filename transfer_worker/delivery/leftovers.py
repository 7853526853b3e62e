"""The last run of a removed target, which takes its temporary files away from one connection."""

from collections.abc import Iterator
from datetime import timedelta

from shared.definitions.connections.base import FileConnection
from shared.definitions.parsing import parse
from shared.definitions.steps import Target
from shared.errors import Code, Failure, FileFailure, report_failures
from shared.pickup.pickup import BATCH_FILES
from shared.runs.attempt import Attempt
from shared.runs.requests import LeftoverRemoval
from transfer_worker.delivery import queries
from transfer_worker.delivery.batch_sender import BatchSender
from transfer_worker.delivery.model import Delivery
from transfer_worker.delivery.postgres_recorder import PostgresRecorder
from transfer_worker.resources import WorkerResources

_RECHECK = timedelta(milliseconds=200)


def remove_leftovers(attempt: Attempt, resources: WorkerResources) -> None:
    step_id = attempt.run.params_as(LeftoverRemoval).step_id
    # The target's own attempt has been asked to stop, and may still be writing.
    while _is_running(attempt, step_id):
        attempt.sleep(_RECHECK)
    with attempt.unfenced_transaction() as tx:
        target = parse(Target, queries.step_spec(tx, step_id))
    failures: list[tuple[str, Failure]] = []
    connection = attempt.connection.expect(FileConnection)
    for batch in _batches(attempt, step_id, connection.id):
        with resources.connect(connection, attempt.raise_if_stopped) as endpoint:
            BatchSender(PostgresRecorder(attempt), target, connection, endpoint, resources.store).send(batch)
        failures += [
            (delivery.relative_path, delivery.failure or _not_removed(delivery))
            for delivery in batch
            if delivery.phase
        ]
    with attempt.unfenced_transaction() as tx:
        attempt.result = queries.tally(tx, attempt.run_id)
    report_failures(failures, attempt.result)


def _is_running(attempt: Attempt, step_id: int) -> bool:
    with attempt.unfenced_transaction() as tx:
        return queries.is_running(tx, step_id)


def _batches(attempt: Attempt, step_id: int, connection_id: int) -> Iterator[list[Delivery]]:
    last = None
    while True:
        with attempt.unfenced_transaction() as tx:
            deliveries = queries.next_deliveries(tx, step_id, last, BATCH_FILES)
        if not deliveries:
            return
        if batch := [delivery for delivery in deliveries if delivery.connection_id == connection_id]:
            yield batch
        last = deliveries[-1]


def _not_removed(delivery: Delivery) -> FileFailure:
    return FileFailure(Code.CLEANUP_FAILED, f"The temporary file {delivery.temp_path} could not be removed.")
