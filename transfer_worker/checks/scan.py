"""A virus scan, by clamd's INSTREAM command."""

import socket
import struct
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

from shared.definitions.checks import Hold, HoldCode
from shared.definitions.connections.checks import ClamdConnection
from shared.endpoints.endpoint import StopCheck
from shared.errors import Code, Failure, FileFailure
from transfer_worker.checks.candidate import Candidate
from transfer_worker.checks.exchange import Exchange
from transfer_worker.checks.streams import LONGEST_CAUSE, as_cause, chunks_of


def scan(connection: ClamdConnection, file: Candidate, raise_if_stopped: StopCheck) -> Hold | None:
    reply = _ask(connection, f"scanning {file.name}", _instream(file), raise_if_stopped)
    scanner = f"The scanner {connection.name}"
    if reply == "stream: OK":
        return None
    if reply.startswith("INSTREAM size limit exceeded"):
        return Hold(HoldCode.UNSCANNABLE, f"{scanner} takes no file larger than its StreamMaxLength.")
    if reply.startswith("stream: ") and reply.endswith(" FOUND"):
        return Hold(HoldCode.INFECTED, f"{scanner} found {reply[8:-6]}.")
    raise FileFailure(Code.CHECK_FAILED, f"{scanner} gave no verdict on {file.name}: {reply}")


def _instream(file: Candidate) -> Iterator[bytes]:
    yield b"zINSTREAM\0"
    with closing(chunks_of(file)) as chunks:
        for chunk in chunks:
            yield struct.pack("!I", len(chunk)) + chunk
    yield struct.pack("!I", 0)


def _ask(
    connection: ClamdConnection, doing: str, request: Iterable[bytes], raise_if_stopped: StopCheck
) -> str:
    scanner = f"The scanner {connection.name}"
    exchange = Exchange(scanner, connection.timeout, raise_if_stopped)

    def talk() -> str:
        try:
            sock = socket.create_connection((connection.host, connection.port), exchange.seconds_to_connect)
        except (OSError, UnicodeError) as error:
            raise Failure(Code.UNREACHABLE, f"Could not reach {connection.address}: {error}.") from error
        with sock:
            exchange.watch(sock)
            sock.settimeout(None)
            with suppress(OSError):
                for part in request:
                    sock.sendall(part)
            reply = b""
            with suppress(OSError):
                while b"\0" not in reply and len(reply) < LONGEST_CAUSE and (more := sock.recv(1024)):
                    reply += more
            return as_cause(reply.removesuffix(b"\0"))

    return exchange.run(doing, talk)
