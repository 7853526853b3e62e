"""The kinds of definition that a file may hold."""

from packhorse.gateway.api.definitions import Definitions
from packhorse.gateway.connections.queries import Connections
from packhorse.gateway.counters.queries import Counters
from packhorse.gateway.imports.queries import Imports
from packhorse.gateway.jobs.queries import Jobs
from packhorse.gateway.keys.queries import Keys

KINDS: dict[str, Definitions] = {
    f"{kind.noun}s": kind for kind in (Connections(), Imports(), Counters(), Keys(), Jobs())
}
"""By the name of their list. Each comes after the kinds that it can refer to."""
