from packhorse.gateway.api.definitions import add_routes
from packhorse.gateway.api.parsing import Blueprint
from packhorse.gateway.keys.queries import Keys

blueprint = Blueprint("keys", __name__)
add_routes(blueprint, Keys())
