from packhorse.gateway.api.definitions import add_routes
from packhorse.gateway.api.parsing import Blueprint
from packhorse.gateway.imports.queries import Imports

blueprint = Blueprint("imports", __name__)
imports = Imports()
add_routes(blueprint, imports)
