from datetime import datetime
from itertools import islice

from packhorse.gateway.api.access import caller
from packhorse.gateway.api.context import transaction
from packhorse.gateway.api.definitions import add_routes
from packhorse.gateway.api.parsing import Blueprint
from packhorse.gateway.api.problems import Problem
from packhorse.gateway.jobs.queries import Jobs, target_named
from packhorse.gateway.jobs.schemas import UpcomingQuery, UpcomingSchema
from packhorse.gateway.jobs.timing import in_zone
from packhorse.gateway.runs.queries import get_run
from packhorse.gateway.runs.schemas import RunSchema
from packhorse.shared import schedule
from packhorse.shared.db import runs
from packhorse.shared.db.pool import now
from packhorse.shared.model import Calendar, Json, Schedule, parse

blueprint = Blueprint("jobs", __name__)
jobs = Jobs()
add_routes(blueprint, jobs)


@blueprint.route("/jobs/<id:id>/upcoming")
@blueprint.arguments(UpcomingQuery, location="query")
@blueprint.response(200, UpcomingSchema)
def upcoming(query: Json, id: int) -> Json:
    """List the times at which the job will run by itself, or would if it were active."""
    with transaction() as tx:
        job, moment = jobs.get(tx, id), now(tx)
    step = target_named(job, query.get("target"))
    after = in_zone(query["after"], job["spec"]["timezone"]) if "after" in query else moment
    last_started = step["last_started_at"] and datetime.fromisoformat(step["last_started_at"])
    times = schedule.upcoming(
        parse(Schedule, step["schedule"]), parse(Calendar, job["spec"]), after, last_started
    )
    return {"items": list(islice(times, query["count"]))}


@blueprint.route("/jobs/<id:id>/preview", methods=["POST"])
@blueprint.response(202, RunSchema)
def preview(id: int) -> Json:
    """Have a worker list what the job would take and where it would go, changing nothing."""
    with transaction() as tx:
        source = jobs.get(tx, id, lock=True)["steps"][0]
        if source["spec"]["type"] != "pull":
            raise Problem(409, "Only a pull source can be previewed.")
        return get_run(tx, runs.queue_check(tx, caller().id, source["connection_id"], id))
