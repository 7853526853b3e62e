"""Turns a step's `pack` or `unpack` into layers that hold their keys."""

from collections.abc import Sequence

from packhorse.shared.errors import Code, Failure
from packhorse.shared.model import Json
from packhorse.shared.packing import Key, Layer
from packhorse.shared.runner import Attempt


def load_layers(attempt: Attempt, specs: Sequence[Json]) -> list[Layer]:
    return [
        Layer(
            spec["type"],
            _load_key(attempt, spec.get("key")),
            _load_key(attempt, spec.get("sign") or spec.get("verify")),
            spec.get("armor", False),
        )
        for spec in specs
    ]


def _load_key(attempt: Attempt, id: int | None) -> Key | None:
    if id is None:
        return None
    with attempt.reading() as tx:
        row = tx.execute("SELECT name, secrets FROM keys WHERE id = %s", [id]).fetchone()
    if row is None:
        raise Failure(Code.INTERRUPTED, "A key was deleted during the attempt.")
    secrets = attempt.secrets_of(row)
    return Key(row["name"], secrets["armored"], secrets.get("passphrase"))
