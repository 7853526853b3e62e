"""The files that wait for a target, in the order in which they are to go."""

from collections.abc import Iterator
from itertools import takewhile

from shared.definitions.matching import Match
from shared.definitions.steps import Target
from shared.pickup.pickup import BATCH_FILES
from shared.runs import holds, stalled_steps
from shared.runs.attempt import Attempt
from shared.runs.holds import UncheckedFile
from transfer_worker.delivery import queries
from transfer_worker.delivery.model import Delivery


class Backlog:
    def __init__(self, attempt: Attempt, target: Target) -> None:
        self._attempt, self._target = attempt, target
        self.waits_behind: UncheckedFile | None = None

    def __iter__(self) -> Iterator[Delivery]:
        up_to = stalled_steps.last_owed(self._attempt.step, self._attempt.run)
        last_file_id = self._last_file_owed(up_to) if up_to and self._target.ordered else 0

        def is_owed(delivery: Delivery) -> bool:
            return not up_to or delivery.id <= up_to or delivery.file_id <= last_file_id

        if self._target.is_numbered:
            # An older file that is resent or released must not take a number before these have gone.
            with self._attempt.unfenced_transaction() as tx:
                numbered = queries.numbered_deliveries(tx, self._attempt.step.id)
            yield from (each for each in numbered if is_owed(each) or not each.seq_is_final)
        yield from takewhile(is_owed, self._waiting())

    def _last_file_owed(self, up_to: int) -> int:
        """An older file that has since been resent or released goes too, or it would hold these back."""
        with self._attempt.unfenced_transaction() as tx:
            return queries.last_waiting_file(tx, self._attempt.step.id, up_to)

    def _waiting(self) -> Iterator[Delivery]:
        last = None
        while True:
            deliveries = self._next_in_order(last) if self._target.ordered else self._next(last)
            yield from deliveries
            if len(deliveries) < BATCH_FILES:
                return
            last = deliveries[-1]

    def _next(self, last: Delivery | None) -> list[Delivery]:
        with self._attempt.unfenced_transaction() as tx:
            return queries.next_deliveries(tx, self._attempt.step.id, last, BATCH_FILES)

    def _next_in_order(self, last: Delivery | None) -> list[Delivery]:
        """None that arrived after a file which is still at its checks. The job's lock keeps it there."""
        with self._attempt.transaction() as tx:
            deliveries = queries.next_deliveries(
                tx, self._attempt.step.id, last, BATCH_FILES, by_arrival=True
            )
            unchecked = holds.first_unchecked(tx, self._attempt.job.id, Match(self._target.match))
        ahead = [each for each in deliveries if not unchecked or each.file_id < unchecked.id]
        if len(ahead) < len(deliveries):
            self.waits_behind = unchecked
        return ahead
