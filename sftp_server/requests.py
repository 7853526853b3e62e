"""Answers one channel's SFTP requests. Each call blocks.

asyncssh's own SFTP server is not used, because it closes the open files of a dropped connection just as if
the client had, and because each request that a subclass leaves alone goes to this machine's disk.
"""

import logging
import math
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from asyncssh import SFTPAttrs, SFTPError
from asyncssh import constants as sftp
from asyncssh.packet import PacketDecodeError, SSHPacket

from sftp_server import limits, queries, replies
from sftp_server.download import Download
from sftp_server.holds import Holds
from sftp_server.mailbox import Listed, Mailbox, resolve
from sftp_server.open_files import Listing, OpenFiles
from sftp_server.refusals import Denied, NoRoom, NotFound, Refusal, Serious, Unsupported
from sftp_server.replies import Attributes, Reply
from sftp_server.upload import Upload
from shared.db import installation
from shared.db.pool import DatabaseError
from shared.errors import Code, Failure
from shared.mailboxes.entries import State
from shared.process import crash_points

log = logging.getLogger(__name__)

_TURN_SECONDS = 0.02
_TURN_BYTES = 1 << 20
_NAMES_PER_REPLY = 50
_MOST_PARTS_REMEMBERED = 1000
_TRY_LATER = "The server can't do this just now. Try again later."


class Packet(NamedTuple):
    data: bytes
    arrived_at: float
    client_had: int
    """For a close: how many of the connection's bytes had reached the client when it came."""


@dataclass
class Answers:
    replies: list[bytes] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    """For the client's standard error."""


class Session:
    def __init__(self, mailbox: Mailbox, has_client_left: Callable[[], bool]) -> None:
        self._mailbox, self._open, self._has_client_left = mailbox, OpenFiles(mailbox), has_client_left
        self.holds = Holds(mailbox.database, mailbox.id)
        self._told_sizes: dict[int, int] = {}
        """Of partial uploads. One grows when its broken session ends, perhaps after a client has asked."""
        self._full_write = random.randrange(limits.SHORTEST_WRITE_LIMIT + 1, limits.LONGEST_TRANSFER, 2)
        """Random, so that a file whose size happens to be a multiple of it passes at the next try."""
        self._last_reported: Exception | None = None
        self._packet = Packet(b"", 0, 0)
        """The request that is being answered."""
        self._bytes_ahead = 0
        """Of its reply on the connection, at the least."""
        self._handlers: dict[int | bytes, Callable[[SSHPacket], Reply | None]] = {
            sftp.FXP_OPEN: self._open_file,
            sftp.FXP_CLOSE: self._close,
            sftp.FXP_READ: self._read,
            sftp.FXP_WRITE: self._write,
            sftp.FXP_STAT: self._stat,
            sftp.FXP_LSTAT: self._stat,
            sftp.FXP_FSTAT: self._stat_open_file,
            sftp.FXP_SETSTAT: self._set_attributes,
            sftp.FXP_FSETSTAT: self._set_attributes_of_open_file,
            sftp.FXP_OPENDIR: self._open_folder,
            sftp.FXP_READDIR: self._read_folder,
            sftp.FXP_MKDIR: self._make_folder,
            sftp.FXP_RMDIR: self._remove_folder,
            sftp.FXP_REMOVE: self._remove,
            sftp.FXP_RENAME: lambda request: self._rename(request, overwrite=False),
            sftp.FXP_REALPATH: lambda request: replies.real_path(resolve(request.get_string())),
            b"posix-rename@openssh.com": lambda request: self._rename(request, overwrite=True),
            b"fsync@openssh.com": self._sync,
            b"limits@openssh.com": lambda _: replies.server_limits(self._full_write),
        }

    def answer(self, packets: Sequence[Packet], has_heard: bool, bytes_ahead: int) -> Answers:
        """The first of the packets, for one short turn. `has_heard`: the client has had our last replies."""
        if has_heard:
            self.holds.note_heard()
            self.holds.confirm_now_and_then()
        answers, size, until = Answers(), 0, time.monotonic() + _TURN_SECONDS
        for packet in packets:
            self._packet, self._bytes_ahead = packet, bytes_ahead + size
            answers.replies.append(self._reply_to(SSHPacket(packet.data), answers.messages))
            size += len(answers.replies[-1])
            if size >= _TURN_BYTES or time.monotonic() > until:
                break
        return answers

    def end(self, has_heard: bool, has_all_replies: bool, client_had: int) -> None:
        """What it holds is still to be released."""
        if has_heard:
            self.holds.note_heard()
        if has_all_replies:
            # lftp hangs up before its close of a download has left its machine.
            for download in self._open.pop_downloads_at_end():
                download.forget_read_given_up(math.inf, client_had)
                with suppress(DatabaseError, Refusal):
                    download.close(self.holds)
        self._open.abandon_all()

    def _reply_to(self, request: SSHPacket, messages: list[str]) -> bytes:
        kind, request_id = request.get_byte(), request.get_uint32()
        if kind == sftp.FXP_INIT:
            return replies.version()
        try:
            handler = self._handlers.get(request.get_string() if kind == sftp.FXP_EXTENDED else kind)
            if handler is None:
                raise Unsupported("A mailbox has only files and folders, and does not support this request.")
            reply = handler(request) or replies.OK
        except (PacketDecodeError, SFTPError):
            reply = replies.status(sftp.FX_BAD_MESSAGE, "The request is malformed.")
        except (Refusal, Failure, DatabaseError, OSError) as error:
            refusal = _as_refusal(error)
            reply = replies.status(refusal.status, str(refusal))
            if isinstance(refusal, Serious) and error is not self._last_reported:
                self._last_reported = error
                messages.append(str(refusal))
                self._report(error, refusal)
        return replies.packet(reply, request_id)

    def _report(self, error: Exception, refusal: Refusal) -> None:
        log.warning("Refused a request in the mailbox %s: %s", self._mailbox.account.name, error)
        if isinstance(refusal, NoRoom):
            with suppress(DatabaseError), self._mailbox.database.transaction() as tx:
                queries.audit_no_room(tx, self._mailbox.id, str(refusal))

    def _open_file(self, request: SSHPacket) -> Reply:
        path, flags, given = resolve(request.get_string()), request.get_uint32(), SFTPAttrs.decode(request, 3)
        if flags & sftp.FXF_WRITE:
            return replies.handle(self._open.add(lambda: self._begin_upload(path, flags, given)))
        return replies.handle(self._open.add(lambda: self._begin_download(path)))

    def _begin_upload(self, path: str, flags: int, given: SFTPAttrs) -> Upload:
        with self._mailbox.changing() as tree:
            base = tree.file(path) if tree.find(path) else None
            if base is None and not flags & sftp.FXF_CREAT:
                raise NotFound
            if base and flags & sftp.FXF_EXCL:
                raise Refusal("That name exists already.")
            if base and (flags & sftp.FXF_TRUNC or base.state is State.OFFERED):
                base = None
            size = base.size if base else 0
            if base and base.state is State.PARTIAL:
                size = min(size, self._told_sizes.get(base.id, size))
            upload = Upload(
                self._mailbox,
                path,
                appends=bool(flags & sftp.FXF_APPEND),
                full_write=self._full_write,
                declared_size=given.size or 0,
                mtime=_mtime(given),
                base=base,
                base_size=size,
            )
            if base is None:
                upload.enter(tree)
            # It may have given up waiting, and sent this very file through another server since.
            if self._has_client_left():
                raise Refusal("The client has left.")
        crash_points.reach("after_upload_open")
        return upload

    def _begin_download(self, path: str) -> Download:
        with self._mailbox.reading() as tree:
            entry = tree.file(path)
            # A restored database offers again what the partner may have collected since.
            if (
                entry.delivery_id
                and (pause := installation.current_pause(tree.tx))
                and pause.reason == "restored"
            ):
                raise Serious(_TRY_LATER)
        return Download(self._mailbox, entry)

    def _close(self, request: SSHPacket) -> None:
        file = self._open.pop(request.get_string())
        if isinstance(file, Download):
            file.forget_read_given_up(self._packet.arrived_at, self._packet.client_had)
        if not isinstance(file, Listing):
            file.close(self.holds)

    def _read(self, request: SSHPacket) -> Reply:
        file = self._open.get_as(request.get_string(), Download)
        offset, length = request.get_uint64(), request.get_uint32()
        return replies.data(file.read(offset, length, self._packet.arrived_at, self._bytes_ahead))

    def _write(self, request: SSHPacket) -> None:
        file = self._open.get_as(request.get_string(), Upload)
        with file.failing_for_good():
            file.write(request.get_uint64(), request.get_string())

    def _sync(self, request: SSHPacket) -> None:
        """Clients ask for this just before the close, which makes the file durable."""
        self._open.get(request.get_string())

    def _stat(self, request: SSHPacket) -> Reply:
        with self._mailbox.reading() as tree:
            return replies.attributes(self._attributes(tree.get(resolve(request.get_string()))))

    def _stat_open_file(self, request: SSHPacket) -> Reply:
        file = self._open.get(request.get_string())
        if isinstance(file, Download):
            return replies.attributes(Attributes(False, file.entry.size, file.entry.mtime))
        if isinstance(file, Upload):
            return replies.attributes(Attributes(False, file.size, file.mtime or datetime.now(UTC)))
        return replies.attributes(Attributes(True, 0, datetime.now(UTC)))

    def _attributes(self, found: Listed) -> Attributes:
        size = found.entry.size if found.entry else 0
        if found.entry and found.entry.state is State.PARTIAL:
            if upload := self._open.upload_of(found.entry.id):
                size = upload.size
            elif len(self._told_sizes) < _MOST_PARTS_REMEMBERED or found.entry.id in self._told_sizes:
                self._told_sizes[found.entry.id] = size
        return Attributes(found.is_folder, size, found.mtime)

    def _set_attributes(self, request: SSHPacket) -> None:
        """Owners and permissions mean nothing in a mailbox, so setting them succeeds and changes nothing."""
        path, given = resolve(request.get_string()), SFTPAttrs.decode(request, 3)
        with self._mailbox.changing() as tree:
            entry = tree.get(path).entry
            upload = entry and self._open.upload_of(entry.id)
            if entry and not upload:
                if given.size not in (None, entry.size):
                    raise Unsupported("A file's size can't be changed. Send the file again.")
                if mtime := _mtime(given):
                    queries.set_mtime(tree.tx, entry.id, mtime)
        if upload:
            _apply(given, upload)

    def _set_attributes_of_open_file(self, request: SSHPacket) -> None:
        file = self._open.get_as(request.get_string(), Upload)
        _apply(SFTPAttrs.decode(request, 3), file)

    def _open_folder(self, request: SSHPacket) -> Reply:
        folder = resolve(request.get_string())
        return replies.handle(self._open.add(lambda: Listing(self._mailbox.list(folder))))

    def _read_folder(self, request: SSHPacket) -> Reply:
        found = self._open.get_as(request.get_string(), Listing).next(_NAMES_PER_REPLY)
        return replies.names([(each.path.rpartition("/")[2], self._attributes(each)) for each in found])

    def _make_folder(self, request: SSHPacket) -> None:
        with self._mailbox.changing() as tree:
            tree.make_folder(resolve(request.get_string()))

    def _remove_folder(self, request: SSHPacket) -> None:
        with self._mailbox.changing() as tree:
            tree.remove_folder(resolve(request.get_string()))

    def _remove(self, request: SSHPacket) -> None:
        with self._mailbox.changing() as tree:
            tree.remove_file(resolve(request.get_string()))

    def _rename(self, request: SSHPacket, overwrite: bool) -> None:
        path, to = resolve(request.get_string()), resolve(request.get_string())
        with self._mailbox.changing() as tree:
            moved = tree.rename(path, to, overwrite, self.holds, self._open.upload_ids())
        crash_points.reach("after_upload_rename")
        for entry_id in moved:
            self.holds.add(entry_id)


def _apply(given: SFTPAttrs, upload: Upload) -> None:
    upload.mtime = _mtime(given) or upload.mtime
    if given.size is not None:
        upload.set_size(given.size)


def _mtime(given: SFTPAttrs) -> datetime | None:
    return None if given.mtime is None else datetime.fromtimestamp(given.mtime, UTC)


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, Failure) and error.code in (Code.BAD_PATH, Code.REFUSED):
        return Denied(error.message)
    if isinstance(error, Failure) and error.code is Code.STORE_FULL:
        return NoRoom("The server has no room for this file just now. Try again later.")
    return Serious(_TRY_LATER)
