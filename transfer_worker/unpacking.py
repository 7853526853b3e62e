"""The handler of unpacking. A file's contents enter the ledger together, once all of it has proved sound."""

from shared.definitions.steps import Unpacking
from shared.errors import FileFailure
from shared.runs.attempt import Attempt
from shared.runs.file_steps import process_files
from shared.runs.ledger import NewFile, WaitingFile
from transfer_worker import packing
from transfer_worker.packing_config import PackingConfig
from transfer_worker.pending_copies import PendingCopies
from transfer_worker.resources import WorkerResources
from transfer_worker.signatures import Pairing


def unpack_files(attempt: Attempt, resources: WorkerResources) -> None:
    store, config = resources.store, PackingConfig(attempt, attempt.step.definition_as(Unpacking).unpack)

    def contents(file: WaitingFile) -> list[NewFile]:
        if pairing and pairing.is_signature(file):
            pairing.require_file(file)
            return []
        if pairing:
            pairing.require_signature(file)
        with PendingCopies(attempt, store) as copies, store.open(file.store_key) as packed:
            packing.unpack(layers, file.path, packed, copies.create, attempt.raise_if_stopped)
            config.require_current()
        return copies.files

    def unpack(file: WaitingFile) -> list[NewFile]:
        try:
            return contents(file)
        except FileFailure:
            config.require_current()  # A key that was replaced meanwhile may open it.
            raise

    with packing.prepared(config.layers) as layers:
        pairing = Pairing(attempt, store, layers) if any(layer.spec.detached for layer in layers) else None
        process_files(attempt, unpack, lambda file: not (pairing and pairing.is_signature(file)))
