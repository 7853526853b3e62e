"""The layers of a `pack` or an `unpack`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class LayerSpec:
    """One layer of a `pack` or an `unpack`. It names keys by their ids."""

    type: Literal["zip", "gzip", "pgp"]
    suffix: str | None = None
    """In place of the type's own. Of a detached layer, it is the signature's."""
    key: int | None = None
    sign: int | None = None
    verify: int | None = None
    armor: bool = False
    detached: bool = False
    """The signature is a file of its own, and the layer leaves the signed file as it is."""
    encoding: str = "utf-8"
