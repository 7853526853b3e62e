"""Takes a source's new files: wait until settled, copy, check, commit, and only then touch the source."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from packhorse.shared.errors import Code, Failure, FileFailure
from packhorse.shared.files.cleanup import Cleanup
from packhorse.shared.files.endpoint import Endpoint, Entry, Read
from packhorse.shared.files.globs import Glob
from packhorse.shared.files.looks import Blank, look
from packhorse.shared.files.resuming import BROKE_OFF, WORTH_RESUMING
from packhorse.shared.files.sink import Copy, Found, Memory, Sighting, Sink, Taken
from packhorse.shared.files.survey import Survey, survey
from packhorse.shared.model import Source
from packhorse.shared.templates import Naming

BATCH_FILES = 500
BATCH_BYTES = 256 << 20
SETTLE_LOOKS = 6


def wanted(source: Source, memory: Memory, files: Sequence[Found], run_id: int) -> list[Found]:
    """The files that must be read, to take them or to compare them, oldest first."""

    def must_read(found: Found) -> bool:
        seen = memory.sightings.get(found.location)
        if seen is None:
            return memory.surveyed or source.existing == "take"
        if not seen.resembles(found.entry) or seen.state == "aside":
            return True
        if seen.state == "moved":
            return False
        owed_cleanup = source.after_pickup != "keep" and seen.sha256 is not None
        return owed_cleanup or found.entry.mtime is None or _is_due_again(source, seen, run_id)

    return sorted(filter(must_read, files), key=lambda found: (found.entry.mtime or 0, found.path))


def _is_due_again(source: Source, seen: Sighting, run_id: int) -> bool:
    return source.take == "all" and seen.state == "kept" and seen.run_id != run_id


class Pickup:
    """One attempt. A file that fails is put in `failures`, and the rest go on."""

    def __init__(self, endpoint: Endpoint, source: Source, sink: Sink, naming: Naming) -> None:
        self._endpoint, self._source, self._sink = endpoint, source, sink
        self._glob = Glob(source.path, source.ignore_case)
        self._memory = sink.recall()
        self._resumable: dict[Found, Copy] = {}
        self.failures: dict[str, FileFailure] = {}
        self._cleanup = Cleanup(endpoint, source, sink, naming, self.failures)

    def run(self, has_taken_files: bool) -> None:
        listing, files = self._look()
        self._cleanup.expect(listing)
        salvaged = self._resolve_unfinished(files)
        pending = wanted(self._source, self._memory, list(files.values()), self._sink.run_id)
        self._update_memory(listing, files)
        if self._source.needs_a_file and not (files or salvaged or has_taken_files or self.failures):
            raise Failure(Code.NO_FILES, f"No file matches {self._source.path}.")
        for _ in range(SETTLE_LOOKS):
            if pending:
                pending = self._take_settled(pending)
        self._sink.discard(list(self._resumable.values()))
        for found in pending:
            self.failures[found.path] = FileFailure(Code.FILE_UNSETTLED, f"{found.path} is still changing.")

    def _look(self) -> tuple[Survey, dict[str, Found]]:
        doomed = {path for path, seen in self._memory.sightings.items() if seen.state == "doomed"}
        listing = survey(self._endpoint, self._source, unmarked=doomed)
        self.failures.update(listing.failures)
        files = {path: Found(path, path, entry) for path, entry in listing.ready.items()}
        origins = {path: seen.origin for path, seen in self._memory.sightings.items() if seen.origin}
        for location, entry in look(self._endpoint, origins).items():
            if isinstance(entry, Entry):
                files[location] = Found(location, origins[location], entry)
        return listing, files

    def _resolve_unfinished(self, files: dict[str, Found]) -> list[Copy]:
        """A mailbox that lets a file be read once leaves an interrupted copy as the only one."""
        by_progress = sorted(self._memory.unfinished, key=lambda copy: copy.size)
        furthest = {copy.found.location: copy for copy in by_progress}
        looks = look(self._endpoint, furthest.keys() - files.keys())
        gone = [furthest[location] for location, answer in looks.items() if answer is Blank.ABSENT]
        self._resumable = {
            copy.found: copy
            for location, copy in furthest.items()
            if files.get(location) == copy.found
            and copy.found.entry.mtime is not None
            and copy.size >= WORTH_RESUMING
        }
        kept = {copy.key for copy in [*gone, *self._resumable.values()]}
        self._sink.discard([copy for copy in by_progress if copy.key not in kept])
        whole = []
        for copy in gone:
            if self._sink.salvage(copy):
                whole.append(copy)
            else:
                self._report_vanished(copy)
        self._commit(whole)
        return whole

    def _update_memory(self, listing: Survey, files: dict[str, Found]) -> None:
        sightings, remember = self._memory.sightings, {}
        if not self._memory.surveyed and self._source.existing == "skip":
            for path, found in files.items():
                remember[path] = Sighting(
                    "kept", found.entry.size, found.entry.mtime, run_id=self._sink.run_id
                )
        absent = set() if listing.failures else sightings.keys() - listing.listed - files.keys()
        cleaned = {path for path in absent if sightings[path].state == "doomed"}
        for path in absent:
            if sightings[path].state == "moved" and not self._glob.matches(path):
                remember[path] = replace(sightings[path], state="shelved")
        missing = [path for path in absent - cleaned - remember.keys() if not sightings[path].missing]
        back = [path for path, seen in sightings.items() if seen.missing and path not in absent]
        surveyed = not self._memory.surveyed and not listing.failures
        if remember or cleaned or missing or back or surveyed:
            self._sink.note(remember, cleaned, missing, back, surveyed)
        for path in cleaned:
            del sightings[path]

    def _take_settled(self, pending: list[Found]) -> list[Found]:
        """Take the files that are as they were at the last look, and return those that are not."""
        settled, changed = pending, []
        if self._source.settle:
            self._sink.sleep(self._source.settle)
            _, files = self._look()
            settled = [found for found in pending if files.get(found.location) == found]
            changed = [now for found in pending if (now := files.get(found.location, found)) != found]
        for batch in _batches(settled):
            copies = self._copy(batch, changed.append)
            changed += self._cleanup.clean(self._commit(copies), self._memory.sightings)
        return changed

    def _copy(self, batch: list[Found], on_change: Callable[[Found], None]) -> list[Copy]:
        """The copies that are whole, of files that did not change meanwhile."""
        copies = self._sink.begin(batch)
        for copy in copies:
            copy.base = self._resumable.pop(copy.found, None)
        resumes_reading = not self._sink.reads_from_the_start
        reads = [
            Read(
                c.found.location,
                partial(self._sink.open, c),
                c.found.entry.size,
                c.offset if resumes_reading else 0,
            )
            for c in copies
        ]
        self._endpoint.run(reads)
        looks = look(self._endpoint, [read.path for read in reads])
        whole, spoiled = [], [copy.base for copy in copies if copy.base]
        for copy, read in zip(copies, reads, strict=True):
            found, after = copy.found, looks[read.path]
            if isinstance(after, Entry) and after.kind == "file" and after != found.entry:
                on_change(replace(found, entry=after))
            elif read.error is None and found.entry.size in (None, copy.size):
                whole.append(copy)
                continue
            elif copy.base and copy.size <= copy.base.size and after is not Blank.ABSENT:
                on_change(found)  # To start over.
            elif after is not Blank.ABSENT:
                short = f"{found.path} gave {copy.size} bytes, but is listed with {found.entry.size}."
                self.failures[found.path] = read.error or FileFailure(Code.SIZE_MISMATCH, short)
                if self.failures[found.path].code in BROKE_OFF and copy.size >= WORTH_RESUMING:
                    continue
            elif read.error is None or read.error.code is not Code.NOT_FOUND:
                self._report_vanished(copy)
                continue
            spoiled.append(copy)
        self._sink.discard(spoiled)
        return whole

    def _commit(self, copies: list[Copy]) -> list[Taken]:
        taken = [self._describe(copy) for copy in copies]
        if taken:
            self._sink.commit(taken)
            self._sink.discard([each.copy for each in taken if not each.is_new])
        for each in taken:
            self._memory.sightings.update(each.sightings)
        return taken

    def _describe(self, copy: Copy) -> Taken:
        found, run_id = copy.found, self._sink.run_id
        seen = self._memory.sightings.get(found.location)
        sighting = Sighting("kept", found.entry.size, found.entry.mtime, copy.sha256, run_id=run_id)
        is_new = True
        if seen and seen.sha256 == copy.sha256 and not _is_due_again(self._source, seen, run_id):
            is_new, sighting = False, replace(sighting, file_id=seen.file_id, arrived_at=seen.arrived_at)
        return Taken(copy, self._glob.below(found.path), is_new, self._cleanup.plan(found, sighting))

    def _report_vanished(self, copy: Copy) -> None:
        message = f"{copy.found.path} left the source before it had been copied whole."
        self.failures[copy.found.path] = FileFailure(Code.FILE_VANISHED, message)
        self._sink.report_lost(copy)


def _batches(files: list[Found]) -> Iterator[list[Found]]:
    batch: list[Found] = []
    size = 0
    for found in files:
        if len(batch) == BATCH_FILES or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(found)
        size += found.entry.size or 0
    if batch:
        yield batch
