"""Keeps a delivery's records in Postgres, under the lease of one attempt."""

from collections.abc import Sequence

from shared.db.pool import DatabaseDown
from shared.errors import MOST_LISTED
from shared.runs import acknowledgements, ledger, notices
from shared.runs.attempt import Attempt
from shared.runs.notice_types import RunNotice
from transfer_worker.delivery import queries
from transfer_worker.delivery.model import Delivery
from transfer_worker.delivery.recorder import Recorder


class PostgresRecorder(Recorder):
    def __init__(self, attempt: Attempt) -> None:
        super().__init__()
        self._attempt = attempt

    def raise_if_stopped(self) -> None:
        self._attempt.raise_if_stopped()

    def count_sent(self, delivery: Delivery, size: int) -> None:
        self._attempt.current_file = delivery.relative_path
        self._attempt.bytes_in_flight += size

    def save(self, deliveries: Sequence[Delivery]) -> None:
        if deliveries:
            with self._attempt.transaction() as tx:
                queries.save(tx, self._attempt.run_id, deliveries)

    def save_staged(self, deliveries: Sequence[Delivery]) -> None:
        try:
            super().save_staged(deliveries)
        except DatabaseDown:
            self.uncommitted = {}  # The commit may have gone through, so the files must stay.
            raise

    def _save_outcomes(self, batch: Sequence[Delivery]) -> None:
        delivered = [delivery for delivery in batch if delivery.status == "delivered"]
        attempt = self._attempt
        with attempt.transaction() as tx:
            queries.save(tx, attempt.run_id, batch)
            ledger.count_files(
                tx, attempt.run_id, len(delivered), sum(delivery.size for delivery in delivered)
            )
            if attempt.claim.step:
                acknowledgements.await_answers(tx, attempt.step.id, [delivery.id for delivery in delivered])
            for event, file_ids in _warnings(delivered).items():
                for start in range(0, len(file_ids), MOST_LISTED):
                    notice = RunNotice(event=event, file_ids=file_ids[start : start + MOST_LISTED])
                    notices.announce_error(tx, attempt.job, attempt.run_id, notice)
        attempt.bytes_in_flight = 0


def _warnings(delivered: Sequence[Delivery]) -> dict[str, list[int]]:
    return {
        "transfer.inferred": [d.file_id for d in delivered if d.evidence == "inferred"],
        "transfer.skip_too_late": [d.file_id for d in delivered if d.withdraw and d.evidence != "inferred"],
        "transfer.repeated": [d.file_id for d in delivered if d.may_be_repeated],
    }
