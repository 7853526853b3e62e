"""Lists what a job would take and where it would go, changing nothing."""

from collections.abc import Sequence

from shared.definitions import kinds, layer_names
from shared.definitions.layers import LayerSpec
from shared.definitions.parsing import Json
from shared.definitions.steps import Source, Target, Unpacking
from shared.errors import MOST_LISTED, FileFailure, printable, report_failures
from shared.pickup import seen_files
from shared.pickup.changes import known_by_other_paths, looks_new, oldest_first
from shared.pickup.globs import Glob
from shared.pickup.selection import Selection, moments_of_run
from shared.pickup.sink import Found, SeenState
from shared.pickup.survey import survey
from shared.runs import queueing
from shared.runs.attempt import Attempt
from shared.runs.records import Step
from shared.runs.requests import JobPreview
from transfer_worker.resources import WorkerResources


def preview(attempt: Attempt, resources: WorkerResources) -> None:
    with attempt.unfenced_transaction() as tx:
        step, *followers = queueing.live_steps(tx, attempt.job.id)
        remembered = seen_files.recall(tx, step.id, out_of_scope_too=True)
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
    targets = [follower for follower in followers if follower.kind is kinds.DELIVERY]
    layers = [
        layer
        for follower in followers
        if follower.kind is kinds.UNPACK
        for layer in follower.definition_as(Unpacking).unpack
    ]
    attempt.result = {
        "matching": len(matching),
        "count": len(files),
        "files": [
            _describe(attempt, selection.glob, found, layers, targets) for found in files[:MOST_LISTED]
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


def _describe(
    attempt: Attempt, glob: Glob, found: Found, layers: Sequence[LayerSpec], targets: list[Step]
) -> Json:
    relative_path = layer_names.unpacked_path(layers, glob.relative_path(found.path))
    deliveries = []
    for target in [] if layer_names.signed_path(layers, found.path) else targets:
        definition = target.definition_as(Target)
        try:
            path = attempt.naming.path(definition.path, relative_path, 0, attempt.run.now)
            path += layer_names.suffix(definition.pack)
            deliveries.append({"target": target.name, "path": printable(path)})
        except FileFailure as failure:
            deliveries.append({"target": target.name, "error": failure.message})
    return {"path": printable(found.path), "size": found.entry.size, "deliveries": deliveries}
