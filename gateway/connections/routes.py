from gateway.api.access import caller
from gateway.api.context import transaction
from gateway.api.definitions import add_routes
from gateway.api.parsing import Blueprint
from gateway.api.problems import Problem, invalid
from gateway.audit import trail
from gateway.connections.check_schemas import CheckPlanSchema, CheckSchema
from gateway.connections.queries import Connections
from gateway.connections.schemas import ConnectionTypesSchema, describe_type
from gateway.runs.queries import get_run
from gateway.runs.schemas import RunSchema
from shared.db.pool import Row
from shared.definitions.connections import TYPES, read_connection
from shared.definitions.connections.base import Capability, FileConnection
from shared.definitions.parsing import Json, parse
from shared.runs import queueing
from shared.runs.requests import ConnectionCheck

blueprint = Blueprint("connections", __name__)
connections = Connections()
add_routes(blueprint, connections)


@blueprint.route("/connection-types")
@blueprint.response(200, ConnectionTypesSchema)
def list_types() -> Json:
    """List the types of connection, each with its settings and their defaults."""
    return {"items": [describe_type(kind) for kind in TYPES.values()]}


@blueprint.route("/connections/<id:id>/check", methods=["POST"])
@blueprint.arguments(CheckSchema, required=False)
@blueprint.response(202, RunSchema)
def check(body: Json, id: int) -> Json:
    """Have a worker log in and list, and with `write`, try a test file too.

    The run's `result` shows the host key or certificate that the server offered, even if it was refused.
    Its `write` has the `tries`, the `proposal` of settings, and what was `left_behind`.
    """
    request = parse(ConnectionCheck, body)
    with transaction() as tx:
        row = connections.get(tx, id, lock=True)
        plan = _plan(row, request)
        run_id = queueing.queue_check(tx, caller().id, id, request)
        if request.write:
            trail.record(tx, "write_check", "connection", row, run_id=run_id, paths=plan["paths"])
        return get_run(tx, run_id)


@blueprint.route("/connections/<id:id>/check/plan", methods=["POST"])
@blueprint.arguments(CheckSchema, required=False)
@blueprint.response(200, CheckPlanSchema)
def plan_check(body: Json, id: int) -> Json:
    """Tell what a check with this body would write, without doing it."""
    with transaction() as tx:
        return _plan(connections.get(tx, id), parse(ConnectionCheck, body))


def _plan(row: Row, request: ConnectionCheck) -> Json:
    connection = read_connection(row | row["spec"])
    if Capability.CHECK not in connection.capabilities:
        raise Problem(409, f"A connection of the type {connection.type} has nothing to log in to.")
    if not request.write:
        return {"description": "It logs in, and writes nothing.", "paths": []}
    if not isinstance(connection, FileConnection):
        raise invalid("write", f"A {connection.type} connection holds no files.")
    return request.write.plan(connection)
