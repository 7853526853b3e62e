"""Makes the packed copy that a delivery sends in place of the file, and the signature that goes with it."""

from collections.abc import Sequence
from contextlib import ExitStack

from shared.definitions import layer_names
from shared.runs.attempt import Attempt
from shared.store import Store
from transfer_worker import packing
from transfer_worker.delivery import queries
from transfer_worker.delivery.model import Delivery
from transfer_worker.packing_config import PackingConfig
from transfer_worker.pending_copies import PendingCopies, discard


class Packer:
    def __init__(self, attempt: Attempt, store: Store, config: PackingConfig) -> None:
        self._attempt, self._store, self._config = attempt, store, config
        self._keyrings = ExitStack()
        self._layers = self._keyrings.enter_context(packing.prepared(config.layers))
        self.suffix = layer_names.suffix(layer.spec for layer in self._layers)
        self._signature_suffix = layer_names.signature_suffix(layer.spec for layer in self._layers) or ""

    def close(self) -> None:
        self._keyrings.close()

    def pack(self, delivery: Delivery, name: str) -> None:
        """Keep an earlier attempt's copy, so that its part can be resumed, unless the layers have changed."""
        wanted, former = self._config.fingerprint(name) if self._layers else None, delivery.packed_key
        if wanted == delivery.packed_as and self._is_intact(delivery):
            return
        key, signature = delivery.plain_key, b""
        with PendingCopies(self._attempt, self._store) as copies:
            if packing.changes_bytes(self._layers):
                with self._store.open(key) as plain, copies.create(name) as packed:
                    packing.pack(self._layers, name, plain, packed, self._attempt.raise_if_stopped)
                key = copies.files[0].store_key
            # Signed before anything is sent, so that no file goes out whose signature can't be made.
            if self._signature_suffix:
                with self._store.open(key) as content:
                    signature = packing.sign_detached(self._layers, content, self._attempt.raise_if_stopped)
        copy = copies.files[0] if copies.files else None
        delivery.packed_key, delivery.packed_size = (copy.store_key, copy.size) if copy else (None, None)
        delivery.signature, delivery.signature_suffix = signature, self._signature_suffix
        delivery.packed_as, delivery.written, delivery.resumed_at = wanted, 0, 0
        with self._attempt.transaction() as tx:
            queries.save_packing(tx, delivery)
        discard(self._attempt, self._store, [former] if former else [])

    def release(self, batch: Sequence[Delivery]) -> None:
        keys = [
            delivery.packed_key for delivery in batch if delivery.packed_key and delivery.status != "waiting"
        ]
        discard(self._attempt, self._store, keys)

    def _is_intact(self, delivery: Delivery) -> bool:
        has_copy = not delivery.packed_key or self._store.size(delivery.packed_key) == delivery.packed_size
        return has_copy and bool(delivery.signature) == bool(self._signature_suffix)
