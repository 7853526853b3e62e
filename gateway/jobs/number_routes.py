"""Setting a target's next number, apart from the job's definition."""

from marshmallow import Schema, fields

from gateway.api.context import transaction
from gateway.api.definitions import ForceQuery
from gateway.api.parsing import Blueprint
from gateway.api.problems import invalid
from gateway.audit import trail
from gateway.jobs import numbers
from gateway.jobs.queries import Jobs, target_named
from gateway.jobs.target_schemas import LARGEST_SEQ
from shared.db.pool import now
from shared.definitions.fields import Name, Whole
from shared.definitions.parsing import Json
from shared.definitions.steps import Target
from shared.runs import queueing, sequences

blueprint = Blueprint("numbers", __name__)


class NextSeqSchema(Schema):
    target = Name(required=True)
    next_seq = Whole(0, LARGEST_SEQ, required=True)
    day = fields.Date(load_only=True, metadata={"description": "For a daily count, if it is not today's."})


@blueprint.route("/jobs/<id:id>/next-seq", methods=["PUT"])
@blueprint.arguments(NextSeqSchema)
@blueprint.arguments(ForceQuery(only=["force"]), location="query")
@blueprint.response(200, NextSeqSchema)
def set_next_seq(choice: Json, query: Json, id: int) -> Json:
    """Set the number that a target's next file gets. One that it has used already needs `force`."""
    with transaction() as tx:
        job = Jobs().get(tx, id, lock=True)
        step = queueing.get_step(tx, target_named(job, choice["target"])["id"])
        target = step.definition_as(Target)
        if not target.is_numbered:
            raise invalid("target", "This target's path has no {seq}.")
        period = sequences.period_of(target, numbers.naming_of(job), now(tx))
        if "day" in choice:
            if period == sequences.FOR_EVER:
                raise invalid("day", "This target's count is not daily.")
            period = choice["day"].isoformat()
        change = {"from": sequences.read(tx, step.id, target, period).next, "to": choice["next_seq"]}
        numbers.set_next(tx, step, target, period, choice["next_seq"], query["force"], "next_seq")
        trail.record(tx, "edit", "job", job, {"next_seq": change}, target=step.name, day=period or None)
    return choice
