"""Stops an attempt that is cancelled, paused or out of its lease. Workers and site agents both use it."""

import threading
import time
from dataclasses import dataclass
from datetime import timedelta

from shared.errors import Code, Failure, printable

_LONGEST_FILE_SHOWN = 1000


@dataclass(frozen=True)
class Heartbeat:
    """The progress that an attempt reports as it renews its lease."""

    bytes_in_flight: int
    """Moved, and not yet counted with a finished file."""
    current_file: str | None
    bytes_expected: int | None
    """All that a pickup's attempt has found to take."""


@dataclass(frozen=True)
class Renewal:
    """The answer to a heartbeat."""

    cancelled: bool
    paused: bool


class LeaseGuard:
    def __init__(self, lease: timedelta) -> None:
        self.lease = lease
        self.bytes_in_flight = 0
        self.current_file: str | None = None
        self.bytes_expected: int | None = None
        self._began = self._renewed = time.monotonic()
        self._stopped = threading.Event()
        self._stop_reason: Exception | None = None

    def raise_if_stopped(self) -> None:
        """Raise if the attempt must stop. Call it often, and before any step that can't be undone."""
        if self._stop_reason:
            raise self._stop_reason
        if time.monotonic() - self._renewed > self.lease.total_seconds():
            raise Failure(Code.INTERRUPTED, "The lease could not be renewed in time.")

    def age(self) -> timedelta:
        return timedelta(seconds=time.monotonic() - self._began)

    def sleep(self, duration: timedelta) -> None:
        self._stopped.wait(duration.total_seconds())
        self.raise_if_stopped()

    def stop(self, reason: Exception) -> None:
        self._stop_reason = self._stop_reason or reason
        self._stopped.set()

    def expect_bytes(self, size: int) -> None:
        self.bytes_expected = (self.bytes_expected or 0) + size

    def heartbeat(self) -> Heartbeat:
        file = self.current_file and printable(self.current_file)[-_LONGEST_FILE_SHOWN:]
        return Heartbeat(self.bytes_in_flight, file, self.bytes_expected)

    def renewed(self, asked_at: float, renewal: Renewal) -> None:
        self._renewed = asked_at
        if renewal.cancelled:
            self.stop(Failure(Code.CANCELLED, "The run was cancelled."))
        elif renewal.paused:
            self.stop(Failure(Code.INTERRUPTED, "A pause stopped the attempt."))


def heartbeat_seconds(lease: timedelta) -> float:
    """A second at most, since a heartbeat also carries progress out and cancellations in."""
    return min(1, lease.total_seconds() / 4)
