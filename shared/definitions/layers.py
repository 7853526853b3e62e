"""The layers of a `pack` or an `unpack`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class LayerSpec:
    """One layer of a `pack` or an `unpack`. It names keys by their ids."""

    type: Literal["zip", "gzip", "pgp"]
    key: int | None = None
    sign: int | None = None
    verify: int | None = None
    armor: bool = False
    encoding: str = "utf-8"
