"""The kinds of definition that a file may hold."""

from gateway.api.definitions import Definitions
from gateway.connections.queries import Connections
from gateway.counters.queries import Counters
from gateway.imports.queries import Imports
from gateway.jobs.queries import Jobs
from gateway.keys.queries import Keys
from gateway.users.queries import Users
from gateway.users.teams import Teams


class _Jobs(Jobs):
    checks_overlaps = False
    """`apply` checks them all at its end. One by one, each would read all the others."""


KINDS: dict[str, Definitions] = {
    f"{kind.noun}s": kind
    for kind in (Users(), Teams(), Connections(), Imports(), Counters(), Keys(), _Jobs())
}
"""By the name of their list. Each comes after the kinds that it can refer to."""
