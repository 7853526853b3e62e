"""Applies `if_exists` to names that are taken. A file and its signature need both of theirs."""

from collections.abc import Sequence

from shared.endpoints.endpoint import Endpoint, Entry
from shared.endpoints.free_names import free_names
from shared.endpoints.lookup import look
from shared.errors import Code, FileFailure
from transfer_worker.delivery import publishing
from transfer_worker.delivery.model import Delivery


def name_taken(path: str) -> FileFailure:
    return FileFailure(Code.NAME_TAKEN, f"{path} exists already.")


class TakenNames:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._next_numbers: dict[str, int] = {}

    def apply_if_exists(self, batch: Sequence[Delivery]) -> None:
        fresh = [delivery for delivery in batch if delivery.is_fresh]
        looks = look(self._endpoint, [path for delivery in fresh for path in delivery.paths])
        renamed = []
        for delivery in fresh:
            delivery.before = publishing.describe(looks[delivery.path])
            taken = next((path for path in delivery.paths if isinstance(looks[path], Entry)), None)
            if taken is None or delivery.overwrites:
                continue
            if delivery.if_exists == "rename":
                renamed.append(delivery)
            elif delivery.if_exists == "skip" and taken == delivery.path:
                delivery.status = "skipped"
            else:
                delivery.failure = name_taken(taken)
        self.rename(renamed, batch)

    def rename(self, taken: Sequence[Delivery], batch: Sequence[Delivery]) -> None:
        wanted = {delivery: delivery.path for delivery in taken}
        while wanted:
            reserved = [path for delivery in batch for path in delivery.paths]
            paths = free_names(self._endpoint, list(wanted.values()), reserved, self._next_numbers)
            for delivery, path in zip(wanted, paths, strict=True):
                delivery.path, delivery.before = path, None
            signed = [delivery for delivery in wanted if delivery.signature]
            looks = look(self._endpoint, [delivery.signature_path for delivery in signed])
            wanted = {d: wanted[d] for d in signed if isinstance(looks[d.signature_path], Entry)}
