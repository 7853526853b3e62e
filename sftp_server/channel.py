"""Carries one channel's SFTP packets between the event loop and a thread.

The loop only cuts the stream into packets. A thread answers those that have come, in order, while the loop
receives the next. So all that lies behind this file may block, and needs no locks.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import asyncssh
from asyncssh.constants import FXP_CLOSE

from sftp_server import holds, limits
from sftp_server.mailbox import Mailbox
from sftp_server.requests import Packet, Session
from sftp_server.resources import Resources
from sftp_server.transport import Transport

log = logging.getLogger(__name__)

T = TypeVar("T")

_LATE_SECONDS = 2
_MOST_QUEUED = 4 << 20
_PACKET_OVERHEAD = 64
"""So that tiny packets count for the memory that they take."""


class SftpChannel(asyncssh.SSHServerSession[bytes]):
    """The base class refuses a shell and a command."""

    def __init__(self, resources: Resources, mailbox: Mailbox, transport: Transport) -> None:
        self._resources, self._transport, self._share = resources, transport, resources.share_of(mailbox.id)
        self._session = Session(mailbox, lambda: self.is_lost)
        self._stream, self._packets, self._queued = bytearray(), deque[Packet](), 0
        self._wake = asyncio.Event()
        self._active_at = asyncio.get_running_loop().time()
        self._is_working = self._is_at_end = self._is_window_full = self.is_lost = False
        self._said_goodbye = False
        self._is_drained = True
        """When the client was last heard or answered, no reply was waiting to leave this server."""
        self._has_heard = False
        """The client has sent something since our last reply, and so has most likely had that reply."""

    def idle_since(self, now: float) -> float:
        return now if self._is_working else self._active_at

    def connection_made(self, chan: asyncssh.SSHServerChannel[bytes]) -> None:
        self._channel = chan
        chan.set_write_buffer_limits(high=1 << 20)

    def subsystem_requested(self, subsystem: str) -> bool:
        return subsystem == "sftp"

    def session_started(self) -> None:
        self._resources.keep(asyncio.create_task(self._serve()))

    def data_received(self, data: bytes, datatype: int | None) -> None:
        stream = self._stream
        stream += data
        while len(stream) >= 4 and not self.is_lost:
            length = int.from_bytes(stream[:4])
            if not 5 <= length <= limits.LONGEST_PACKET:
                self._break_off(f"An SFTP packet must have from 5 to {limits.LONGEST_PACKET} bytes.")
            elif len(stream) >= 4 + length:
                body = bytes(memoryview(stream)[4 : 4 + length])
                had = self._transport.bytes_arrived() if body[0] == FXP_CLOSE else 0
                self._packets.append(Packet(body, time.monotonic(), had))
                del stream[: 4 + length]
                self._queued += length + _PACKET_OVERHEAD
                self._has_heard = True
                self._wake.set()
            else:
                break
        self._note_backlog()
        if self._queued > _MOST_QUEUED:
            self._channel.pause_reading()

    def eof_received(self) -> bool:
        self._is_at_end = self._has_heard = self._said_goodbye = True
        self._note_backlog()
        self._wake.set()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self._said_goodbye |= exc is None and not self.is_lost
        self._has_heard |= exc is None and not (self._is_at_end or self.is_lost)
        self.is_lost = True
        self._wake.set()

    def pause_writing(self) -> None:
        self._is_window_full = True

    def resume_writing(self) -> None:
        self._is_window_full = False
        self._wake.set()

    async def _serve(self) -> None:
        self._transport.on_decongested.add(self._wake.set)
        try:
            while not (self.is_lost or (self._is_at_end and not self._packets)):
                if self._packets and not (self._is_window_full or self._transport.is_congested):
                    await self._answer()
                else:
                    await self._wait()
        except Exception:
            log.exception("A session met a fault")
        finally:
            self._transport.on_decongested.discard(self._wake.set)
            has_all_replies = self._is_drained and (self._has_heard or self._said_goodbye)
            had = self._transport.bytes_arrived_by_hang_up()
            await self._in_thread(lambda: self._session.end(self._has_heard, has_all_replies, had))
            # scp fails without this status, so its retry must be recognised until the status has gone.
            self._channel.exit(0)
            await self._in_thread(self._session.holds.release)

    async def _answer(self) -> None:
        packets, has_heard = list(self._packets), self._has_heard
        bytes_ahead = self._transport.bytes_sent + self._channel.get_write_buffer_size()
        answers = await self._in_thread(lambda: self._session.answer(packets, has_heard, bytes_ahead))
        asked_at = self._packets[0].arrived_at
        for _ in answers.replies:
            self._queued -= len(self._packets.popleft().data) + _PACKET_OVERHEAD
        self._has_heard = False
        with suppress(BrokenPipeError):
            self._channel.write_stderr("".join(f"{line}\n" for line in answers.messages).encode())
            self._channel.write(b"".join(answers.replies))
        if time.monotonic() > asked_at + _LATE_SECONDS:
            self._session.holds.note_late_replies()
        self._note_backlog()
        if self._queued <= _MOST_QUEUED:
            self._channel.resume_reading()

    def _note_backlog(self) -> None:
        self._is_drained = not (self._channel.get_write_buffer_size() or self._transport.is_congested)

    async def _wait(self) -> None:
        self._wake.clear()
        try:
            async with asyncio.timeout(holds.QUIET_SECONDS if self._session.holds.has_work else None):
                await self._wake.wait()
        except TimeoutError:
            await self._in_thread(self._session.holds.release)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        self._is_working = True
        try:
            async with self._share.threads:
                return await self._resources.in_thread(work)
        finally:
            self._is_working, self._active_at = False, asyncio.get_running_loop().time()

    def _break_off(self, message: str) -> None:
        """After a bad length, there is no telling where the next packet begins."""
        self.is_lost = True
        self._wake.set()
        self._channel.write_stderr(f"{message}\n".encode())
        self._channel.exit(1)
