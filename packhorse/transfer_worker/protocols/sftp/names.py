"""Looking up, renaming and removing names, and making folders."""

import posixpath
from itertools import accumulate

from packhorse.shared.errors import Code, FileFailure
from packhorse.shared.files import paths
from packhorse.shared.files.endpoint import Entry, Remove, Rename, Stat
from packhorse.transfer_worker.protocols.sftp import listing, wire
from packhorse.transfer_worker.protocols.sftp.pipeline import Steps
from packhorse.transfer_worker.protocols.sftp.session import (
    Session,
    code_of,
    expect,
    expect_ok,
    is_ok,
    refusal,
)


class Lookout:
    """Tells whether names exist, for one batch. Where stat is forbidden, it lists each folder once."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._listed: dict[str, set[str] | None] = {}
        self._claims: dict[str, object] = {}

    def exists(self, path: str) -> Steps[bool | None]:
        """None if the server won't tell."""
        for kind in wire.Kind.LSTAT, wire.Kind.STAT:
            reply = yield self._session.ask(kind, path)
            if isinstance(reply, Entry) or code_of(reply) is Code.NOT_FOUND:
                return isinstance(reply, Entry)
        folder, name = posixpath.split(paths.tidy(path))
        if folder not in self._listed:
            try:
                self._listed[folder] = {found for found, _ in listing.entries(self._session, folder)}
            except FileFailure:
                self._listed[folder] = None
        names = self._listed[folder]
        return None if names is None else name in names

    def taken(self, path: str, claimant: object) -> Steps[bool]:
        """For a server that may clobber. Two steps would both find a name free, so the first claims it."""
        if self._claims.setdefault(self._session.locate(path), claimant) is not claimant:
            return True
        return bool((yield from self.exists(path)))


def stat(session: Session, op: Stat) -> Steps[None]:
    op.entry = expect(Entry, (yield session.ask(wire.Kind.STAT, op.path)), f"look at {op.path}")


def remove(session: Session, op: Remove) -> Steps[None]:
    expect_ok((yield session.ask(wire.Kind.REMOVE, op.path)), f"remove {op.path}")


def rename(session: Session, op: Rename, lookout: Lookout) -> Steps[None]:
    """Recovery reads NOT_FOUND as "renamed before", so it is the code when, and only when, `path` is gone."""
    action = f"rename {op.path} to {op.to}"
    old, new = session.locate(op.path), session.locate(op.to)
    if op.overwrite and session.has_posix_rename and is_ok((yield session.send(wire.posix_rename(old, new)))):
        return
    if not op.overwrite and not session.is_openssh and (yield from lookout.taken(op.to, op)):
        failure = FileFailure(Code.NAME_TAKEN, f"Could not {action}: that name exists.")
    elif is_ok(reply := (yield session.send(wire.rename(old, new)))):
        return
    else:
        failure = refusal(reply, action)
        # Version 3 has no status for a name that exists.
        if failure.code in (Code.REFUSED, Code.PERMISSION_DENIED) and (yield from lookout.exists(op.to)):
            failure = FileFailure(Code.NAME_TAKEN, f"{failure} That name exists.")
    # On NAME_TAKEN, a caller that overwrites moves the obstacle aside, which must never befall a folder.
    if op.overwrite and failure.code is Code.NAME_TAKEN and (yield from _is_folder(session, op.to)):
        failure = FileFailure(Code.REFUSED, f"Could not {action}: a folder has that name.")
    still_there = yield from lookout.exists(op.path)
    if still_there is False:
        raise FileFailure(Code.NOT_FOUND, f"Could not {action}: the server has no such file.")
    if still_there and failure.code is Code.NOT_FOUND:
        raise FileFailure(Code.REFUSED, f"{failure} The file is there, so the new folder may be missing.")
    raise failure


def makedirs(session: Session, folder: str) -> Steps[None]:
    """Make what is missing below the root. If the server tells nothing, the write that follows will."""
    if (yield from _is_folder(session, folder)):
        return
    tidy = paths.tidy(folder)
    failure = FileFailure(Code.NOT_FOUND, f"The folder {session.locate(folder)} does not exist.")
    for step in accumulate(tidy.split("/"), lambda above, name: f"{above}/{name}"):
        if not step:
            continue
        reply = yield session.send(wire.mkdir(session.locate(step)))
        if is_ok(reply) and step == tidy:
            return
        # The deepest refusal is the telling one: those above it are of folders that exist.
        if code_of(reply) not in (None, Code.NOT_FOUND):
            failure = refusal(reply, f"make the folder {step}")
    if (yield from _is_folder(session, folder)) is False:
        raise failure


def _is_folder(session: Session, folder: str) -> Steps[bool | None]:
    reply = yield session.ask(wire.Kind.STAT, folder)
    if isinstance(reply, Entry) and reply.kind == "folder":
        return True
    if code_of(reply) is not Code.NOT_FOUND:
        reply = yield session.ask(wire.Kind.OPENDIR, folder)
    if isinstance(reply, wire.Handle):
        yield session.close(reply)
        return True
    return False if code_of(reply) is Code.NOT_FOUND else None
