"""An SSH channel as a stream of bytes that never blocks its user for long.

paramiko's sends, and even its receives, can block without limit on a full socket or in a rekey. So each way
has a thread, and the caller only ever waits on a queue.
"""

import threading
from queue import Empty, SimpleQueue

import paramiko

from packhorse.shared.errors import Code, Failure
from packhorse.transfer_worker.protocols.sftp.transport import Transport

MAX_BACKLOG = 96 << 20
"""Far more than the replies that the pipeline ever has asked for."""

_BATCH = 256 << 10


class Link:
    def __init__(self, transport: Transport, channel: paramiko.Channel) -> None:
        self._transport, self._channel = transport, channel
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        self._inbox: SimpleQueue[bytes] = SimpleQueue()
        self._taken = 0
        self._failure: Failure | None = None
        for work in self._send_forever, self._receive_forever:
            threading.Thread(target=work, daemon=True).start()

    def send(self, packet: bytes) -> None:
        self._outbox.put(packet)

    def receive(self, seconds: float) -> bytes | None:
        """What has come in, or None if nothing does in that time."""
        if self._failure:
            raise self._failure
        try:
            data = self._inbox.get(timeout=seconds)
        except Empty:
            return None
        if not data:
            raise self.close(self._transport.failure("waiting for a reply"))
        self._taken += len(data)
        return data

    def close(self, reason: Failure) -> Failure:
        """Every later `receive` raises the first reason given."""
        self._failure = self._failure or reason
        self._transport.hang_up()
        self._outbox.put(b"")
        return self._failure

    def _send_forever(self) -> None:
        try:
            while data := self._next_batch():
                # Not sendall, which copies all that is left after each packet.
                start, step = 0, self._channel.out_max_packet_size
                while start < len(data) and (sent := self._channel.send(data[start : start + step])):
                    start += sent
        except (OSError, EOFError, paramiko.SSHException):
            self._transport.hang_up()

    def _next_batch(self) -> bytes:
        """Small requests share an SSH packet. Empty once the link is closed."""
        packets = [self._outbox.get()]
        size = len(packets[0])
        while size < _BATCH and not self._outbox.empty():
            packets.append(self._outbox.get())
            size += len(packets[-1])
        return b"" if self._failure else b"".join(packets)

    def _receive_forever(self) -> None:
        received = 0
        try:
            # paramiko's buffer is slow unless it is drained whole.
            while data := self._channel.recv(MAX_BACKLOG):
                received += len(data)
                if received - self._taken > MAX_BACKLOG:
                    message = f"{self._transport.server} sent far more than it was asked for."
                    self.close(Failure(Code.PROTOCOL_ERROR, message))
                    return
                self._inbox.put(data)
        except (OSError, EOFError, paramiko.SSHException):
            pass
        finally:
            self._inbox.put(b"")
