"""Delivers to a mailbox. Nothing is copied: one transaction enters the files there and records that."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from shared.db.pool import Tx
from shared.definitions.steps import Target
from shared.definitions.templates import marker_for
from shared.endpoints.paths import numbered, to_bytes
from shared.errors import Code, FileFailure
from shared.mailboxes import entries, layout
from shared.mailboxes.entries import State
from shared.process import crash_points
from shared.runs import acknowledgements, ledger
from shared.runs.attempt import Attempt
from shared.runs.unconfirmed import EXPLANATIONS
from shared.store import Store
from transfer_worker.delivery import queries
from transfer_worker.delivery.batch_sender import CONNECTION_DELETED
from transfer_worker.delivery.model import Delivery
from transfer_worker.delivery.taken_names import name_taken
from transfer_worker.pending_copies import PendingCopies, discard


def offer(attempt: Attempt, store: Store, target: Target, batch: Sequence[Delivery]) -> None:
    signature_keys = _store_signatures(attempt, store, batch)
    # Copies, so that the batch says "delivered" only once that has been committed.
    outcomes = [replace(delivery) for delivery in batch]
    with attempt.transaction() as tx:
        mailbox, waiting = _Mailbox(tx, attempt, target, signature_keys), queries.still_waiting(tx, batch)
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
            signature_keys.pop(delivery.id, None)
    discard(attempt, store, list(signature_keys.values()))


def _store_signatures(attempt: Attempt, store: Store, batch: Sequence[Delivery]) -> dict[int, str]:
    """Their keys in the store, by delivery."""
    signed = [delivery for delivery in batch if delivery.signature and not delivery.failure]
    with PendingCopies(attempt, store) as copies:
        for delivery in signed:
            with copies.create(delivery.signature_path) as copy:
                copy.write(delivery.signature)
    return {delivery.id: copy.store_key for delivery, copy in zip(signed, copies.files, strict=True)}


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

    def __init__(self, tx: Tx, attempt: Attempt, target: Target, signature_keys: Mapping[int, str]) -> None:
        self._tx, self._id, self._step_id, self._target = tx, attempt.connection.id, attempt.step.id, target
        self._signature_keys = signature_keys
        entries.lock(tx, self._id)
        self._job_folders = layout.read(tx, self._id).folders
        self._made_folders = {""}

    def try_to_offer(self, delivery: Delivery) -> None:
        try:
            self._offer(delivery)
        except FileFailure as failure:
            delivery.failure = failure

    def _offer(self, delivery: Delivery) -> None:
        endings = ["", delivery.signature_suffix] if delivery.signature else [""]
        if_exists = delivery.if_exists or self._target.if_exists
        path = self._free_path(delivery.path.lstrip("/"), endings, if_exists)
        if path is None:
            delivery.status = "skipped"
            return
        marker = self._target.ready_marker and marker_for(self._target.ready_marker, path)
        for each in filter(None, (path + endings[-1], marker)):
            entries.check_length(each)
        if (folder := entries.folder_of(path)) not in self._made_folders:
            entries.make_folders(self._tx, self._id, folder, self._step_id)
            self._made_folders.add(folder)
        if delivery.packed_key:
            ledger.keep_key(self._tx, delivery.packed_key)
        marker_path = to_bytes(marker) if marker else None
        self._enter(path, delivery, size=delivery.size, store_key=delivery.store_key, marker_path=marker_path)
        if key := self._signature_keys.get(delivery.id):
            ledger.keep_key(self._tx, key)
            signature = path + delivery.signature_suffix
            self._enter(signature, delivery, size=len(delivery.signature), store_key=key, is_marker=True)
        if marker:
            self._enter_marker(marker, delivery)
        delivery.status, delivery.evidence, delivery.size_verified = "delivered", "confirmed", True
        delivery.path, delivery.connection_id = path, self._id

    def _free_path(self, path: str, endings: Sequence[str], if_exists: str) -> str | None:
        """One that is free with each of the endings. None if the file is to be skipped."""
        if not (taken := self._taken(path, endings)):
            return path
        if if_exists == "rename":
            return next(each for n in count(1) if not self._taken(each := numbered(path, n), endings))
        if if_exists == "skip" and path in taken:
            return None
        offered = [self._offered_id(each) for each in taken]
        if if_exists != "overwrite":
            raise name_taken(taken[0])
        entries.remove(self._tx, offered)
        return path

    def _taken(self, path: str, endings: Sequence[str]) -> list[str]:
        return [path + ending for ending in endings if not self._is_free(path + ending)]

    def _offered_id(self, path: str) -> int:
        there = entries.find(self._tx, self._id, path)
        if there is None or there.state is not State.OFFERED:
            raise FileFailure(
                Code.NAME_TAKEN, f"In the mailbox, {path} is a folder or the partner's own file."
            )
        return there.id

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
