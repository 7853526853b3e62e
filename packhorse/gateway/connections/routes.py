from packhorse.gateway.api.access import caller
from packhorse.gateway.api.context import transaction
from packhorse.gateway.api.definitions import add_routes
from packhorse.gateway.api.parsing import Blueprint
from packhorse.gateway.api.problems import Problem
from packhorse.gateway.connections.queries import Connections
from packhorse.gateway.runs.queries import get_run
from packhorse.gateway.runs.schemas import RunSchema
from packhorse.shared.db import runs
from packhorse.shared.model import Json

blueprint = Blueprint("connections", __name__)
connections = Connections()
add_routes(blueprint, connections)


@blueprint.route("/connections/<id:id>/check", methods=["POST"])
@blueprint.response(202, RunSchema)
def check(id: int) -> Json:
    """Have a worker log in and list.

    The run's `result` shows the host key or certificate that the server offered, even if it was refused.
    """
    with transaction() as tx:
        if connections.get(tx, id, lock=True)["type"] == "webhook":
            raise Problem(409, "A webhook has nothing to log in to.")
        return get_run(tx, runs.queue_check(tx, caller().id, id))
