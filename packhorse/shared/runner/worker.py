"""Consumes one work queue, and runs each attempt in a thread of its own."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from packhorse.shared.bus import Bus, BusDown
from packhorse.shared.db import claims, outcomes
from packhorse.shared.db.claims import LeaseLost
from packhorse.shared.db.pool import Database, DatabaseDown
from packhorse.shared.errors import Code, Failure
from packhorse.shared.leash import heartbeat_seconds
from packhorse.shared.presence import presence, worker_name
from packhorse.shared.runner.attempt import Attempt, Handler
from packhorse.shared.secrets import Vault
from packhorse.shared.settings import Settings
from packhorse.shared.shutdown import stop_on_signal
from packhorse.shared.telemetry import about_run

log = logging.getLogger(__name__)

_HAND_BACK_SECONDS = 3

_SERVICES = {"transfer": "transfer-worker", "import": "import-worker", "notify": "notifier"}


class Worker:
    def __init__(self, settings: Settings, queue: str, handlers: Mapping[str, Handler]) -> None:
        self._queue, self._handlers = queue, handlers
        self._slots, self._lease, self._grace = settings.slots, settings.lease, settings.grace
        self._amqp_url, self._prefix = settings.amqp_url, settings.queue_prefix
        self._vault = Vault(settings.secret_key)
        self._database = Database(settings.database_url, size=self._slots + 2)
        self._name = worker_name()
        self._attempts: set[Attempt] = set()
        self._changed = threading.Condition()
        self._stopping = stop_on_signal()

    def serve(self) -> None:
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()
        with presence(self._database, _SERVICES[self._queue]):
            while not self._stopping.is_set():
                try:
                    self._consume()
                except BusDown as error:
                    log.warning("Reconnecting. %s", error)
                    self._stopping.wait(1)
            self._drain()
        self._database.close()

    def _consume(self) -> None:
        with Bus(self._amqp_url, self._prefix) as bus:
            bus.declare()
            inbox = bus.inbox(self._queue)
            log.info("Consuming from the %s queue with %d slots", self._queue, self._slots)
            while not self._stopping.is_set():
                message = inbox.get(0.25) if self._wait_for_fewer_than(self._slots, 0.25) else None
                if message and self._claim(message.run_id):
                    # Acknowledged now, because RabbitMQ closes a channel that holds a message for long.
                    inbox.acknowledge(message, pause=len(self._attempts) >= self._slots)

    def _claim(self, run_id: int) -> bool:
        """Start the run if it may start. False if the worker stopped before Postgres could be asked."""
        while not self._stopping.is_set():
            try:
                with self._database.transaction() as tx:
                    claim = claims.claim(tx, run_id, self._name, self._lease)
            except DatabaseDown as error:
                log.warning("Can't claim run %d yet: %s", run_id, error)
                self._stopping.wait(0.5)
                continue
            except Exception:
                log.exception("Can't claim run %d", run_id)
                return True
            if claim:
                attempt = Attempt(claim, self._database, self._vault, self._lease)
                with self._changed:
                    self._attempts.add(attempt)
                threading.Thread(target=self._work, args=[attempt], name=f"run-{run_id}", daemon=True).start()
            return True
        return False

    def _work(self, attempt: Attempt) -> None:
        try:
            with about_run(attempt.run["job_id"], attempt.run_id):
                try:
                    self._finish(attempt, self._handle(attempt))
                except LeaseLost:
                    log.warning("Run %d was taken over by another worker", attempt.run_id)
        finally:
            with self._changed:
                self._attempts.remove(attempt)
                self._changed.notify_all()

    def _handle(self, attempt: Attempt) -> Failure | None:
        try:
            self._handlers[attempt.run["kind"]](attempt)
        except LeaseLost:
            raise
        except Failure as failure:
            return failure
        except DatabaseDown:
            return Failure(Code.INTERRUPTED, "Packhorse's own database was away.")
        except Exception as error:
            log.exception("Run %d met a fault", attempt.run_id)
            return Failure(Code.INTERNAL, f"Unexpected {type(error).__name__}.")
        return None

    def _finish(self, attempt: Attempt, failure: Failure | None) -> None:
        while True:
            try:
                with self._database.transaction() as tx:
                    status = outcomes.finish(tx, attempt.run_id, attempt.claim.token, failure, attempt.result)
            except DatabaseDown as error:
                log.warning("Can't finish run %d yet: %s", attempt.run_id, error)
                time.sleep(0.5)
            else:
                cause = f": {failure.message}" if failure else ""
                log.info("Run %d (%s) %s%s", attempt.run_id, attempt.run["kind"], status, cause)
                return

    def _beat(self) -> None:
        while True:
            time.sleep(heartbeat_seconds(self._lease))
            for attempt in self._running():
                with suppress(DatabaseDown):
                    attempt.renew_lease()

    def _drain(self) -> None:
        if not self._wait_for_fewer_than(1, self._grace.total_seconds()):
            for attempt in self._running():
                attempt.stop(Failure(Code.INTERRUPTED, "The worker was shut down."))
            self._wait_for_fewer_than(1, _HAND_BACK_SECONDS)

    def _running(self) -> list[Attempt]:
        with self._changed:
            return list(self._attempts)

    def _wait_for_fewer_than(self, count: int, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: len(self._attempts) < count, timeout)
