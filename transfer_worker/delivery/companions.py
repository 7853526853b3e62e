"""Stages the small files that follow a placed file: its signature, and then its ready marker.

Each in its turn takes over the delivery's `temp_path` and `rename_unknown`.
"""

import io
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from shared.definitions.connections.base import FileConnection
from shared.definitions.temp_names import temp_path
from shared.endpoints.staging import Stage, StagingEndpoint
from shared.process import crash_points
from transfer_worker.delivery import publishing, writing
from transfer_worker.delivery.model import Delivery
from transfer_worker.delivery.recorder import Recorder


@dataclass(frozen=True)
class Companions:
    noun: str
    """For the names of its crash points."""
    connection: FileConnection
    endpoint: StagingEndpoint
    recorder: Recorder

    def goes_directly(self, delivery: Delivery) -> bool:
        return delivery.is_direct or not self.connection.temp_names

    def stage(self, files: Mapping[Delivery, tuple[str, bytes]]) -> list[Delivery]:
        """Each is a final path and its content. Returns those that are on record as about to be published."""
        for delivery, (path, _) in files.items():
            unique = temp_path(self.connection.temp_name, posixpath.dirname(delivery.temp_path), path)
            delivery.temp_path = self.endpoint.staging_name(unique, path)
        self.recorder.save(list(files))
        writes = {
            delivery: Stage(delivery.temp_path, partial(io.BytesIO, content), len(content), to=path)
            for delivery, (path, content) in files.items()
        }
        self.recorder.uncommitted = writes
        writing.stage(self.endpoint, self.recorder, writes)
        for delivery, write in writes.items():
            delivery.failure = publishing.staging_error(write, self.connection)
            delivery.rename_announced = write.error is None
        staged = [delivery for delivery in files if not delivery.failure]
        crash_points.reach(f"after_{self.noun}_write")
        self.recorder.save_staged(staged)
        crash_points.reach(f"after_{self.noun}_stage")
        return staged
