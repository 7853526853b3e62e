"""Writing a file, in order, with every reply checked."""

from collections import deque
from typing import BinaryIO

from packhorse.shared.errors import Code, FileFailure
from packhorse.shared.files.adapting import pieces, verify_size
from packhorse.shared.files.endpoint import Entry, Write
from packhorse.shared.files.resuming import WORTH_RESUMING
from packhorse.transfer_worker.protocols.sftp import wire
from packhorse.transfer_worker.protocols.sftp.names import Lookout
from packhorse.transfer_worker.protocols.sftp.pipeline import Steps, Ticket
from packhorse.transfer_worker.protocols.sftp.session import Session, code_of, expect, expect_ok, refusal

_REPLACE = wire.Access.WRITE | wire.Access.CREATE | wire.Access.TRUNCATE

Unconfirmed = deque[tuple[Ticket, int]]
"""The writes in flight, each with the offset of its end."""


def upload(session: Session, op: Write, lookout: Lookout) -> Steps[None]:
    with op.open() as source:
        handle = yield from _create(session, op, lookout)
        op.opened, op.gapless = True, op.offset
        yield from _fill(session, op, handle, source)


def _fill(session: Session, op: Write, handle: wire.Handle, source: BinaryIO) -> Steps[None]:
    writes: Unconfirmed = deque()
    offset = op.offset
    try:
        for piece in pieces(op, source, session.piece_size):
            yield from _check(op, writes, leave=session.pipeline.window // session.piece_size)
            writes.append((session.send(wire.write(handle, offset, piece)), offset + len(piece)))
            offset += len(piece)
        if not session.is_openssh or op.size >= WORTH_RESUMING:  # So that `gapless` keeps up.
            yield from _check(op, writes)
    except FileFailure:
        yield session.close(handle)
        raise
    # OpenSSH answers the last writes, the size and the close in one round trip. Elsewhere the size may be
    # right only after the close, when the partner may already have taken the file.
    sizing = session.send(wire.on_handle(wire.Kind.FSTAT, handle)) if session.is_openssh else None
    closed = yield session.close(handle)
    yield from _check(op, writes)
    expect_ok(closed, f"close {op.path}")
    told = yield sizing or session.ask(wire.Kind.STAT, op.path)
    verify_size(op, told.size if isinstance(told, Entry) else None)


def _create(session: Session, op: Write, lookout: Lookout) -> Steps[wire.Handle]:
    if op.offset:
        return (yield from _reopen(session, op))
    taken = FileFailure(Code.NAME_TAKEN, f"Could not write {op.path}: that name exists.")
    exclusive = not op.overwrite
    # Servers in front of an object store tend to ignore or reject the exclusive flag.
    if exclusive and not session.is_openssh and (yield from lookout.taken(op.path, op)):
        raise taken
    path = session.locate(op.path)
    reply = yield session.send(
        wire.open_file(path, _REPLACE | wire.Access.EXCLUSIVE if exclusive else _REPLACE)
    )
    if exclusive and not session.is_openssh and code_of(reply) is Code.UNSUPPORTED:
        reply = yield session.send(wire.open_file(path, _REPLACE))
    if isinstance(reply, wire.Handle):
        return reply
    if exclusive and code_of(reply) is Code.REFUSED and (yield from lookout.exists(op.path)):
        raise taken
    raise refusal(reply, f"write {op.path}")


def _reopen(session: Session, op: Write) -> Steps[wire.Handle]:
    """Some servers empty a file that is opened for writing. It would end at the right size, full of zeros."""
    request = wire.open_file(session.locate(op.path), wire.Access.WRITE)
    handle = expect(wire.Handle, (yield session.send(request)), f"write {op.path}")
    told = (
        yield session.send(wire.on_handle(wire.Kind.FSTAT, handle))
        if session.is_openssh
        else session.ask(wire.Kind.STAT, op.path)
    )
    if not isinstance(told, Entry) or (told.size or 0) < op.offset:
        yield session.close(handle)
        raise FileFailure(Code.UNSUPPORTED, f"Could not resume {op.path}: the server did not keep its start.")
    return handle


def _check(op: Write, writes: Unconfirmed, leave: int = 0) -> Steps[None]:
    while writes and (len(writes) > leave or writes[0][0].reply is not None):
        ticket, end = writes.popleft()
        expect_ok((yield ticket), f"write {op.path}")
        op.gapless = end
