"""The handler of imports: loads the waiting files in order of arrival. One that is bad fails alone."""

import gc
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from zoneinfo import ZoneInfo

from import_worker import queries
from import_worker.continuation import starts_with
from import_worker.destinations import open_destination
from import_worker.loading import NO_ROWS, Load, Loader
from import_worker.progress import watched
from import_worker.queries import WaitingLoad
from import_worker.readers import Reject, bad_data
from shared.definitions import kinds
from shared.definitions.steps import Import
from shared.errors import Code, FileFailure, report_failures
from shared.runs import ledger
from shared.runs.attempt import Attempt
from shared.store import Store


def import_files(attempt: Attempt, store: Store) -> None:
    definition = attempt.step.definition_as(Import)
    with attempt.unfenced_transaction() as tx:
        may_grow = definition.mode == "append" and queries.keeps_its_files(tx, attempt.job.id)
    with open_destination(attempt.connection) as destination:
        loader = Loader(destination, definition, ZoneInfo(attempt.job.timezone), attempt.raise_if_stopped)
        for group in _groups(attempt, together=definition.mode == "replace_batch"):
            sizes_before = accumulate((waiting.size for waiting in group), initial=0)
            loads = [
                Load(
                    id=waiting.id,
                    receipt=waiting.receipt,
                    file_id=waiting.file_id,
                    name=waiting.name,
                    size=waiting.size,
                    arrived_at=waiting.arrived_at,
                    open=watched(partial(store.open, waiting.store_key), attempt, waiting.name, before),
                    rejects=_Rejects(attempt, waiting.id),
                )
                for waiting, before in zip(group, sizes_before, strict=False)
            ]
            incomplete = _incomplete(attempt, group) if definition.mode == "replace_batch" else None
            failure = incomplete or _lost(attempt, store, group)
            if may_grow and not failure:
                _compare_with_other_versions(attempt, store, group[0], loads[0])
            _record(attempt, loads, failure or (None if loads[0].result else _try(loader, loads)))
            gc.collect()  # A file's rows hang in cycles, and this worker seldom collects by itself.
    with attempt.unfenced_transaction() as tx:
        attempt.result = queries.totals(tx, attempt.run_id)
        failed = queries.failed_loads(tx, attempt.run_id)
    report_failures(
        [(each["name"], FileFailure(Code(each["code"]), each["message"])) for each in failed], attempt.result
    )


def _groups(attempt: Attempt, together: bool) -> Iterator[list[WaitingLoad]]:
    has_progressed = False
    while True:
        with attempt.transaction() as tx:
            group = (
                queries.next_batch(tx, attempt.step.id)
                if together
                else queries.next_load(tx, attempt.step.id)
            )
        if not group:
            return
        if has_progressed:
            attempt.yield_slot()
        yield group
        has_progressed = True


def _incomplete(attempt: Attempt, group: Sequence[WaitingLoad]) -> FileFailure | None:
    with attempt.unfenced_transaction() as tx:
        held = queries.held_back_file(tx, group[0].pickup_id)
    if held and held["kind"] == kinds.UNPACK.name:
        return bad_data(
            f"The snapshot lacks {held['name']}, which could not be unpacked. "
            "Unpack it again, and the whole snapshot is loaded."
        )
    if held and held["kind"] == kinds.IMPORT.name:
        return bad_data(f"The snapshot lacks {held['name']}, which was skipped. Reimport loads all of it.")
    if held:
        return bad_data(f"The snapshot lacks {held['name']}, which did not pass the step {held['kind']}.")
    if group[0].pickup_failed and not all(waiting.is_reimport for waiting in group):
        return bad_data(
            f"The pickup of {group[0].name} did not succeed, so the snapshot may lack files. "
            "Reimport loads it as it is."
        )
    return None


def _lost(attempt: Attempt, store: Store, group: Sequence[WaitingLoad]) -> FileFailure | None:
    """A missing copy is retried, as the store may be unmounted. It is lost if a newer copy is there."""
    missing = next((waiting for waiting in group if store.size(waiting.store_key) is None), None)
    if missing is None:
        return None
    with attempt.unfenced_transaction() as tx:
        newest = queries.newest_load(tx, attempt.step.id)
    if newest is None or store.size(newest.store_key) is None:
        return None
    return bad_data(f"{missing.name}: The store has lost its copy. Have the file sent again.")


def _compare_with_other_versions(attempt: Attempt, store: Store, file: WaitingLoad, load: Load) -> None:
    """Leave out what an earlier version has loaded, or all if a later one has."""
    with attempt.unfenced_transaction() as tx:
        versions = queries.loaded_versions(tx, attempt.step.id, file.file_id)
    earlier = next((each for each in versions if each.id < file.file_id), None)
    later = next((each for each in reversed(versions) if each.id >= file.file_id), None)
    later_copy = later.store_key if later and later.id != file.file_id else None
    if later_copy and starts_with(partial(store.open, later_copy), file.size, file.sha256):
        load.result = NO_ROWS | {"superseded_by": file.name}
    elif earlier and earlier.size < file.size and starts_with(load.open, earlier.size, earlier.sha256):
        load.bytes_loaded_before = earlier.size


def _try(loader: Loader, loads: Sequence[Load]) -> FileFailure | None:
    try:
        loader.load(loads)
    except FileFailure as failure:
        if failure.code.retry:
            raise
        return failure
    return None


def _record(attempt: Attempt, loads: Sequence[Load], failure: FileFailure | None) -> None:
    with attempt.transaction() as tx:
        for load in loads:
            queries.finish_load(tx, load.id, attempt, load.result, failure)
        if not failure:
            ledger.count_files(tx, attempt.run_id, len(loads), sum(load.size for load in loads))
    attempt.bytes_in_flight = 0


class _Rejects:
    """Written as they are found, so that they are on record before the destination commits."""

    def __init__(self, attempt: Attempt, load_id: int) -> None:
        self._attempt, self._load_id = attempt, load_id

    def clear(self) -> None:
        with self._attempt.transaction() as tx:
            queries.begin_writing(tx, self._load_id, self._attempt)

    def add(self, rejects: Sequence[Reject]) -> None:
        if rejects:
            with self._attempt.transaction() as tx:
                queries.add_rejects(tx, self._load_id, rejects)
