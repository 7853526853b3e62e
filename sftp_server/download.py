"""A file that is open for reading. One that was delivered is collected once every byte has been read."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from sftp_server import limits, queries
from sftp_server.holds import Holds
from sftp_server.mailbox import Mailbox
from sftp_server.refusals import NotFound
from shared.db.pool import DatabaseError
from shared.errors import Code, Failure
from shared.mailboxes.entries import Entry
from shared.process import crash_points

Range = tuple[int, int]

_MOST_RANGES = 1000
CHECK_EVERY_SECONDS = 1
GIVES_UP_AFTER_SECONDS = 0.25
"""At the least. A close that follows its read sooner is from a client that sends its requests ahead."""


def merged(ranges: Iterable[Range]) -> list[Range]:
    joined: list[Range] = []
    for start, end in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined[:_MOST_RANGES]


class _Read(NamedTuple):
    asked_at: float
    answered_at: float
    ends_at_byte: int
    """Where its reply ends on the connection, at the earliest."""
    served_before: list[Range]


class Download:
    def __init__(self, mailbox: Mailbox, entry: Entry) -> None:
        self._mailbox, self.entry = mailbox, entry
        self._file: BinaryIO | None = None
        self._served: list[Range] = []
        self._last_read: _Read | None = None
        self._check_at = time.monotonic() + CHECK_EVERY_SECONDS
        self.is_at_end = False
        """The client has been told that the file has no more bytes."""

    def read(self, offset: int, length: int, asked_at: float, bytes_ahead: int) -> bytes:
        """Empty at the end of the file."""
        self.is_at_end |= offset >= self.entry.size
        length = min(length, limits.LONGEST_TRANSFER, self.entry.size - offset)
        if length <= 0 or not self.entry.store_key:
            return b""
        self._require_offered()
        self._file = self._file or self._mailbox.store.open(self.entry.store_key)
        self._file.seek(offset)
        data = self._file.read(length)
        if len(data) < length:
            raise Failure(Code.STORE_FAILED, f"The store's copy of {self.entry.path} is too short.")
        self._last_read = _Read(asked_at, time.monotonic(), bytes_ahead + length, self._served)
        self._served = merged([*self._served, (offset, offset + length)])
        return data

    def _require_offered(self) -> None:
        """The owner may take a wrong file back while it is being read."""
        if self.entry.delivery_id and time.monotonic() > self._check_at:
            with self._mailbox.reading() as tree:
                if queries.is_withdrawn(tree.tx, self.entry.delivery_id):
                    raise NotFound("The file has just been removed from the mailbox.")
            self._check_at = time.monotonic() + CHECK_EVERY_SECONDS

    def forget_read_given_up(self, closed_at: float, client_had: int) -> None:
        """A client that gives up on a read closes the file, and ignores the bytes when they come."""
        read = self._last_read
        if read is None or closed_at < read.asked_at + GIVES_UP_AFTER_SECONDS:
            return
        if closed_at < read.answered_at or client_had < read.ends_at_byte:
            self._served = read.served_before

    def close(self, holds: Holds) -> None:
        for entry_id in self._record(holds):
            holds.add(entry_id)

    def abandon(self) -> None:
        # Its end may never have arrived. A mere part stays as it is, since lftp does not close those.
        if self._served == [(0, self.entry.size)]:
            self._served = [(0, self.entry.size - 1)]
        with suppress(DatabaseError):
            self._record(None)

    def _record(self, holds: Holds | None) -> list[int]:
        """The ranges are kept, so that a download that is resumed or made in parts counts too."""
        if self._file:
            self._file.close()
        entry = self.entry
        if (
            entry.delivery_id is None
            or (entry.is_marker and not entry.size)
            or (entry.size and not self._served)
        ):
            return []
        crash_points.reach("before_collection_record")
        with self._mailbox.changing() as tree:
            served = merged([*queries.served(tree.tx, entry.id), *self._served])
            if holds and served == ([(0, entry.size)] if entry.size else []):
                if entry.is_marker:
                    return queries.collect_signature(tree.tx, entry, holds.duration())
                return queries.collect(tree.tx, entry.delivery_id, holds.duration())
            queries.set_served(tree.tx, entry.id, served)
        return []
