"""Lists what a job would take and where it would go, changing nothing."""

from collections.abc import Sequence
from itertools import count

from shared.db.pool import Tx
from shared.definitions import kinds, layer_names
from shared.definitions.parsing import Json
from shared.definitions.steps import Source, Target, Unpacking
from shared.errors import MOST_LISTED, FileFailure, printable, report_failures
from shared.pickup import seen_files
from shared.pickup.changes import known_by_other_paths, looks_new, oldest_first
from shared.pickup.selection import Selection, moments_of_run
from shared.pickup.sink import Found, SeenState
from shared.pickup.survey import survey
from shared.runs import queueing, routing, sequences
from shared.runs.attempt import Attempt
from shared.runs.records import Step
from shared.runs.requests import JobPreview
from transfer_worker.resources import WorkerResources


def preview(attempt: Attempt, resources: WorkerResources) -> None:
    with attempt.unfenced_transaction() as tx:
        step, *followers = queueing.live_steps(tx, attempt.job.id)
        remembered = seen_files.recall(tx, step.id, out_of_scope_too=True)
        destinations = _Destinations(tx, attempt, followers)
    source = attempt.run.params_as(JobPreview).source or step.definition_as(Source)
    selection = Selection(source, moments_of_run(attempt.now(), attempt.now(), attempt.naming.timezone))
    with resources.connect(attempt.connection, attempt.raise_if_stopped) as endpoint:
        listing = survey(endpoint, selection)
    matching = {path: Found(path, path, entry) for path, entry in listing.ready.items()}
    known = dict(remembered)
    known |= known_by_other_paths(source, known, matching)
    files = oldest_first(
        found
        for path, found in matching.items()
        if (step.surveyed or source.existing == "take")
        and looks_new(source, known.get(path), found.entry, attempt.run_id)
    )
    attempt.result = {
        "matching": len(matching),
        "count": len(files),
        "files": [
            destinations.describe(found, selection.glob.relative_path(found.path))
            for found in files[:MOST_LISTED]
        ],
        "checks": [
            check["type"]
            for step in followers
            if step.kind is kinds.FILE_CHECKS
            for check in step.spec["checks"]
        ],
    }
    if source.after_pickup != "keep":
        taken = [
            path
            for path in matching
            if path in known and known[path].state in (SeenState.KEPT, SeenState.CLEANUP_PENDING)
        ]
        new = {found.path for found in files}
        if only_removed := [path for path in taken if path not in new and not known[path].was_skipped]:
            attempt.result["would_only_remove"] = list(map(printable, only_removed[:MOST_LISTED]))
    if endpoint.left_out:
        attempt.result["left_out"] = list(map(printable, sorted(endpoint.left_out)[:MOST_LISTED]))
    if listing.other_case:
        attempt.result["would_match_with_ignore_case"] = list(
            map(printable, listing.other_case[:MOST_LISTED])
        )
    report_failures(
        [(folder or ".", failure) for folder, failure in listing.failures.items()], attempt.result
    )


class _Destinations:
    """Where files would go if they came now, one after another, and each passed its checks."""

    def __init__(self, tx: Tx, attempt: Attempt, followers: Sequence[Step]) -> None:
        self._naming, self._now = attempt.naming, attempt.run.now
        self._routes = routing.routes_of(tx, attempt.job.id)
        self._targets = {step.id: step for step in followers if step.kind is kinds.DELIVERY}
        self._layers = [
            layer
            for step in followers
            if step.kind is kinds.UNPACK
            for layer in step.definition_as(Unpacking).unpack
        ]
        self._numbers = {
            id: count(sequences.after_waiting_files(tx, id, target, self._naming, self._now))
            for id, step in self._targets.items()
            if (target := step.definition_as(Target)).is_numbered
        }

    def describe(self, found: Found, relative_path: str) -> Json:
        file: Json = {"path": printable(found.path), "size": found.entry.size}
        if layer_names.signed_path(self._layers, found.path):
            return file | {"deliveries": []}
        path = layer_names.unpacked_path(self._layers, relative_path)
        if any(layer.type == "zip" for layer in self._layers):
            # Only the zip knows how many files it holds, and their names. Any target may take some.
            return file | {"deliveries": [self._delivery(id, path, None) for id in self._targets]}
        file["deliveries"] = [
            self._delivery(id, path, next(self._numbers[id]) if id in self._numbers else None)
            for id in self._routes.targets_of(path)
        ]
        return file if self._routes.takes(path) else file | {"unrouted": True}

    def _delivery(self, step_id: int, relative_path: str, seq: int | None) -> Json:
        step = self._targets[step_id]
        target = step.definition_as(Target)
        try:
            path = self._naming.path(target.path, relative_path, 0, self._now, self._now, seq)
        except FileFailure as failure:
            return {"target": step.name, "error": failure.message}
        delivery: Json = {"target": step.name, "path": printable(path + layer_names.suffix(target.pack))}
        return delivery if seq is None else delivery | {"seq": seq}
