"""What a handler sees of the run that it works on."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from packhorse.shared.db import claims
from packhorse.shared.db.claims import Claim, LeaseLost
from packhorse.shared.db.pool import Database, Row, Tx
from packhorse.shared.errors import Code, Failure
from packhorse.shared.model import Connection, Json, parse
from packhorse.shared.secrets import Vault


class Attempt:
    def __init__(self, claim: Claim, database: Database, vault: Vault, lease: timedelta) -> None:
        self.claim = claim
        self.run, self.job, self.step = claim.run, claim.job, claim.step
        self.run_id: int = claim.run["id"]
        self.result: Json | None = None
        self.bytes_in_flight = 0
        self._database, self._vault, self._lease = database, vault, lease
        self._renewed = time.monotonic()
        self._stopped = threading.Event()
        self._stop_reason: Exception | None = None

    @property
    def connection(self) -> Connection:
        if not self.claim.connection:
            raise Failure(Code.NOT_ALLOWED, "The connection has been deleted.")
        if not self.claim.connection["allowed"]:
            name = self.claim.connection["name"]
            raise Failure(Code.NOT_ALLOWED, f"The owner may no longer use the connection {name}.")
        return self.unseal(self.claim.connection)

    def unseal(self, row: Row) -> Connection:
        return parse(Connection, row | row["spec"] | self._vault.open(row["secrets"]))

    @contextmanager
    def transaction(self) -> Iterator[Tx]:
        """A transaction that holds the job's lock, and that raises LeaseLost if the run is no longer ours."""
        with self._database.transaction() as tx:
            self.job, _ = claims.hold(tx, self.run_id, self.claim.token)
            yield tx

    @contextmanager
    def reading(self) -> Iterator[Tx]:
        with self._database.transaction() as tx:
            yield tx

    def tick(self) -> None:
        """Raise if the attempt must stop. Call it often, and before any step that can't be undone."""
        if self._stop_reason:
            raise self._stop_reason
        if time.monotonic() - self._renewed > self._lease.total_seconds():
            raise Failure(Code.INTERRUPTED, "The worker could not renew its lease in time.")

    def sleep(self, duration: timedelta) -> None:
        self._stopped.wait(duration.total_seconds())
        self.tick()

    def stop(self, reason: Exception) -> None:
        self._stop_reason = self._stop_reason or reason
        self._stopped.set()

    def renew_lease(self) -> None:
        asked = time.monotonic()
        try:
            with self._database.transaction() as tx:
                cancelled = claims.renew(tx, self.run_id, self.claim.token, self._lease, self.bytes_in_flight)
        except LeaseLost as lost:
            self.stop(lost)
            return
        self._renewed = asked
        if cancelled:
            self.stop(Failure(Code.CANCELLED, "The run was cancelled."))


Handler = Callable[[Attempt], None]
"""Does one attempt. It returns on success, raises `Failure` otherwise, and may set `result` either way."""
