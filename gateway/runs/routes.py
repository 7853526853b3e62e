import time

from flask import Response

from gateway.api.access import WRITERS, allow, caller
from gateway.api.context import transaction
from gateway.api.paging import page_of
from gateway.api.parsing import IDEMPOTENCY_KEY, Blueprint, idempotency_key
from gateway.api.problems import Problem, invalid
from gateway.api.reports import CSV_REPLY
from gateway.api.shares import client_socket, take_share
from gateway.audit import trail
from gateway.jobs.queries import Jobs, target_named
from gateway.runs import queries, rejects, retrying
from gateway.runs.report import REPORT
from gateway.runs.schemas import (
    OPEN,
    FlowEndpointSchema,
    RejectQuery,
    RejectSchema,
    RetryRunSchema,
    RunQuery,
    RunSchema,
    TriggerSchema,
    WaitQuery,
)
from shared.definitions.parsing import Json
from shared.runs import locks, queueing

blueprint = Blueprint("runs", __name__)
flow_blueprint = Blueprint("flow", __name__)

# Up to this, a wait counts against no share. The command line polls with such waits.
_SHORT_WAIT_SECONDS = 1


@blueprint.route("/jobs/<id:id>/runs", methods=["POST"])
@blueprint.doc(parameters=[IDEMPOTENCY_KEY])
@blueprint.arguments(TriggerSchema, required=False)
@blueprint.response(202, RunSchema)
def trigger(options: Json, id: int) -> Json:
    """Run a job, or one of its targets, now.

    A waiting run is brought forward; a running one gets one follow-up.
    """
    with transaction() as tx:
        job = Jobs().get(tx, id, lock=True)
        _require_admin_to_force(options)
        return queries.trigger(
            tx, job, target_named(job, options["target"]), options["force"], idempotency_key()
        )


@flow_blueprint.route("/api/Flow/runFlowEndpointNow", methods=["POST"])
@flow_blueprint.doc(parameters=[IDEMPOTENCY_KEY])
@flow_blueprint.arguments(FlowEndpointSchema, location="query")
@flow_blueprint.arguments(FlowEndpointSchema, required=False)
@flow_blueprint.response(202, RunSchema)
def trigger_endpoint(query: Json, body: Json) -> Json:
    """Run a source or a target now, by its `endpoint_id`."""
    ids = {*query.values(), *body.values()}
    if len(ids) != 1:
        raise invalid("flowEndpointId", "Give one endpoint_id, in the query or in the body.")
    with transaction() as tx:
        step = queries.endpoint(tx, *ids)
        job = Jobs().get(tx, step["job_id"], lock=True)
        return queries.trigger(tx, job, queries.endpoint(tx, *ids), False, idempotency_key())


@blueprint.route("/runs")
@blueprint.doc(responses=CSV_REPLY)
@blueprint.arguments(RunQuery, location="query")
@blueprint.response(200, page_of(RunSchema))
def index(query: Json) -> Json | Response:
    """List runs. `since` and `until` go by their end, and a run that is open counts as now."""
    if query["format"] == "csv":
        return REPORT.respond(query)
    with transaction() as tx:
        return queries.list_runs(tx, query)


@blueprint.route("/runs/<id:id>")
@blueprint.arguments(WaitQuery, location="query")
@blueprint.response(200, RunSchema)
def read(query: Json, id: int) -> Json:
    """Read a run, or wait for its end."""
    began = time.monotonic()
    with transaction() as tx:
        run = queries.get_run(tx, id)
    if run["status"] in OPEN and query["wait"] > _SHORT_WAIT_SECONDS:
        take_share()
    while run["status"] in OPEN and (waited := time.monotonic() - began) < query["wait"]:
        # The answer is late by a twentieth of the wait at most, and holds no connection meanwhile.
        time.sleep(min(max(0.02, waited / 20), 0.5, query["wait"] - waited))
        if client_socket().has_left():
            break
        with transaction() as tx:
            if queries.has_ended(tx, id) or time.monotonic() - began >= query["wait"]:
                return queries.get_run(tx, id)
    return run


@blueprint.route("/runs/<id:id>/rejects")
@allow(*WRITERS)
@blueprint.doc(responses=CSV_REPLY)
@blueprint.arguments(RejectQuery, location="query")
@blueprint.response(200, page_of(RejectSchema))
def list_rejects(query: Json, id: int) -> Json | Response:
    """List the rows that an import rejected, in the order of their files and lines."""
    with transaction() as tx:
        run = queries.get_run(tx, id)
        return rejects.as_csv(tx, run) if query["format"] == "csv" else rejects.page(tx, run, query)


@blueprint.route("/runs/<id:id>/retry", methods=["POST"])
@blueprint.arguments(RetryRunSchema, required=False)
@blueprint.response(202, RunSchema)
def retry(options: Json, id: int) -> Json:
    """Do a run's own work again. The answer is the run that will do it, which is this one if it waits."""
    with transaction() as tx:
        job_id = queries.get_run(tx, id)["job_id"]
        _require_admin_to_force(options)
        run_id = retrying.retry(tx, id, options["force"])
        trail.record(tx, "retry", "run", {"id": id}, job_id=job_id, run_id=run_id, force=options["force"])
        return queries.get_run(tx, run_id)


@blueprint.route("/runs/<id:id>/cancel", methods=["POST"])
@blueprint.response(202, RunSchema)
def cancel(id: int) -> Json:
    """Cancel a run. One that is running stops within seconds. Files that wait go on waiting."""
    with transaction() as tx:
        job_id = queries.get_run(tx, id)["job_id"]
        locks.lock_job_of(tx, id)
        if not queries.has_ended(tx, id):
            trail.record(tx, "cancel", "run", {"id": id}, job_id=job_id)
        queueing.cancel(tx, [id])
        run = queries.get_run(tx, id)
    if run["status"] in ("succeeded", "failed"):
        raise Problem(409, f"The run has {run['status']} already.")
    return run


def _require_admin_to_force(options: Json) -> None:
    if options["force"] and not caller().is_admin:
        raise Problem(403, "Only an admin forces a run.", {"force": ["Only an admin forces a run."]})
