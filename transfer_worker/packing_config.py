"""A step's `pack` or `unpack`, with its keys and passwords, as it stood when an attempt began."""

import hashlib
import json
from collections.abc import Sequence

from shared.crypto.openpgp_keys import Key
from shared.db.pool import one
from shared.definitions.layers import LayerSpec
from shared.errors import Code, Failure
from shared.runs.attempt import Attempt
from transfer_worker.packing import Layer

_PRESENT = """
    SELECT coalesce(spec->'pack', spec->'unpack') AS specs,
           (SELECT coalesce(jsonb_object_agg(id, version), '{}') FROM keys WHERE id = ANY(%s)) AS versions
    FROM steps WHERE id = %s"""
_CHANGED = "The layers or their keys were changed during the attempt."


class PackingConfig:
    def __init__(self, attempt: Attempt, layers: Sequence[LayerSpec]) -> None:
        self._attempt = attempt
        self._versions: dict[str, int] = {}
        self.specs = attempt.step.stored_layers
        self.layers = [
            Layer(
                spec,
                tuple(map(self._load_key, spec.key)),
                tuple(map(self._load_key, spec.sign or spec.verify)),
                self._load_password(spec.password_id) if spec.password_id else None,
            )
            for spec in layers
        ]

    def fingerprint(self, name: str) -> str:
        """Changes with anything that would have a file of this name packed otherwise."""
        keys = [key.armored for layer in self.layers for key in (*layer.keys, *layer.signers)]
        return hashlib.sha256(json.dumps([name, self.specs, keys]).encode()).hexdigest()

    def require_current(self) -> None:
        """Start the attempt over after an edit, or a long backlog would go on by the old rules."""
        with self._attempt.unfenced_transaction() as tx:
            ids = [int(id) for id in self._versions]
            present = one(tx.execute(_PRESENT, [ids, self._attempt.step.id]))
        if (present["specs"], present["versions"]) != (self.specs, self._versions):
            raise Failure(Code.INTERRUPTED, _CHANGED)

    def _load_key(self, id: int) -> Key:
        with self._attempt.unfenced_transaction() as tx:
            row = tx.execute("SELECT name, secrets, version FROM keys WHERE id = %s", [id]).fetchone()
        if row is None:
            raise Failure(Code.INTERRUPTED, _CHANGED)
        self._versions.setdefault(str(id), row["version"])
        return Key(row["name"], **self._attempt.open_secrets(row["secrets"]))

    def _load_password(self, id: int) -> str:
        with self._attempt.unfenced_transaction() as tx:
            row = tx.execute("SELECT secrets FROM zip_passwords WHERE id = %s", [id]).fetchone()
        if row is None:
            raise Failure(Code.INTERRUPTED, _CHANGED)
        return str(self._attempt.open_secrets(row["secrets"])["password"])
