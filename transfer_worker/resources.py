"""What an attempt at this worker can reach."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shared.definitions.connections.agent import AgentConnection
from shared.definitions.connections.base import Connection
from shared.endpoints.endpoint import StopCheck
from shared.endpoints.staging import StagingEndpoint
from shared.runs.attempt import Attempt
from shared.store import Store
from transfer_worker.agent_line import AgentLine
from transfer_worker.protocols import open_endpoint
from transfer_worker.protocols.agent import AgentEndpoint


@dataclass(frozen=True)
class WorkerResources:
    store: Store
    private_folders: Sequence[Path]
    commands_dir: Path | None
    attempt: Attempt

    def connect(self, connection: Connection, raise_if_stopped: StopCheck) -> StagingEndpoint:
        if isinstance(connection, AgentConnection):
            line = AgentLine(self.attempt, connection, raise_if_stopped)
            return AgentEndpoint(connection.root, line.ask, raise_if_stopped)
        return open_endpoint(connection, raise_if_stopped, self.private_folders)
