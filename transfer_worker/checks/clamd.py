"""clamd's protocol: one command on each connection, and one reply that ends with a NUL."""

import socket
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress

from shared.definitions.connections.checks import ClamdConnection
from shared.endpoints.endpoint import StopCheck
from shared.errors import Code, Failure, FileFailure
from transfer_worker.checks.exchange import Exchange
from transfer_worker.checks.streams import LONGEST_CAUSE, as_cause

CLEAN = "stream: OK"


class Clamd:
    def __init__(self, connection: ClamdConnection, raise_if_stopped: StopCheck) -> None:
        self.title = f"The scanner {connection.name}"
        self._connection, self._raise_if_stopped = connection, raise_if_stopped

    def version(self) -> str:
        reply = self._ask("giving its version", [b"zVERSION\0"])
        if not reply.startswith("ClamAV "):
            raise Failure(Code.PROTOCOL_ERROR, f"{self.title} did not give its version: {reply}")
        return reply

    def scan(self, name: str, chunks: Iterable[bytes]) -> str:
        """Its reply, which is `CLEAN` only if it took all the chunks."""
        return self._ask(f"scanning {name}", _instream(chunks))

    def _ask(self, doing: str, request: Iterable[bytes]) -> str:
        exchange = Exchange(self.title, self._connection.timeout, self._raise_if_stopped)

        def talk() -> tuple[bool, bytes]:
            with self._connect(exchange.seconds_to_connect) as sock:
                exchange.watch(sock)
                return _send(sock, request), _receive(sock)

        is_all_sent, received = exchange.run(doing, talk)
        reply = as_cause(received.removesuffix(b"\0"))
        if not received or (reply == CLEAN and not is_all_sent):
            raise FileFailure(Code.CONNECTION_LOST, f"{self.title} hung up while {doing}.")
        if not received.endswith(b"\0"):
            raise Failure(Code.PROTOCOL_ERROR, f"{self.title} does not answer as clamd does: {reply[:100]}")
        return reply

    def _connect(self, seconds: float) -> socket.socket:
        try:
            sock = socket.create_connection((self._connection.host, self._connection.port), seconds)
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or error
            message = f"{self.title} could not be reached at {self._connection.address}: {reason}."
            raise Failure(Code.UNREACHABLE, message) from error
        sock.settimeout(None)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return sock


def _instream(chunks: Iterable[bytes]) -> Iterator[bytes]:
    yield b"zINSTREAM\0"
    for chunk in chunks:
        yield struct.pack("!I", len(chunk)) + chunk
    yield struct.pack("!I", 0)


def _send(sock: socket.socket, request: Iterable[bytes]) -> bool:
    """False if clamd hung up first, as it does at StreamMaxLength. Its reply can still be read."""
    try:
        for part in request:
            sock.sendall(part)
    except OSError:
        return False
    return True


def _receive(sock: socket.socket) -> bytes:
    received = b""
    with suppress(OSError):
        while b"\0" not in received and len(received) < LONGEST_CAUSE and (more := sock.recv(1024)):
            received += more
    return received
