"""Reading a folder, with several requests for names in flight."""

from collections import deque
from collections.abc import Iterator

from packhorse.shared.errors import Code, Failure
from packhorse.shared.files.endpoint import Entry
from packhorse.transfer_worker.protocols.sftp import wire
from packhorse.transfer_worker.protocols.sftp.session import Session, expect

MAX_ENTRIES = 2_000_000
MAX_NAME_CHARACTERS = 256 << 20
"""Of all the names in one folder together."""

_FIRST_REQUESTS, _MOST_REQUESTS = 4, 64


def entries(session: Session, folder: str) -> Iterator[tuple[str, Entry]]:
    shown = folder or "the starting folder"
    count = characters = 0
    for batch in _batches(session, folder, f"list {shown}"):
        count += len(batch)
        characters += sum(len(name) for name, _ in batch)
        if count > MAX_ENTRIES or characters > MAX_NAME_CHARACTERS:
            limit = f"{MAX_ENTRIES:,} entries or {MAX_NAME_CHARACTERS >> 20} MiB of names"
            raise Failure(Code.PROTOCOL_ERROR, f"The listing of {shown} goes past the limit of {limit}.")
        for name, entry in batch:
            if name not in ("", ".", "..") and "/" not in name and "\0" not in name:
                yield name, entry


def _batches(session: Session, folder: str, action: str) -> Iterator[list[tuple[str, Entry]]]:
    wait = session.pipeline.wait
    handle = expect(wire.Handle, wait(session.ask(wire.Kind.OPENDIR, folder)), action)
    request = wire.on_handle(wire.Kind.READDIR, handle)
    try:
        asked = deque(session.send(request) for _ in range(_FIRST_REQUESTS))
        ended = False
        # Names can follow the end, from a server that works on several requests at once.
        while asked:
            reply = wait(asked.popleft())
            if isinstance(reply, wire.Names) and reply.entries:
                if not ended:
                    asked.extend(session.send(request) for _ in range(min(4, _MOST_REQUESTS - len(asked))))
                yield reply.entries
            elif not ended:
                ended = True
                if not (isinstance(reply, wire.Status) and reply.at_end):
                    expect(wire.Names, reply, action)
    finally:
        closing = session.close(handle)
    if not session.is_openssh:  # It may allow only one handle.
        wait(closing)
