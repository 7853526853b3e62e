from flask import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from packhorse.gateway.api.access import allow
from packhorse.gateway.api.context import services, transaction
from packhorse.gateway.api.parsing import Blueprint
from packhorse.gateway.audit import trail
from packhorse.gateway.operations import metrics, queries, schemas
from packhorse.shared.model import Json

blueprint = Blueprint("operations", __name__)
metrics_blueprint = Blueprint("metrics", __name__)
for_watchers = allow("admin", "monitor")


@blueprint.route("/queues")
@for_watchers
@blueprint.response(200, schemas.QueuesSchema)
def list_queues() -> Json:
    """List the work queues, with their figures."""
    return {"items": queries.queues()}


@blueprint.route("/workers")
@for_watchers
@blueprint.response(200, schemas.WorkersSchema)
def list_workers() -> Json:
    """List the services' processes that are alive."""
    with transaction() as tx:
        return {"items": queries.workers(tx)}


@blueprint.route("/queues/<queue:name>/dead")
@allow("admin")
@blueprint.arguments(schemas.DeadQuery, location="query")
@blueprint.response(200, schemas.DeadMessagesSchema)
def list_dead(query: Json, name: str) -> Json:
    """List the first messages in a dead queue, and leave them there."""
    with services().connect_bus() as bus:
        return {"items": bus.peek_dead(name, query["limit"])}


@blueprint.route("/queues/<queue:name>/dead/replay", methods=["POST"])
@allow("admin")
@blueprint.arguments(schemas.DeadQuery, location="query")
@blueprint.response(200, schemas.MessageCountSchema)
def replay_dead(query: Json, name: str) -> Json:
    """Move the first messages in a dead queue back to its work queue."""
    with services().connect_bus() as bus, transaction() as tx:
        count = bus.replay_dead(name, query["limit"])
        trail.record(tx, "replay", "queue", {"name": name}, count=count)
    return {"count": count}


@blueprint.route("/queues/<queue:name>/dead", methods=["DELETE"])
@allow("admin")
@blueprint.response(200, schemas.MessageCountSchema)
def purge_dead(name: str) -> Json:
    """Empty a dead queue. No run is lost by that."""
    with services().connect_bus() as bus, transaction() as tx:
        count = bus.purge_dead(name)
        trail.record(tx, "purge", "queue", {"name": name}, count=count)
    return {"count": count}


@metrics_blueprint.route("/metrics")
@for_watchers
@metrics_blueprint.doc(
    responses={200: {"description": "The series.", "content": {"text/plain": {"schema": {"type": "string"}}}}}
)
def scrape() -> Response:
    """Read the Prometheus series."""
    return Response(metrics.exposition(), content_type=CONTENT_TYPE_PLAIN_0_0_4)
