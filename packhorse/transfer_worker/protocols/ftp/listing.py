"""Reading the current folder: by MLSD, else by LIST, and by NLST for the lines that can't be read.

No listing command is given a path, which servers would take for options or a glob.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from packhorse.shared.errors import Code, Failure, FileFailure
from packhorse.shared.files.endpoint import Entry
from packhorse.transfer_worker.protocols.ftp.data import Transfer
from packhorse.transfer_worker.protocols.ftp.formats import LONGEST_LINE, Named, parse_facts, parse_list
from packhorse.transfer_worker.protocols.ftp.replies import refusal
from packhorse.transfer_worker.protocols.ftp.session import Session

MAX_ENTRIES = 2_000_000
MAX_BYTES = 256 << 20
MAX_TIMEOUTS = 20
"""A whole listing may take this many times the connection's timeout."""

UNTOLD = Entry("file", None, None)
"""The entry of a name of which nothing else is known."""

_TOTAL = re.compile(r"total \S+", re.IGNORECASE)


@dataclass(frozen=True)
class _Lines:
    """Kept as the bytes that came, since a million parsed entries take several times the room."""

    session: Session
    raw: bytearray

    def __iter__(self) -> Iterator[str]:
        # Where lines end in CRLF, a bare LF is part of a name.
        ending = b"\r\n" if self.raw.endswith(b"\r\n", 0, self.raw.rfind(b"\n") + 1) else b"\n"
        start = 0
        while start < len(self.raw):
            self.session.patience.tick()
            end = self.raw.find(ending, start + (64 << 10))
            end = len(self.raw) if end < 0 else end
            for line in self.raw[start:end].split(ending):
                if len(line) > LONGEST_LINE:
                    message = f"A line of a listing goes past the limit of {LONGEST_LINE >> 10} KiB."
                    raise Failure(Code.PROTOCOL_ERROR, message)
                if line:
                    yield line.decode(self.session.encoding, "surrogateescape")
            start = end + len(ending)


def entries(session: Session, action: str, enter: Callable[[], None]) -> Iterator[Named]:
    """Every line's name, `.` and `..` too. `enter` makes the folder the current one."""
    enter()
    lines, parse = _detailed(session, action)
    unreadable = None
    for line in lines:
        if named := parse(line):
            yield named
        elif not _TOTAL.fullmatch(line):
            unreadable = line
    if unreadable is None:
        return
    enter()
    try:
        names = _fetch(session, action, "NLST")
    except FileFailure:
        names = None
    if not (names and names.raw):
        message = f"Could not {action}: NLST gave no names, and this line is unreadable: {unreadable[:200]!r}"
        raise Failure(Code.PROTOCOL_ERROR, message)
    known = {named[0] for line in lines if (named := parse(line))}
    yield from ((name, UNTOLD) for line in names if (name := line.removeprefix("./")) not in known)


def _detailed(session: Session, action: str) -> tuple[_Lines, Callable[[str], Named | None]]:
    if "MLSD" in session.lacks:
        return _by_list(session, action)
    try:
        return _fetch(session, action, "MLSD"), parse_facts
    except FileFailure as failure:
        try:
            listed = _by_list(session, action)
        except FileFailure as second:
            raise (second if failure.code is Code.UNSUPPORTED else failure) from None
    session.lacks |= {"MLSD", "MLST"}
    return listed


def _by_list(session: Session, action: str) -> tuple[_Lines, Callable[[str], Named | None]]:
    parse = partial(parse_list, now=datetime.now(UTC))
    # Without -a, many servers leave dot files out. Others take it for the name of a file.
    if "LIST -a" not in session.lacks:
        with suppress(FileFailure):
            if any(map(parse, lines := _fetch(session, action, "LIST", "-a"))):
                return lines, parse
    lines = _fetch(session, action, "LIST")
    if any(map(parse, lines)):
        session.lacks.add("LIST -a")
    return lines, parse


def _fetch(session: Session, action: str, verb: str, argument: str | None = None) -> _Lines:
    raw, count = bytearray(), 0
    deadline = time.monotonic() + MAX_TIMEOUTS * session.patience.timeout.total_seconds()
    with closing(Transfer(session, action)) as transfer:
        reply = transfer.start(verb, argument)
        if transfer.is_under_way:
            transfer.secure()
            for piece in transfer.receive():
                raw += piece
                count += piece.count(b"\n")
                if count > MAX_ENTRIES or len(raw) > MAX_BYTES:
                    limit = f"{MAX_ENTRIES:,} entries or {MAX_BYTES >> 20} MiB"
                    raise Failure(
                        Code.PROTOCOL_ERROR, f"Could not {action}: it is past the limit of {limit}."
                    )
                if time.monotonic() > deadline:
                    message = f"Could not {action} in {MAX_TIMEOUTS} times the connection's timeout."
                    raise Failure(Code.TIMEOUT, message)
            reply = transfer.finish()
    # vsftpd reports a folder that it may not read as a success, and only its words say otherwise.
    if not raw and (reply.is_denial or "failed to open" in reply.text):
        raise FileFailure(Code.PERMISSION_DENIED, refusal(reply, action).message)
    means_empty = reply.code in (450, 550) and not raw  # The folder exists, since it could be entered.
    if not (reply.ok or means_empty):
        raise refusal(reply, action)
    return _Lines(session, raw)
