"""SSH channels as streams of bytes that never block their user for long.

paramiko's sends can block without limit on a full socket or in a rekey. So one thread does all the sending,
the transport's thread delivers what comes in, and the caller only ever waits on a queue.
"""

import threading
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import paramiko
from paramiko.buffered_pipe import BufferedPipe

from shared.endpoints.endpoint import StopCheck
from shared.errors import Code, Failure
from transfer_worker.protocols.sftp.transport import WINDOW, Transport

MAX_BACKLOG = 96 << 20
"""Far more than the replies that the pipeline ever has asked for."""

_BATCH = 512 << 10

T = TypeVar("T")
Stream = paramiko.Channel
_Chore = Callable[[], None]


class Link:
    def __init__(self, transport: Transport, main: Stream, raise_if_stopped: StopCheck) -> None:
        self.transport, self.main, self._raise_if_stopped = transport, main, raise_if_stopped
        self._outbox: SimpleQueue[tuple[Stream, bytes | _Chore]] = SimpleQueue()
        self._inbox: SimpleQueue[tuple[Stream, bytes]] = SimpleQueue()
        self._uncredited: dict[Stream, int] = {}
        self._received = self._taken = 0
        self._failure: Exception | None = None
        self.attach(main)
        transport.packetizer.bulk_sender = threading.Thread(target=self._send_forever, daemon=True)
        transport.packetizer.bulk_sender.start()

    def attach(self, stream: Stream) -> None:
        self._uncredited[stream] = 0
        _divert(stream.in_buffer, partial(self._deliver, stream))

    def detach(self, stream: Stream) -> None:
        del self._uncredited[stream]
        self._outbox.put((stream, stream.close))

    def send(self, stream: Stream, packet: bytes) -> None:
        self._outbox.put((stream, packet))

    def receive(self, seconds: float) -> dict[Stream, bytes] | None:
        """What has come in, or None if nothing does in that time."""
        if self._failure:
            raise self._failure
        try:
            batch = _next_batch(self._inbox, seconds)
        except Empty:
            return None
        arrived: dict[Stream, list[bytes]] = {}
        for stream, data in batch:
            self._taken += len(data)
            if stream not in self._uncredited:
                continue
            if data:
                arrived.setdefault(stream, []).append(data)
                self._credit(stream, len(data))
            elif arrived:  # The replies that came before the end still count.
                self._inbox.put((stream, data))
            else:
                raise self.close(self.transport.failure("waiting for a reply"))
        return {stream: b"".join(parts) for stream, parts in arrived.items()} or None

    def close(self, reason: Exception) -> Exception:
        """Every later `receive` raises the first reason given."""
        self._failure = self._failure or reason
        self.transport.hang_up()
        self._outbox.put((self.main, b""))
        return self._failure

    def _credit(self, stream: Stream, size: int) -> None:
        self._uncredited[stream] += size
        if self._uncredited[stream] > WINDOW // 8:
            self._outbox.put((stream, partial(self.transport.credit, stream, self._uncredited[stream])))
            self._uncredited[stream] = 0

    def _deliver(self, stream: Stream, data: bytes) -> None:
        self._received += len(data)
        if self._received - self._taken > MAX_BACKLOG:
            message = f"{self.transport.server} sent far more than it was asked for."
            self._failure = self._failure or Failure(Code.PROTOCOL_ERROR, message)
            self.transport.cut()
        else:
            self._inbox.put((stream, data))

    def _send_forever(self) -> None:
        try:
            while not self._failure:
                packets: dict[Stream, list[bytes]] = {}
                chores = []
                for stream, item in _next_batch(self._outbox):
                    if isinstance(item, bytes):
                        packets.setdefault(stream, []).append(item)
                    else:
                        chores.append(item)
                if self._close_if_stopped():
                    return
                for stream, parts in packets.items():
                    self.transport.send_data(stream, b"".join(parts))  # Small requests share an SSH packet.
                for chore in chores:
                    chore()
                self.transport.packetizer.flush()
        except (OSError, EOFError, paramiko.SSHException):
            self.transport.hang_up()

    def _close_if_stopped(self) -> bool:
        """What was queued before a freeze must not go out once the run has passed to another worker."""
        try:
            self._raise_if_stopped()
        except Exception as reason:
            self.close(reason)
            return True
        return False


def _next_batch(queue: SimpleQueue[tuple[Stream, T]], seconds: float | None = None) -> list[tuple[Stream, T]]:
    batch = [queue.get(timeout=seconds)]
    size = 0
    while True:
        size += len(last) if isinstance(last := batch[-1][1], bytes) else 0
        if size >= _BATCH or queue.empty():
            return batch
        batch.append(queue.get())


def _divert(pipe: "BufferedPipe[bytes]", deliver: Callable[[bytes], None]) -> None:
    """Hand on what the channel holds and gets, and then b"" for its end. It saves copies and a thread."""
    inner: Any = pipe

    def hand_on() -> None:
        if inner._buffer:
            deliver(inner._buffer.tobytes())
            del inner._buffer[:]
        if inner._closed:
            deliver(b"")

    # paramiko calls both of these with the pipe's lock held, so nothing slips past the change.
    with inner._lock:
        inner._buffer_frombytes = lambda data: deliver(data) if data else None
        inner._cv.notify_all = hand_on
        hand_on()
