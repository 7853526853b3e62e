"""The handler of deliveries: cuts the backlog into batches that are safe to send together."""

import logging
import posixpath
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress

from shared.definitions.connections.base import FileConnection
from shared.definitions.connections.mailbox import MailboxConnection
from shared.definitions.steps import Target
from shared.endpoints.endpoint import Remove, Write
from shared.errors import Code, Failure, FileFailure, report_failures
from shared.pickup.pickup import BATCH_BYTES, BATCH_FILES
from shared.runs.attempt import Attempt
from shared.runs.fencing import LeaseLost
from shared.runs.records import StoredConnection
from transfer_worker.delivery import mailbox, queries
from transfer_worker.delivery.backlog import Backlog
from transfer_worker.delivery.batch_sender import CONNECTION_DELETED, BatchSender
from transfer_worker.delivery.model import Delivery
from transfer_worker.delivery.namer import Namer
from transfer_worker.delivery.packer import Packer
from transfer_worker.delivery.postgres_recorder import PostgresRecorder
from transfer_worker.packing_config import PackingConfig
from transfer_worker.resources import WorkerResources

log = logging.getLogger(__name__)

_TIDY_SECONDS = 10


def send_backlog(attempt: Attempt, resources: WorkerResources) -> None:
    sender = _BacklogSender(attempt, resources)
    try:
        sender.run()
    except (LeaseLost, Failure) as reason:
        sender.tidy_up(reason)
        raise
    with attempt.unfenced_transaction() as tx:
        attempt.result = queries.tally(tx, attempt.run_id)
    if unchecked := sender.backlog.waits_behind:
        attempt.result["waits_behind"] = {"file_id": unchecked.id, "name": unchecked.name}
    report_failures(sender.failures, attempt.result)


class _BacklogSender:
    def __init__(self, attempt: Attempt, resources: WorkerResources) -> None:
        self._attempt, self._resources = attempt, resources
        self._connections = ExitStack()
        self._target = attempt.step.definition_as(Target)
        self._config = PackingConfig(attempt, self._target.pack)
        self._packer = Packer(attempt, resources.store, self._config)
        self._namer, self.backlog = Namer(attempt, self._target), Backlog(attempt, self._target)
        self._senders: dict[int, BatchSender] = {}
        self._blocked_names: set[str] = set()
        self._given_up: set[int] = set()
        self.failures: list[tuple[str, Failure]] = []

    def run(self) -> None:
        has_progressed = False
        with self._connections, closing(self._packer):
            for connection_id, batch in self._batches():
                if has_progressed:
                    self._attempt.yield_slot()
                self._config.require_current()
                self._send(connection_id, batch)
                has_progressed |= any(delivery.status != "waiting" for delivery in batch)
                for delivery in batch:
                    if delivery.failure:
                        self.failures.append((delivery.relative_path, delivery.failure))
                        self._blocked_names.add(delivery.path)
                if self.failures and self._target.ordered:
                    return

    def _send(self, connection_id: int, batch: list[Delivery]) -> None:
        self._remove_parts_elsewhere(connection_id, batch)
        try:
            if self._is_mailbox(connection_id):
                mailbox.offer(self._attempt, self._resources.store, self._target, batch)
            else:
                self._sender(connection_id).send(batch)
        except Failure:
            self._packer.release(batch)
            raise
        self._packer.release(batch)

    def _is_mailbox(self, connection_id: int) -> bool:
        connection = self._attempt.connection
        return connection.id == connection_id and isinstance(connection, MailboxConnection)

    def _remove_parts_elsewhere(self, connection_id: int, batch: list[Delivery]) -> None:
        """The target has left these parts' connection, so trouble there must not hold the files back."""
        parts = [delivery for delivery in batch if delivery.phase == "writing" and delivery.connection_id]
        for former in {delivery.connection_id or 0 for delivery in parts} - {connection_id} - self._given_up:
            try:
                self._sender(former).remove_partials([d for d in parts if d.connection_id == former])
            except Failure as failure:
                self._attempt.raise_if_stopped()
                self._given_up.add(former)
                log.warning("Temporary files stay behind on a former connection: %s", failure.message)

    def tidy_up(self, reason: LeaseLost | Failure) -> None:
        """Remove what a stopped attempt had half written, since no later attempt may come or know of it."""
        code = reason.code if isinstance(reason, Failure) else None
        deadline = time.monotonic() + _TIDY_SECONDS

        def hurry() -> None:
            if time.monotonic() > deadline:
                raise Failure(Code.TIMEOUT, "Out of time.")

        def is_litter(sender: BatchSender, delivery: Delivery, write: Write) -> bool:
            if code is Code.CANCELLED:
                return write.opened or not delivery.is_direct
            if sender.stages_in_place and delivery.written:
                return False  # The next attempt resumes it under the same name.
            # The lease may be gone, and a final name may then hold another attempt's file.
            return not delivery.is_direct and (
                code is None or (code is Code.INTERRUPTED and not delivery.written)
            )

        for sender in self._senders.values():
            if litter := [
                Remove(write.path)
                for delivery, write in sender.recorder.uncommitted.items()
                if is_litter(sender, delivery, write)
            ]:
                with suppress(Failure), self._resources.connect(sender.connection, hurry) as endpoint:
                    endpoint.discard(litter)

    def _batches(self) -> Iterator[tuple[int, list[Delivery]]]:
        """In order of arrival; each for one connection, and with no name twice.

        A batch that is full is sent before the next file is named, whose number depends on how it ends.
        """
        batch: list[Delivery] = []
        paths: set[str] = set()
        size, batch_connection = 0, 0
        for delivery in self.backlog:
            self._prepare(delivery)
            connection_id = self._connection_of(delivery)
            if batch and (paths.intersection(delivery.paths) or connection_id != batch_connection):
                yield batch_connection, batch
                batch, paths, size = [], set(), 0
            # A newer file waits behind an older one that failed, or the older would overwrite it later.
            if delivery.failure or delivery.path not in self._blocked_names:
                batch.append(delivery)
                paths.update(delivery.paths)
                size, batch_connection = size + delivery.size, connection_id
            if len(batch) == self._batch_files() or size >= BATCH_BYTES:
                yield batch_connection, batch
                batch, paths, size = [], set(), 0
        if batch:
            yield batch_connection, batch

    def _batch_files(self) -> int:
        """Without temporary names a file appears as it is written, and any in flight may be repeated."""
        connection = self._attempt.connection
        direct = isinstance(connection, FileConnection) and not connection.temp_names
        return 1 if direct or self._target.is_numbered else BATCH_FILES

    def _prepare(self, delivery: Delivery) -> None:
        self._namer.unstage_if_outdated(delivery)
        if delivery.is_committed or delivery.status != "waiting" or delivery.withdraw:
            return
        try:
            path = self._namer.path(delivery)
            delivery.path = path + self._packer.suffix
            self._packer.pack(delivery, posixpath.basename(path))
        except FileFailure as failure:
            delivery.failure = failure

    def _connection_of(self, delivery: Delivery) -> int:
        """A file that has been staged is finished where it lies, even if the target has been changed."""
        current = self._attempt.step.connection_id
        assert current, "A target has a connection until it is removed."
        return (delivery.connection_id or current) if delivery.is_committed else current

    def _sender(self, connection_id: int) -> BatchSender:
        if connection_id not in self._senders:
            connection = self._attempt.connection
            if connection_id != connection.id:
                with self._attempt.unfenced_transaction() as tx:
                    row = queries.connection_row(tx, connection_id)
                if row is None:
                    raise Failure(Code.INTERRUPTED, CONNECTION_DELETED)
                connection = self._attempt.unseal(StoredConnection.from_row(row))
            endpoint = self._connections.enter_context(
                self._resources.connect(connection, self._attempt.raise_if_stopped)
            )
            self._senders[connection_id] = BatchSender(
                PostgresRecorder(self._attempt),
                self._target,
                connection.expect(FileConnection),
                endpoint,
                self._resources.store,
            )
        return self._senders[connection_id]
