"""Showing and setting a target's next number. Only a user can make it skip or repeat one."""

from collections.abc import Sequence
from datetime import datetime

from gateway.api.problems import ProblemCode, invalid, needs_force
from shared.db.pool import Row, Tx, now, one
from shared.definitions import kinds
from shared.definitions.parsing import parse
from shared.definitions.steps import Target
from shared.definitions.templates import Naming, fits
from shared.runs import queueing, sequences, stalled_steps
from shared.runs.records import Step

TOO_WIDE = "Has more digits than {seq} has room for in the path."

# A number that is lent to a file which a worker has begun on may yet become final.
_HIGHEST_USED = """
    SELECT greatest(
        (SELECT last FROM sequences WHERE step_id = %(step)s AND period = %(period)s),
        (SELECT seq FROM deliveries d
         WHERE step_id = %(step)s AND seq IS NOT NULL AND NOT seq_is_final AND seq_period = %(period)s
           AND (rename_unknown OR EXISTS (SELECT FROM runs WHERE step_id = d.step_id AND status = 'running')))
    ) AS seq"""
_UNUSED_DAYS = """
    SELECT period FROM sequences WHERE step_id = %s AND period <> '' AND last IS NULL AND set_at IS NULL"""
_FORGET = "DELETE FROM sequences WHERE step_id = %s AND period = %s"
_ADVICE = "If the partner has asked for that, add ?force=true."


def shown(job: Row, step: Row) -> int | None:
    """The number that a file would get now. The step's `counts` are `sequences.RECENT_COUNTS`."""
    target, counts = parse(Target, step["spec"]), step["counts"]
    if not target.is_numbered:
        return None
    period = sequences.period_of(target, naming_of(job), datetime.fromisoformat(counts["now"]))
    return int(counts["next"].get(period, target.numbering.start))


def naming_of(job: Row) -> Naming:
    return Naming(job["name"], job["spec"]["timezone"])


def set_next(tx: Tx, step: Step, target: Target, period: str, number: int, force: bool, field: str) -> None:
    if not fits(target.path, number):
        raise invalid(field, TOO_WIDE)
    used = _highest_used(tx, step.id, period)
    is_change = number != sequences.read(tx, step.id, target, period).next
    if is_change and used is not None and number <= used and not force:
        reason = f"The target {step.name} has used the number {used}, so numbers would repeat."
        raise needs_force(ProblemCode.NUMBERS_WOULD_REPEAT, reason, _ADVICE, field)
    sequences.set_next(tx, step.id, period, number)
    stalled_steps.try_at_once(tx, step.id)


def follow_edit(tx: Tx, step: Step, target: Target, naming: Naming, force: bool, field: str) -> None:
    """`step` is as it was before. An edit that leaves `sequence` alone leaves the count alone."""
    former = step.definition_as(Target)
    if not target.is_numbered or former.numbering == target.numbering:
        return
    former_period, period = (sequences.period_of(each, naming, now(tx)) for each in (former, target))
    start, has_new_start = target.numbering.start, target.numbering.start != former.numbering.start
    if has_new_start and period == sequences.FOR_EVER:
        set_next(tx, step, target, period, start, force, f"{field}.sequence.start")
        return
    for day in [row["period"] for row in tx.execute(_UNUSED_DAYS, [step.id])]:
        if _highest_used(tx, step.id, day) is None:
            tx.execute(_FORGET, [step.id, day])
    if period != former_period and (used := _highest_used(tx, step.id, former_period)) is not None:
        reached = [sequences.read(tx, step.id, former, each).next for each in (former_period, period)]
        sequences.set_next(tx, step.id, period, max(used + 1, *reached))


def require_none_restarted(tx: Tx, removed: Sequence[Step], added: Sequence[int], naming: Naming) -> None:
    """A target whose name and path change in one edit is a new one, whose count begins anew."""
    for old in filter(_is_numbered, removed):
        period = sequences.period_of(old.definition_as(Target), naming, now(tx))
        used = _highest_used(tx, old.id, period)
        for new in filter(_is_numbered, (queueing.get_step(tx, id) for id in added)):
            start = new.definition_as(Target).numbering.start
            if new.connection_id == old.connection_id and used is not None and start <= used:
                reason = (
                    f"The target {old.name} has used the number {used}, and {new.name} would begin again at "
                    f"{start}. To keep the count, change the name in one edit and the path in another."
                )
                raise needs_force(ProblemCode.NUMBERS_WOULD_REPEAT, reason, _ADVICE)


def _is_numbered(step: Step) -> bool:
    return step.kind is kinds.DELIVERY and step.definition_as(Target).is_numbered


def _highest_used(tx: Tx, step_id: int, period: str) -> int | None:
    seq: int | None = one(tx.execute(_HIGHEST_USED, {"step": step_id, "period": period}))["seq"]
    return seq
