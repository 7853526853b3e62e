"""A talk with a service about one file, which ends at its time limit however the service behaves."""

import socket
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from shared.endpoints.endpoint import StopCheck
from shared.errors import Code, Failure, FileFailure
from shared.process.sockets import hang_up
from transfer_worker.protocols.waiting import InterruptibleWait

T = TypeVar("T")


class Exchange:
    """The talk blocks in a thread of its own. Hanging up its socket is what ends it early."""

    def __init__(self, service: str, timeout: timedelta, raise_if_stopped: StopCheck) -> None:
        self._waiter = InterruptibleWait(service, timeout, raise_if_stopped)
        self._lock = threading.Lock()
        self._sockets: list[socket.socket] = []
        self._is_over = False

    @property
    def seconds_to_connect(self) -> float:
        """Less than the limit, so that a service that is down is not taken for a slow file."""
        return min(self._waiter.timeout.total_seconds() / 2, 15)

    def run(self, doing: str, talk: Callable[[], T]) -> T:
        """Raises FileFailure at the time limit, since a smaller file may fare better."""
        try:
            return self._waiter.call(doing, talk)
        except Failure as failure:
            if failure.code is Code.TIMEOUT:
                raise FileFailure(Code.TIMEOUT, failure.message) from None
            raise
        finally:
            self._end()

    def watch(self, sock: socket.socket) -> None:
        """The talk calls this as soon as it has connected."""
        with self._lock:
            self._sockets.append(sock.dup())  # A copy, because TLS takes the original over.
        if self._is_over:
            self._end()

    def _end(self) -> None:
        with self._lock:
            self._is_over = True
            while self._sockets:
                hang_up(self._sockets.pop())
