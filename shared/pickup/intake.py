"""From the bytes of a file that has arrived to a durable copy and a row in the ledger."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

from shared.endpoints.endpoint import Endpoint, Writable
from shared.endpoints.resuming import OVERLAP, WORTH_RESUMING, Checkpoints, Overlap
from shared.endpoints.samples import compare_samples
from shared.errors import Code, Failure, FileFailure
from shared.pickup import growth, seen_files, settling_files
from shared.pickup.settling import is_recent
from shared.pickup.sink import SETTINGS_CHANGED, Copy, Digest, Found, Note, SourceState, Taken
from shared.process import crash_points
from shared.runs import claims, ledger
from shared.runs.attempt import Attempt
from shared.runs.ledger import NewFile
from shared.store import Store, new_key
from shared.store.write_behind import WriteBehind


class Intake:
    """The sink of a pickup that runs under `attempt`."""

    reads_from_the_start = False

    def __init__(self, attempt: Attempt, store: Store) -> None:
        self._attempt, self._store = attempt, store
        self._writes: Store | WriteBehind = store
        self._step_id = attempt.step.id
        self.run_id = attempt.run_id
        self._has_taken_files = False

    def recall(self) -> SourceState:
        step, run = self._attempt.step, self._attempt.run
        known = SourceState({}, step.surveyed, [], {}, run.started_at)
        if self._attempt.claim.source_remembers_nothing:
            return known
        with self._attempt.unfenced_transaction() as tx:
            unfinished = seen_files.unfinished_copies(tx, self._step_id)
            settling = settling_files.recall(tx, self._step_id)
            rows = seen_files.recall(tx, self._step_id)
        return replace(known, seen_files=dict(rows), unfinished=unfinished, settling=settling)

    def expect_bytes(self, size: int) -> None:
        self._attempt.expect_bytes(size)

    def begin(self, files: Sequence[Found]) -> list[Copy]:
        if self._has_taken_files:
            self._attempt.yield_slot()
        copies = [Copy(new_key(), found) for found in files]
        with self._attempt.transaction() as tx:
            seen_files.begin_copies(tx, self._step_id, [(copy.key, copy.found) for copy in copies])
        return copies

    @contextmanager
    def open(self, copy: Copy) -> Iterator[Writable]:
        # A file that was written just now could be written again without its size or time changing.
        is_stable = copy.found.entry.version or not is_recent(copy.found.entry.mtime, self.now())
        crash_points.reach("before_copy")
        with self._writes.create(copy.key, copy.found.entry.size) as file:
            digest = Digest(file)
            known = self._take_over(copy.base, digest) if copy.base else b""

            def checkpoint() -> None:
                if is_stable:
                    self._checkpoint(copy, digest)

            progress = _Progress(digest, self._attempt, copy.found.path, checkpoint)
            try:
                with Overlap(known, progress).open() as writer:
                    yield writer
            finally:
                if WORTH_RESUMING <= digest.size < (copy.found.entry.size or 0):
                    checkpoint()
        copy.size, copy.sha256 = digest.size, digest.sha256

    @contextmanager
    def writing_behind(self) -> Iterator[None]:
        try:
            with WriteBehind(self._store) as self._writes:
                yield
        finally:
            self._writes = self._store

    def _take_over(self, base: Copy, digest: Digest) -> bytes:
        """Copy the base up to its checkpoint, and return its end. Its writer may be frozen, and go on."""
        with self._store.open(base.key) as file:
            while piece := file.read(min(1 << 20, base.size - digest.size)):
                self._attempt.raise_if_stopped()
                digest.write(piece)
            if digest.sha256 != base.sha256:
                raise FileFailure(Code.STORE_FAILED, "The part from an earlier attempt is damaged.")
            file.seek(base.size - OVERLAP)
            return file.read(OVERLAP)

    def _checkpoint(self, copy: Copy, digest: Digest) -> None:
        """Needs no sync: a part that a power cut has damaged no longer has this hash."""
        copy.size, copy.sha256 = digest.size, digest.sha256
        with self._attempt.transaction() as tx:
            seen_files.checkpoint(tx, copy)
        crash_points.reach("after_pickup_checkpoint")

    def may_resume(self, part: Copy, endpoint: Endpoint) -> bool:
        try:
            with self._store.open(part.key) as ours:
                compare_samples(endpoint, part.found.location, ours, part.size)
        except FileFailure:
            return False
        return True

    def salvage(self, copy: Copy) -> bool:
        size = self._store.size(copy.key)
        if size is None or size != copy.found.entry.size:
            return False
        digest = Digest()
        with self._store.open(copy.key) as file:
            shutil.copyfileobj(file, digest)
        copy.size, copy.sha256 = digest.size, digest.sha256
        return True

    def commit(self, taken: Sequence[Taken]) -> None:
        new = [each for each in taken if each.is_new]
        files = [
            NewFile(t.relative_path, t.copy.size, t.copy.found.entry.mtime, t.copy.sha256, t.copy.key)
            for t in new
        ]
        grown = self._grown_into(files)
        if new:
            self._store.sync([file.store_key for file in files])
        with self._attempt.transaction() as tx:
            rows = ledger.record_files(tx, self._attempt.job, self.run_id, files) if new else []
            growth.report(tx, self._attempt.job, self.run_id, grown)
            for each, row in zip(new, rows, strict=True):
                for path, seen_file in each.seen_files.items():
                    each.seen_files[path] = replace(seen_file, file_id=row.id, arrived_at=row.arrived_at)
            seen_files.remember(
                tx, self._step_id, {path: s for t in taken for path, s in t.seen_files.items()}
            )
            # In this transaction, or a crash would leave them to be salvaged as new files.
            ledger.give_up_keys(tx, [each.copy.key for each in taken if not each.is_new])
        self._attempt.bytes_in_flight = 0
        self._has_taken_files |= bool(new)

    def _grown_into(self, files: Sequence[NewFile]) -> list[int]:
        """The earlier files that have turned out to be only the start of these."""
        if not files:
            return []
        with self._attempt.unfenced_transaction() as tx:
            shorter = growth.shorter_versions(tx, self._attempt.job.id, files)
        return [each.id for each in shorter if each.is_start_of_later(self._store)]

    def discard(self, copies: Sequence[Copy]) -> None:
        if not copies:
            return
        with self._attempt.transaction() as tx:
            keys = ledger.give_up_keys(tx, [copy.key for copy in copies])
        self._store.remove_all(keys)

    def report_lost(self, copy: Copy) -> None:
        with self._attempt.transaction() as tx:
            seen_files.mark_lost(tx, copy.key, self._attempt.claim.token)

    def note(self, changes: Note) -> None:
        with self._attempt.transaction() as tx:
            growth.report(
                tx, self._attempt.job, self.run_id, seen_files.files_at(tx, self._step_id, changes.grown)
            )
            seen_files.forget(tx, self._step_id, changes.forget)
            seen_files.remember(tx, self._step_id, changes.remember)
            seen_files.mark_missing(tx, self._step_id, changes.missing, True)
            seen_files.mark_missing(tx, self._step_id, changes.back, False)
            settling_files.record(tx, self._step_id, changes.settling, changes.settled)
            if changes.surveyed:
                seen_files.mark_surveyed(tx, self._step_id)

    def require_same_settings(self) -> None:
        with self._attempt.transaction() as tx:
            if not claims.has_same_settings(tx, self._attempt.claim):
                raise Failure(Code.INTERRUPTED, SETTINGS_CHANGED)

    def now(self) -> datetime:
        return self._attempt.now()

    def raise_if_stopped(self) -> None:
        self._attempt.raise_if_stopped()


class _Progress:
    def __init__(self, digest: Digest, attempt: Attempt, path: str, checkpoint: Callable[[], None]) -> None:
        self._digest, self._attempt, self._path, self._checkpoint = digest, attempt, path, checkpoint
        self._checkpoints = Checkpoints(digest.size)

    def write(self, data: bytes, /) -> None:
        self._digest.write(data)
        self._attempt.current_file = self._path
        self._attempt.bytes_in_flight += len(data)
        if self._checkpoints.is_due(self._digest.size):
            self._checkpoint()
