"""Resending or skipping many files in one transaction, each by the rules for a single file.

A dry run does the same work and rolls it back, so it meets every refusal that the real request would.
"""

from dataclasses import dataclass

from marshmallow import ValidationError

from gateway.api.problems import Problem, invalid
from gateway.audit import trail
from gateway.files import acting, actions, queries
from gateway.files.actions import JobStep
from gateway.files.bulk_schemas import MOST_FILES
from gateway.jobs.queries import Jobs
from shared.db.pool import Row, Tx
from shared.definitions import kinds
from shared.definitions.fields import by_field
from shared.definitions.parsing import Json
from shared.runs import successes

_TOO_MANY = (
    f"More than {MOST_FILES:,} files pass it. Narrow it, as with since and until, and begin with the oldest."
)


@dataclass(frozen=True)
class Item:
    id: int
    name: str | None = None
    job: str | None = None
    outcome: str = "leave"
    reason: str | None = None
    warning: str | None = None
    repeats: bool = False
    seen: str | None = None


def perform(tx: Tx, action: str, asked: Json) -> Json:
    ids = sorted(set(_chosen_ids(tx, asked)))  # Oldest first, so that they go in order.
    with tx.transaction(force_rollback=asked["dry_run"]):
        job_ids = queries.jobs_of(tx, ids)
        for job_id in job_ids:
            Jobs().get(tx, job_id, lock=True)
        files = {file["id"]: file for file in queries.get_files(tx, ids)}
        items = [
            _act(tx, action, files[id], asked) if id in files else Item(id, reason="There is no such file.")
            for id in ids
        ]
        for job_id in job_ids:
            successes.look_again(tx, job_id)
    seen = {item.id: item.seen for item in items if item.seen}
    reply = {"dry_run": asked["dry_run"], "chosen": len(seen), "left": len(ids) - len(seen), "items": items}
    return reply | ({"seen": seen} if asked["dry_run"] else {})


def _chosen_ids(tx: Tx, asked: Json) -> list[int]:
    if "ids" in asked or "seen" in asked:
        return list(asked.get("ids") or asked["seen"])
    at_target = {"target": asked["target"]} if "target" in asked else {}
    page = queries.find_files(tx, asked["filter"] | at_target | {"limit": MOST_FILES})
    if page["next"]:
        raise invalid("filter", _TOO_MANY)
    return [file["id"] for file in page["items"]]


def _act(tx: Tx, action: str, file: Row, asked: Json) -> Item:
    """Each refusal comes before the first change, so a file that is left needs no rollback."""
    about = {"id": file["id"], "name": file["name"], "job": file["job"]}
    choice: Json = {name: asked[name] for name in ("target", "step", "if_exists") if name in asked}
    try:
        step = acting.step_of(file, asked.get("step", kinds.DELIVERY.name), asked.get("target"))
        _require(action, file, step, asked)
        offer = actions.offer(action, file, step)
        repeats = action == "resend" and actions.would_repeat(file, step)
        if repeats and not asked["even_if_delivered"]:
            reason = f"{step.target} has had it, or may have."
            return Item(**about, reason=reason, warning=offer.warning, repeats=True)
        if action == "resend":
            acting.resend(tx, file, step, choice)
        else:
            acting.skip(tx, file, step)
    except Problem as refusal:
        return Item(**about, reason=refusal.detail)
    except ValidationError as error:
        [[reason]] = by_field(error).values()
        return Item(**about, reason=reason)
    trail.record(tx, action, "file", file, None, job_id=file["job_id"], bulk=True, **choice)
    return Item(**about, outcome=action, warning=offer.warning, repeats=repeats, seen=offer.seen)


def _require(action: str, file: Row, step: JobStep, asked: Json) -> None:
    if "seen" in asked and file["id"] not in asked["seen"]:
        raise Problem(409, "The dry run did not choose it.")
    actions.require_unchanged(file, step, asked.get("seen", {}).get(file["id"]))
    actions.require(action, file, step)
    entry = actions.latest(file, step)
    has_new_choice = entry and asked.get("if_exists") not in (None, entry.get("if_exists"))
    if actions.changes_nothing(action, entry) and not has_new_choice:
        already = f"It waits for {step.target} already."
        raise Problem(409, already if action == "resend" else "A skip has been asked for already.")
