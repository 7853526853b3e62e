"""A mailbox as its partner sees it: folders and names. Every query is bound to this one mailbox."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from psycopg.errors import ForeignKeyViolation

from sftp_server import limits, queries
from sftp_server.holds import Holds
from sftp_server.refusals import Denied, NoRoom, NotFound, Refusal
from shared.db.pool import Database, Tx
from shared.definitions.connections.mailbox import MailboxConnection
from shared.endpoints.paths import from_bytes, tidy
from shared.mailboxes import entries, layout
from shared.mailboxes.entries import Entry, State
from shared.mailboxes.readiness import vouches
from shared.store import Store

_PAGE = 500


def resolve(raw: bytes) -> str:
    """A client's path, as the mailbox spells it."""
    parts: list[str] = []
    for part in from_bytes(raw).split("/"):
        if part == ".." and not parts:
            raise Denied("That path leads out of the mailbox.")
        if part == "..":
            parts.pop()
        elif part not in ("", "."):
            parts.append(part)
    path = tidy("/".join(parts))
    entries.check_length(path)
    return path


@dataclass(frozen=True)
class Listed:
    """A file, or a folder. The folders that jobs name have no `entry`."""

    path: str
    entry: Entry | None

    @property
    def is_folder(self) -> bool:
        return self.entry is None or self.entry.state is State.FOLDER

    @property
    def mtime(self) -> datetime:
        return self.entry.mtime if self.entry else datetime.now(UTC)


@dataclass
class Mailbox:
    database: Database
    store: Store
    account: MailboxConnection
    open_files: threading.Semaphore
    """Shared by the mailbox's sessions."""

    @property
    def id(self) -> int:
        return self.account.id

    @contextmanager
    def reading(self) -> Iterator["Tree"]:
        with self.database.transaction() as tx:
            yield Tree(tx, self.id)

    @contextmanager
    def changing(self) -> Iterator["Tree"]:
        try:
            with self.reading() as tree:
                entries.lock(tree.tx, self.id)
                yield tree
        except ForeignKeyViolation:
            raise Denied("The mailbox has been deleted.") from None

    def list(self, folder: str) -> Iterator[Listed]:
        """Refuses at once if that is no folder, and then reads a page at a time."""
        with self.reading() as tree:
            if not tree.get(folder).is_folder:
                raise NotFound("That is a file, not a folder.")
            of_jobs = {each for each in tree.layout.folders if each and entries.folder_of(each) == folder}
        return self._pages(folder, of_jobs)

    def _pages(self, folder: str, of_jobs: set[str]) -> Iterator[Listed]:
        after = None
        while True:
            with self.database.transaction() as tx:
                page = queries.page(tx, self.id, folder, after, _PAGE)
            of_jobs -= {entry.path for entry in page}
            yield from (Listed(entry.path, entry) for entry in page)
            if len(page) < _PAGE:
                break
            after = page[-1].path
        yield from (Listed(path, None) for path in sorted(of_jobs))


class Tree:
    """The mailbox within one transaction."""

    def __init__(self, tx: Tx, mailbox_id: int) -> None:
        self.tx, self._id = tx, mailbox_id

    @cached_property
    def layout(self) -> layout.Layout:
        return layout.read(self.tx, self._id)

    def find(self, path: str) -> Listed | None:
        entry = entries.find(self.tx, self._id, path) if path else None
        return Listed(path, entry) if entry or not path or path in self.layout.folders else None

    def get(self, path: str) -> Listed:
        if (found := self.find(path)) is None:
            raise NotFound
        return found

    def file(self, path: str) -> Entry:
        found = self.get(path)
        if found.entry is None or found.is_folder:
            raise Refusal("That is a folder.")
        return found.entry

    def add(self, state: State, path: str) -> Entry:
        self._prepare_folder_for(path)
        if queries.usage(self.tx, self._id).entries >= limits.ENTRIES_PER_MAILBOX:
            raise NoRoom(
                f"The mailbox is full: it may hold {limits.ENTRIES_PER_MAILBOX:,} files and folders."
            )
        return entries.add(self.tx, self._id, state, path)

    def make_folder(self, path: str) -> None:
        if self.find(path):
            raise Refusal("That name exists already.")
        self.add(State.FOLDER, path)

    def remove_folder(self, path: str) -> None:
        found = self.get(path)
        if not found.is_folder:
            raise NotFound("That is a file, not a folder.")
        if found.entry is None or path in self.layout.folders:
            raise Denied("This folder is part of the mailbox.")
        if queries.page(self.tx, self._id, path, None, 1):
            raise Refusal("The folder is not empty.")
        entries.remove(self.tx, [found.entry.id])

    def remove_file(self, path: str) -> None:
        entry = self.file(path)
        if entry.delivery_id and not entry.is_marker:
            entries.pass_markers_on(self.tx, [entry.delivery_id])
        entries.remove(self.tx, [entry.id])
        entries.relist(self.tx, self._id)
        if entry.state is State.PARTIAL:  # It may have held back the files that share its marker.
            entries.look_again(self.tx, [self._id])

    def replace(self, path: str) -> None:
        """Free a name for a new file. An upload that only waits for its job is not lost by that."""
        if self.find(path) is None:
            return
        entry = self.file(path)
        if entry.state is State.OFFERED:
            raise Denied("That file is for you to collect, and can't be written.")
        # Some clients make an empty file first, and then write it.
        if entry.state is State.UPLOADED and (entry.size or not entry.is_held) and self._is_ready(entry):
            queries.unlist(self.tx, entry.id)
        else:
            entries.remove(self.tx, [entry.id])

    def rename(self, path: str, to: str, overwrite: bool, holds: Holds, open_ids: set[int]) -> list[int]:
        """Return the uploads that have moved. They are held anew. The session is writing `open_ids`."""
        found = self.get(path)
        if found.entry is None or path in self.layout.folders:
            raise Denied("This folder is part of the mailbox.")
        if to == path:
            return []
        if to.startswith(path + "/"):
            raise Refusal("A folder can't be moved into itself.")
        if self.find(to) and (found.is_folder or not overwrite):
            raise Refusal("That name exists already.")
        self.replace(to)
        self._prepare_folder_for(to)
        moved = [found.entry, *(queries.below(self.tx, self._id, path) if found.is_folder else ())]
        for entry in moved:
            self._move(entry, to + entry.path.removeprefix(path), entry.id in open_ids)
        entries.relist(self.tx, self._id)
        uploads = [entry.id for entry in moved if entry.state is State.UPLOADED]
        holds.forget_replies(set(uploads))
        for id in uploads:
            queries.hold(self.tx, id, holds.duration())
        return uploads

    def _move(self, entry: Entry, to: str, is_open: bool) -> None:
        entries.check_length(to)
        # The client would take the rename's success for the upload's.
        if entry.state is State.PARTIAL and not is_open and self.layout.taker_of(to):
            raise Denied("That upload is not whole. Finish it, or send it again, before it gets this name.")
        queries.move(self.tx, entry.id, to)

    def _is_ready(self, upload: Entry) -> bool:
        taker = self.layout.taker_of(upload.path, upload.changed_at)
        marker = taker and taker.marker_of(upload.path)
        found = marker and entries.find(self.tx, self._id, marker)
        return taker is not None and (not marker or bool(found and vouches(taker, found, upload)))

    def _prepare_folder_for(self, path: str) -> None:
        """A job's folder gets a row, so that what lies in it stays in reach if the job changes."""
        folder = self.find(entries.folder_of(path))
        if folder is None or not folder.is_folder:
            raise NotFound("No such folder.")
        if folder.entry is None:
            entries.make_folders(self.tx, self._id, folder.path)
