"""Delivers to a mailbox. Nothing is copied: one transaction enters the files there and records that."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from shared.db.pool import Tx
from shared.definitions.steps import Target
from shared.definitions.templates import marker_for
from shared.endpoints.paths import numbered
from shared.errors import Code, FileFailure
from shared.mailboxes import entries, layout
from shared.mailboxes.entries import State
from shared.process import crash_points
from shared.runs import acknowledgements, ledger
from shared.runs.attempt import Attempt
from shared.runs.unconfirmed import EXPLANATIONS
from transfer_worker.delivery import queries
from transfer_worker.delivery.batch_sender import CONNECTION_DELETED
from transfer_worker.delivery.model import Delivery


def offer(attempt: Attempt, target: Target, batch: Sequence[Delivery]) -> None:
    # Copies, so that the batch says "delivered" only once that has been committed.
    outcomes = [replace(delivery) for delivery in batch]
    with attempt.transaction() as tx:
        mailbox, waiting = _Mailbox(tx, attempt, target), queries.still_waiting(tx, batch)
        for delivery in outcomes:
            if delivery.is_committed:
                _give_up_staged(delivery)
            elif delivery.id not in waiting:
                delivery.status = "skipped"
                delivery.reset()
            elif not delivery.failure:
                delivery.reset()
                mailbox.try_to_offer(delivery)
            if delivery.failure and target.ordered:
                break
        offered = [delivery for delivery in outcomes if delivery.status == "delivered"]
        queries.save(tx, attempt.run_id, outcomes)
        queries.mark_offered(tx, offered, target.collect_within)
        acknowledgements.await_answers(tx, attempt.step.id, [delivery.id for delivery in offered])
        ledger.count_files(tx, attempt.run_id, len(offered), sum(delivery.size for delivery in offered))
        crash_points.reach("before_record")
    crash_points.reach("after_record")
    for delivery, outcome in zip(batch, outcomes, strict=True):
        delivery.status, delivery.failure = outcome.status, outcome.failure
        if outcome.status == "delivered":
            delivery.packed_key = None


def _give_up_staged(delivery: Delivery) -> None:
    """For a file that was staged at the target's former connection, which has since been deleted."""
    if delivery.rename_unknown or delivery.phase == "placed":
        delivery.unconfirmed = "connection_changed"
        delivery.failure = FileFailure(Code.NOT_FOUND, EXPLANATIONS["connection_changed"])
    else:
        delivery.reset()
        delivery.failure = FileFailure(Code.INTERRUPTED, CONNECTION_DELETED)


class _Mailbox:
    """Locked until the transaction ends."""

    def __init__(self, tx: Tx, attempt: Attempt, target: Target) -> None:
        self._tx, self._id, self._step_id, self._target = tx, attempt.connection.id, attempt.step.id, target
        entries.lock(tx, self._id)
        self._job_folders = layout.read(tx, self._id).folders
        self._made_folders = {""}

    def try_to_offer(self, delivery: Delivery) -> None:
        try:
            self._offer(delivery)
        except FileFailure as failure:
            delivery.failure = failure

    def _offer(self, delivery: Delivery) -> None:
        path = self._free_path(delivery.path.lstrip("/"), delivery.if_exists or self._target.if_exists)
        if path is None:
            delivery.status = "skipped"
            return
        marker = self._target.ready_marker and marker_for(self._target.ready_marker, path)
        for each in filter(None, (path, marker)):
            entries.check_length(each)
        if (folder := entries.folder_of(path)) not in self._made_folders:
            entries.make_folders(self._tx, self._id, folder, self._step_id)
            self._made_folders.add(folder)
        if delivery.packed_key:
            ledger.keep_key(self._tx, delivery.packed_key)
        self._enter(path, delivery, size=delivery.size, store_key=delivery.store_key)
        if marker:
            self._enter_marker(marker, delivery)
        delivery.status, delivery.evidence, delivery.size_verified = "delivered", "confirmed", True
        delivery.path, delivery.connection_id = path, self._id

    def _free_path(self, path: str, if_exists: str) -> str | None:
        """None if the file is to be skipped."""
        if self._is_free(path):
            return path
        if if_exists == "rename":
            return next(each for number in count(1) if self._is_free(each := numbered(path, number)))
        if if_exists == "skip":
            return None
        there = entries.find(self._tx, self._id, path)
        if there is None or there.state is not State.OFFERED:
            raise FileFailure(
                Code.NAME_TAKEN, f"In the mailbox, {path} is a folder or the partner's own file."
            )
        if if_exists != "overwrite":
            raise FileFailure(Code.NAME_TAKEN, f"{path} exists already.")
        entries.remove(self._tx, [there.id])
        return path

    def _is_free(self, path: str) -> bool:
        return path not in self._job_folders and entries.find(self._tx, self._id, path) is None

    def _enter_marker(self, path: str, delivery: Delivery) -> None:
        """It takes over an earlier file's marker, which would else go when that file does."""
        if (there := entries.find(self._tx, self._id, path)) and there.is_marker:
            entries.remove(self._tx, [there.id])
        if self._is_free(path):
            self._enter(path, delivery, is_marker=True)

    def _enter(self, path: str, delivery: Delivery, **columns: object) -> None:
        entries.add(
            self._tx, self._id, State.OFFERED, path, step_id=self._step_id, delivery_id=delivery.id, **columns
        )
