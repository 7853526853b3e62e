"""What a folder holds, and what is at a path. All paths here are the server's full ones.

FTP answers 550 both for "not there" and for "not for you", so only a listing shows that nothing is there.
"""

import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from packhorse.shared.errors import Code, FileFailure
from packhorse.shared.files.endpoint import Entry
from packhorse.transfer_worker.protocols.ftp import listing
from packhorse.transfer_worker.protocols.ftp.control import Ticket
from packhorse.transfer_worker.protocols.ftp.formats import FOLDER, Named, parse_facts, parse_size, parse_time
from packhorse.transfer_worker.protocols.ftp.replies import encoding_hint, refusal
from packhorse.transfer_worker.protocols.ftp.session import Session

Answer = Entry | FileFailure

_AT_ONCE = 2000


class Question:
    """Asks about one file by name. The reply is read only when it is needed."""

    def __init__(self, session: Session, verb: str, path: str) -> None:
        self._session, self._verb, self._path = session, verb, path
        self._ticket: Ticket | None = None
        if verb not in session.lacks:
            with suppress(FileFailure):  # A listed name may be one that no command can carry.
                self._ticket = session.control.send(verb, path)

    def size(self) -> int | None:
        return parse_size(lines[-1][4:]) if (lines := self.answer()) else None

    def time(self) -> float | None:
        return parse_time(lines[-1][4:]) if (lines := self.answer()) else None

    def entry(self) -> Entry | None:
        facts = (parse_facts(line.removeprefix("250-").lstrip(" ")) for line in self.answer()[1:-1])
        return next((named[1] for named in facts if named), None)

    def answer(self) -> list[str]:
        """The lines of the reply, or none if it was a refusal."""
        if self._ticket is None:
            return []
        if (reply := self._ticket.wait()).is_unknown_command and self._path.isascii():
            self._session.lacks.add(self._verb)
        if reply.ok:
            self._session.answering_folders.add(posixpath.dirname(self._path))
            return reply.lines
        if reply.is_denial:
            self._session.secretive_folders.add(posixpath.dirname(self._path))
        return []


def ask_if_there(session: Session, path: str) -> Question:
    return Question(session, "SIZE" if "MLST" in session.lacks else "MLST", path)


def contents(session: Session, folder: str) -> Iterator[Named]:
    """Other calls may be made between any two entries."""
    named = (
        (name, entry)
        for name, entry in _listed(session, folder)
        if name not in ("", ".", "..") and "/" not in name and "\0" not in name
    )
    while batch := list(islice(named, _AT_ONCE)):
        yield from _completed(session, folder, batch)


def look(session: Session, paths: Collection[str]) -> dict[str, Answer]:
    """Follows links. The code is NOT_FOUND only where nothing is there."""
    answers: dict[str, Answer] = dict(_by_name(session, paths))
    unanswered: dict[str, set[str]] = {}
    for path in paths:
        if path in answers:
            continue
        folder, name = posixpath.split(path)
        if name and path != session.locate(""):
            unanswered.setdefault(folder, set()).add(name)
        else:
            answers[path] = folder_failure(session, path) or FOLDER
    for folder, names in unanswered.items():
        answers |= {
            posixpath.join(folder, name): found for name, found in _in_listing(session, folder, names)
        }
    return answers


def listed_among(session: Session, paths: Collection[str]) -> set[str]:
    """Those that listings show, in the folders where a question by name is not known to get an answer."""
    found: set[str] = set()
    for folder in {posixpath.dirname(path) for path in paths} - session.answering_folders:
        with suppress(FileFailure):
            listed = (posixpath.join(folder, name) for name, _ in _listed(session, folder))
            found.update(path for path in listed if path in paths)
    return found


def is_absent(answer: Answer | None) -> bool:
    return isinstance(answer, FileFailure) and answer.code is Code.NOT_FOUND


def can_enter(session: Session, folder: str) -> bool:
    with suppress(FileFailure):
        return session.control.ask("CWD", folder).ok
    return False


def folder_failure(session: Session, folder: str) -> FileFailure | None:
    """Enter the folder, or tell why that can't be done."""
    if (reply := session.control.ask("CWD", folder)).ok:
        return None
    above, name = posixpath.split(folder)
    if name and above:
        [(_, found)] = _in_listing(session, above, {name})
        if is_absent(found) or (isinstance(found, Entry) and found.kind == "file" and found.size is not None):
            return FileFailure(Code.NOT_FOUND, f"The server has no folder {folder}.{encoding_hint(folder)}")
    return refusal(reply, f"enter the folder {folder}")


def _listed(session: Session, folder: str) -> Iterator[Named]:
    def enter() -> None:
        if failure := folder_failure(session, folder):
            raise failure

    return listing.entries(session, f"list {folder}", enter)


def _completed(session: Session, folder: str, batch: list[Named]) -> list[Named]:
    """Ask for what the listing left out. LIST's times stop at minutes or days, and would hide a rewrite."""
    is_exact = "MLSD" not in session.lacks
    vague = {
        name: entry
        for name, entry in batch
        if entry.kind == "file" and not (is_exact and entry.size is not None and entry.mtime is not None)
    }
    session.prepare(len(vague))
    paths = {name: posixpath.join(folder, name) for name in vague}
    times = {name: Question(session, "MDTM", paths[name]) for name in vague}
    sizes = {name: Question(session, "SIZE", paths[name]) for name in vague if vague[name].size is None}
    better = {}
    for name, entry in vague.items():
        size, mtime = sizes[name].size() if name in sizes else entry.size, times[name].time()
        if entry is listing.UNTOLD and size is None and can_enter(session, paths[name]):
            better[name] = FOLDER
        else:
            better[name] = Entry("file", size, entry.mtime if mtime is None else mtime)
    return [(name, better.get(name, entry)) for name, entry in batch]


def _by_name(session: Session, paths: Collection[str]) -> Iterator[tuple[str, Entry]]:
    """The paths of which the server tells all, with no listing."""
    rest = []
    for path, question in [(path, Question(session, "MLST", path)) for path in paths]:
        entry = question.entry()
        if entry and entry.kind != "link" and (entry == FOLDER or None not in (entry.size, entry.mtime)):
            yield path, entry
        elif entry or "MLST" in session.lacks:
            rest.append(path)
    sizes = {path: Question(session, "SIZE", path) for path in rest}
    times = {path: Question(session, "MDTM", path) for path in rest if sizes[path].size() is not None}
    for path, question in times.items():
        if (mtime := question.time()) is not None:
            yield path, Entry("file", sizes[path].size(), mtime)


def _in_listing(session: Session, folder: str, names: set[str]) -> list[tuple[str, Answer]]:
    listed: dict[str, Entry] = {}
    shows_dot_files, some_file, failure = False, None, None
    try:
        for name, entry in _listed(session, folder):
            shows_dot_files = shows_dot_files or name.startswith(".")
            if name in names:
                listed[name] = entry
            elif entry.kind == "file":
                some_file = name
    except FileFailure as caught:
        failure = caught
    if is_absent(failure):
        assert failure
        return [(name, failure) for name in names]
    listed = dict(_completed(session, folder, list(listed.items())))
    # A listing may show some dot files and hide others, so it isn't believed on its own.
    shows_dot_files = shows_dot_files and folder not in session.secretive_folders
    answers: list[tuple[str, Answer]] = []
    for name in names:
        path = posixpath.join(folder, name)
        may_be_hidden = bool(failure) or (name.startswith(".") and not shows_dot_files)
        if name in listed and listed[name].kind != "link":
            answers.append((name, listed[name]))
        elif name in listed or may_be_hidden:
            answers.append((name, _unlisted(session, path, listed.get(name), some_file, failure)))
        else:
            answers.append((name, _nothing_at(path)))
    return answers


def _unlisted(
    session: Session, path: str, link: Entry | None, neighbour: str | None, failure: FileFailure | None
) -> Answer:
    """For what a listing can't settle. A refusal by name counts only where such questions get answers."""
    if (size := Question(session, "SIZE", path).size()) is not None:
        return Entry("file", size, Question(session, "MDTM", path).time())
    if can_enter(session, path):
        return FOLDER
    if link:
        return link
    folder = posixpath.dirname(path)
    if folder not in session.answering_folders:
        if neighbour:
            ask_if_there(session, posixpath.join(folder, neighbour)).answer()
        elif not failure and Question(session, "MLST", folder).answer():
            session.answering_folders.add(folder)
    if folder in session.answering_folders and not ask_if_there(session, path).answer():
        return _nothing_at(path)
    return failure or FileFailure(Code.REFUSED, f"The server won't tell whether {path} exists.")


def _nothing_at(path: str) -> FileFailure:
    return FileFailure(Code.NOT_FOUND, f"The server has no {path}.{encoding_hint(path)}")
