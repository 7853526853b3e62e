"""Carries out the steps of one `run`, a kind at a time, so that they share round trips and listings."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import TypeVar

from packhorse.shared.errors import Code, FileFailure
from packhorse.shared.files.adapting import verify_size
from packhorse.shared.files.endpoint import Entry, Op, Read, Remove, Rename, Stat, Write
from packhorse.transfer_worker.protocols.ftp import lookup
from packhorse.transfer_worker.protocols.ftp.control import Ticket
from packhorse.transfer_worker.protocols.ftp.formats import FOLDER
from packhorse.transfer_worker.protocols.ftp.replies import refusal
from packhorse.transfer_worker.protocols.ftp.session import Session
from packhorse.transfer_worker.protocols.ftp.transfers import download, name_taken, upload

AnyOp = TypeVar("AnyOp", bound=Op)
Located = list[tuple[AnyOp, str]]


def run(session: Session, ops: Sequence[Op]) -> None:
    session.prepare(len(ops))
    _stat(session, _located(session, ops, Stat))
    _read(session, _located(session, ops, Read))
    _write(session, _located(session, ops, Write))
    _rename(session, _located(session, ops, Rename))
    _remove(session, _located(session, ops, Remove))


def _stat(session: Session, ops: Located[Stat]) -> None:
    answers = lookup.look(session, {path for _, path in ops})
    for op, path in ops:
        if isinstance(answer := answers[path], Entry):
            op.entry = answer
        else:
            op.error = answer


def _read(session: Session, ops: Located[Read]) -> None:
    refused = []
    for op, path in ops:
        with _failing(op):
            if error := download(session, op, path):
                op.error = error
                refused.append((op, path))
    _tell_the_absent(session, refused)


def _write(session: Session, ops: Located[Write]) -> None:
    taken = lookup.listed_among(session, {path for op, path in ops if not (op.overwrite or op.offset)})
    folder_failure = cache(partial(lookup.folder_failure, session))
    sizes = []
    for op, path in ops:
        with _failing(op):
            if path in taken and not (op.overwrite or op.offset):
                raise name_taken(f"write {op.path}")
            if error := upload(session, op, path):
                failure = folder_failure(posixpath.dirname(path))
                raise failure if failure and lookup.is_absent(failure) else error
            taken.add(path)
            if not op.size_verified:
                sizes.append((op, lookup.Question(session, "SIZE", path)))
    for op, question in sizes:
        with _failing(op):
            verify_size(op, question.size())


def _rename(session: Session, ops: Located[Rename]) -> None:
    """RNTO may clobber, so the name is asked for just before. It never goes out ahead of RNFR's reply:
    after a refused RNFR, a server may still have an earlier file in hand."""
    targets = {}
    for op, _ in ops:
        with _failing(op):
            targets[id(op)] = session.locate(op.to)
    moves = [(op, path, targets[id(op)]) for op, path in ops if not op.error]
    taken = lookup.listed_among(session, {to for op, _, to in moves if not op.overwrite})
    endings: list[tuple[Rename, str, Ticket]] = []
    for op, path, to in moves:
        there = None if op.overwrite else lookup.ask_if_there(session, to)
        reply = session.control.ask("RNFR", path)
        if there and (there.answer() or to in taken):
            op.error = name_taken(_renaming(op))
            session.control.ask("NOOP")  # Takes the 503 that a strict server has for anything but RNTO.
        elif reply.code == 350:
            endings.append((op, to, session.control.send("RNTO", to)))
            taken.add(to)
        else:
            op.error = refusal(reply, _renaming(op))
    refused = [(op, to, ticket.wait()) for op, to, ticket in endings if not ticket.wait().ok]
    obstacles = lookup.look(session, {to for _, to, _ in refused})
    for op, to, reply in refused:
        op.error = refusal(reply, _renaming(op))
        # On NAME_TAKEN, a caller that overwrites moves the obstacle aside, which must never befall a folder.
        if op.overwrite and obstacles[to] == FOLDER:
            op.error = FileFailure(Code.REFUSED, f"Could not {_renaming(op)}: a folder has that name.")
        elif isinstance(obstacles[to], Entry):
            op.error = FileFailure(Code.NAME_TAKEN, f"{op.error} That name exists.")
    _tell_the_absent(session, [(op, path) for op, path, _ in moves if op.error])


def _remove(session: Session, ops: Located[Remove]) -> None:
    for op, ticket in [(op, session.control.send("DELE", path)) for op, path in ops]:
        if not ticket.wait().ok:
            op.error = refusal(ticket.wait(), f"remove {op.path}")
    _tell_the_absent(session, [(op, path) for op, path in ops if op.error])


def _tell_the_absent(session: Session, refused: Located[AnyOp]) -> None:
    answers = lookup.look(session, {path for _, path in refused})
    for op, path in refused:
        if lookup.is_absent(answers[path]):
            op.error = FileFailure(Code.NOT_FOUND, f"{op.error} There is no such file.")


def _located(session: Session, ops: Sequence[Op], kind: type[AnyOp]) -> Located[AnyOp]:
    located = []
    for op in ops:
        if isinstance(op, kind):
            op.error = None
            with _failing(op):
                located.append((op, session.locate(op.path)))
    return located


def _renaming(op: Rename) -> str:
    return f"rename {op.path} to {op.to}"


@contextmanager
def _failing(op: Op) -> Iterator[None]:
    try:
        yield
    except FileFailure as failure:
        op.error = failure
