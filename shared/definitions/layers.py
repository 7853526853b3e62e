"""The layers of a `pack` or an `unpack`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class LayerSpec:
    """One layer of a `pack` or an `unpack`. It names keys and its password by their ids."""

    type: Literal["zip", "gzip", "pgp", "text"]
    suffix: str | None = None
    """In place of the type's own. Of a detached layer, it is the signature's."""

    key: tuple[int, ...] = ()
    sign: tuple[int, ...] = ()
    verify: tuple[int, ...] = ()
    armor: bool = False
    detached: bool = False
    """The signature is a file of its own, and the layer leaves the signed file as it is."""
    allow_no_integrity: bool = False

    encoding: str = "utf-8"
    """Of the names in a zip that does not mark them as UTF-8. macOS and Info-ZIP mark none."""
    password_id: int | None = None

    line_ends: Literal["keep", "crlf", "lf"] = "keep"
    from_encoding: str = "utf-8"
    to_encoding: str = "utf-8"
