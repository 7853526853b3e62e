"""Gives a delivery its name: its number, its time of sending, and the path that follows from those."""

from datetime import datetime

from shared.db.pool import Tx
from shared.definitions.steps import Target
from shared.definitions.templates import fields_in
from shared.errors import Code, Failure
from shared.runs import queueing, sequences
from shared.runs.attempt import Attempt
from transfer_worker.delivery import queries
from transfer_worker.delivery.model import Delivery

_CHANGED = "The target's path or sequence was changed during the attempt."


class Namer:
    def __init__(self, attempt: Attempt, target: Target) -> None:
        self._attempt, self._target, self._naming = attempt, target, attempt.naming
        self._is_numbered, self._shows_sent = target.is_numbered, "sent" in fields_in(target.path)

    def unstage_if_outdated(self, delivery: Delivery) -> None:
        """A file whose rename was refused may wait for days, and must not then go under that day's name."""
        is_ours_to_change = not (delivery.rename_unknown or delivery.withdraw or delivery.may_have_been_seen)
        if not (delivery.phase == "staged" and is_ours_to_change and (self._is_numbered or self._shows_sent)):
            return
        now = self._attempt.now()
        with self._attempt.transaction() as tx:
            is_of_another_day = self._shows_sent and not self._is_named_today(delivery, now)
            has_another_number = self._is_numbered and (
                (delivery.seq_period, delivery.seq) != self._next_number(tx, delivery, now)
            )
            if is_of_another_day or has_another_number:
                delivery.unstage()
                delivery.inherited = False
                queries.save(tx, self._attempt.run_id, [delivery])

    def path(self, delivery: Delivery) -> str:
        """Without what packing adds. Call it only once the numbered files before this one have ended."""
        now = self._attempt.now()
        is_resumable = delivery.written and self._is_named_today(delivery, now)
        is_bound = delivery.may_have_been_seen and (delivery.seq is not None or not self._is_numbered)
        if not (delivery.named_at and (is_bound or is_resumable)):
            delivery.named_at = now
        if not is_bound and (self._is_numbered or delivery.seq is not None):
            self._renumber(delivery, now)
        return self._naming.path(
            self._target.path,
            delivery.relative_path,
            delivery.file_id,
            delivery.arrived_at,
            delivery.named_at,
            delivery.seq,
        )

    def _renumber(self, delivery: Delivery, now: datetime) -> None:
        with self._attempt.transaction() as tx:
            delivery.seq_period, delivery.seq = (
                self._next_number(tx, delivery, now) if self._is_numbered else (None, None)
            )
            queries.lend_number(tx, delivery)

    def _next_number(self, tx: Tx, delivery: Delivery, now: datetime) -> tuple[str, int]:
        step_id, target = self._attempt.step.id, self._target
        present = queueing.get_step(tx, step_id).definition_as(Target)
        if (present.path, present.numbering) != (target.path, target.numbering):
            raise Failure(Code.INTERRUPTED, _CHANGED)
        period = sequences.period_of(target, self._naming, now, delivery.arrived_at)
        return period, sequences.number_to_lend(tx, step_id, target, period)

    def _is_named_today(self, delivery: Delivery, now: datetime) -> bool:
        local = self._naming.local
        return delivery.named_at is not None and local(delivery.named_at).date() == local(now).date()
