"""What this worker can reach."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packhorse.shared.files.endpoint import Endpoint, Tick
from packhorse.shared.model import Connection
from packhorse.shared.store import Store
from packhorse.transfer_worker.protocols import open_endpoint


@dataclass(frozen=True)
class Site:
    store: Store
    private_folders: Sequence[Path]

    def connect(self, connection: Connection, tick: Tick) -> Endpoint:
        return open_endpoint(connection, tick, self.private_folders)
