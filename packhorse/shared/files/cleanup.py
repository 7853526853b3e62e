"""Deletes or moves the files that a pickup has committed, and never any other.

A name can be given to a new file at any moment. So a file is first set aside under a recorded, unique name,
and checked there; only that name is ever deleted.
"""

import posixpath
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from packhorse.shared.errors import Code, FileFailure
from packhorse.shared.files.endpoint import Endpoint, Entry, Op, Read, Remove, Rename
from packhorse.shared.files.globs import Glob
from packhorse.shared.files.looks import Blank, free_names, look
from packhorse.shared.files.paths import own_name, tidy
from packhorse.shared.files.sink import Digest, Found, Sighting, Sink, Taken
from packhorse.shared.files.survey import Survey
from packhorse.shared.model import Source
from packhorse.shared.templates import marker_for

Namer = Callable[[str, Sighting], str]
"""Expands `move_to` for a path below the source's folder."""


@dataclass
class _Doomed:
    taken: Taken
    aside: str
    at: str
    """Where it is now: `aside`, or its own name on a server that refuses to rename."""
    moved_to: str | None = None

    @property
    def found(self) -> Found:
        return self.taken.copy.found

    @property
    def sighting(self) -> Sighting:
        return self.taken.sightings[self.aside]


class Cleanup:
    def __init__(
        self, endpoint: Endpoint, source: Source, sink: Sink, namer: Namer, failures: dict[str, FileFailure]
    ) -> None:
        self._endpoint, self._source, self._sink = endpoint, source, sink
        self._namer, self._failures = namer, failures
        self._ready: set[str] = set()
        self._marker_users: Counter[str] = Counter()

    def expect(self, listing: Survey) -> None:
        """Learn which files share a marker, so that it goes only with the last of them."""
        if self._source.ready_marker:
            self._ready = set(listing.ready)
            self._marker_users = Counter(marker_for(self._source.ready_marker, path) for path in self._ready)

    def plan(self, found: Found, sighting: Sighting) -> dict[str, Sighting]:
        """What to remember with a file, before its source is touched."""
        aside = replace(sighting, state="aside", origin=found.path)
        if found.location != found.path:
            return {found.location: aside}
        if self._source.after_pickup == "keep":
            return {found.path: sighting}
        doomed = replace(sighting, state="doomed")
        return {found.path: doomed, own_name(posixpath.dirname(found.path), "taken"): aside}

    def clean(self, batch: Sequence[Taken], memory: dict[str, Sighting]) -> list[Found]:
        """Clean up after a committed batch, and return the files that turned out to be other ones."""
        doomed = [
            _Doomed(taken, path, taken.copy.found.location)
            for taken in batch
            for path, sighting in taken.sightings.items()
            if sighting.state == "aside"
        ]
        if not doomed:
            return []
        gone = self._set_aside(doomed)
        same, others, vanished = self._verify([each for each in doomed if each.aside not in gone])
        done = [each for each in doomed if each.aside in gone] + vanished + self._dispose(same)
        restored = self._restore(doomed, but={each.aside for each in done} | others.keys())
        self.remove_markers({each.found.path: each.moved_to for each in done})

        unused = [each.aside for each in doomed if each.at != each.aside]
        vacated = [
            each.found.path
            for each in doomed
            if each.at == each.aside and each.found.path in each.taken.sightings
        ]
        finished = [path for each in done for path in each.taken.sightings]
        forget = {*unused, *vacated, *finished} - restored.keys()
        self._sink.note(restored, forget)
        memory.update(restored)
        for path in forget:
            memory.pop(path, None)
        return list(others.values())

    def remove_markers(self, cleaned: Mapping[str, str | None]) -> None:
        """`cleaned` maps each file that has left to where it was moved, if it was."""
        template, ops = self._source.ready_marker, list[Op]()
        if not template or self._source.after_pickup == "keep":
            return
        for path, moved_to in cleaned.items():
            marker = marker_for(template, path)
            self._marker_users[marker] -= path in self._ready
            self._ready.discard(path)
            if self._marker_users[marker] == 0:
                ops.append(Rename(marker, marker_for(template, moved_to)) if moved_to else Remove(marker))
        self._endpoint.run(ops)
        removals = [Remove(op.path) for op in ops if op.error and isinstance(op, Rename)]
        self._endpoint.run(removals)
        for op in [*ops, *removals]:
            if isinstance(op, Remove) and op.error and op.error.code is not Code.NOT_FOUND:
                self._report(op.path, op.error)

    def _set_aside(self, doomed: list[_Doomed]) -> set[str]:
        """Returns the asides of the files that had gone already."""
        renames = [(each, Rename(each.at, each.aside)) for each in doomed if each.at != each.aside]
        self._sink.tick()
        self._endpoint.run([op for _, op in renames])
        for each, op in renames:
            if op.error is None:
                each.at = each.aside
        return {each.aside for each, op in renames if op.error and op.error.code is Code.NOT_FOUND}

    def _verify(self, doomed: list[_Doomed]) -> tuple[list[_Doomed], dict[str, Found], list[_Doomed]]:
        """Those that are the file that was taken; the other files, by aside; and those that have gone."""
        looks = look(self._endpoint, [each.at for each in doomed])
        # Times count whole seconds, so they tell two versions apart only if the first stood for one.
        times_tell = self._source.settle >= timedelta(seconds=1)
        same, others, vanished, rereads = [], {}, [], []
        for each in doomed:
            entry = looks[each.at]
            if entry is Blank.ABSENT:
                vanished.append(each)
            elif isinstance(entry, Entry) and entry != each.found.entry:
                others[each.aside] = Found(each.at, each.found.path, entry)
            elif isinstance(entry, Entry) and times_tell and None not in (entry.size, entry.mtime):
                same.append(each)
            else:
                digest = Digest()
                rereads.append((each, digest, Read(each.at, digest.open, each.found.entry.size)))
        self._endpoint.run([read for _, _, read in rereads])
        for each, digest, read in rereads:
            if read.error and read.error.code is Code.NOT_FOUND:
                vanished.append(each)
            elif read.error:
                self._report(each.found.path, read.error)
            elif digest.sha256 == each.sighting.sha256:
                same.append(each)
            else:
                others[each.aside] = Found(each.at, each.found.path, each.found.entry)
        return same, others, vanished

    def _dispose(self, doomed: list[_Doomed]) -> list[_Doomed]:
        """Returns those that are now deleted or moved."""
        ops: list[tuple[_Doomed, Op]] = []
        if self._source.after_pickup == "delete":
            ops = [(each, Remove(each.at)) for each in doomed]
        elif self._source.after_pickup == "move":
            ops = [
                (each, Rename(each.at, each.moved_to)) for each in self._plan_moves(doomed) if each.moved_to
            ]
        self._sink.tick()
        self._endpoint.run([op for _, op in ops])
        done = []
        for each, op in ops:
            if op.error is None or (isinstance(op, Remove) and op.error.code is Code.NOT_FOUND):
                done.append(each)
            else:
                self._report(each.found.path, op.error)
        return done

    def _plan_moves(self, doomed: list[_Doomed]) -> list[_Doomed]:
        named, folders = [], set()
        for each in doomed:
            try:
                path = tidy(self._namer(each.taken.below, each.sighting))
                if (folder := posixpath.dirname(path)) not in folders:
                    self._endpoint.makedirs(folder)
                    folders.add(folder)
                named.append((each, path))
            except FileFailure as failure:
                self._report(each.found.path, failure)
        glob, moved = Glob(self._source.path), {}
        for (each, _), path in zip(
            named, free_names(self._endpoint, [path for _, path in named]), strict=True
        ):
            each.moved_to = path
            if glob.matches(path):
                moved[path] = replace(each.sighting, state="moved", origin=None)
        if moved:
            self._sink.note(moved)
        return [each for each, _ in named]

    def _restore(self, doomed: list[_Doomed], but: set[str]) -> dict[str, Sighting]:
        """Give the files that could not be disposed of their names back, so that the partner sees them."""
        stuck = [each for each in doomed if each.at == each.aside and each.aside not in but]
        sightings = {each.found.path: replace(each.sighting, state="doomed", origin=None) for each in stuck}
        if stuck:
            self._sink.note(sightings)
        renames = [Rename(each.aside, each.found.path) for each in stuck]
        self._endpoint.run(renames)
        for each, op in zip(stuck, renames, strict=True):
            if op.error is None:
                each.at = each.found.path
        return {op.to: sightings[op.to] for op in renames if op.error is None}

    def _report(self, path: str, cause: FileFailure) -> None:
        message = f"{path} was taken, but could not be cleaned up. {cause.message}"
        self._failures[path] = FileFailure(Code.CLEANUP_FAILED, message)
