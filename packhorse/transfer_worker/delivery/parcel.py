"""One file on its way to one target."""

import posixpath
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from packhorse.shared.errors import FileFailure
from packhorse.shared.files.paths import OWN_PREFIX
from packhorse.shared.files.resuming import BROKE_OFF
from packhorse.shared.model import Json


@dataclass(eq=False)
class Parcel:
    """A row of `deliveries` with its file; the schema describes the fields."""

    id: int
    file_id: int
    below: str
    plain_size: int
    plain_key: str
    arrived_at: datetime
    packed_key: str | None
    packed_size: int | None
    packed_as: str | None
    status: Literal["waiting", "delivered", "skipped"]
    phase: Literal["writing", "staged", "placed"] | None
    connection_id: int | None
    temp_path: str
    written: int
    resumed_at: int
    former_path: str
    path: str
    before: Json | None
    withdraw: bool
    evidence: Literal["confirmed", "found", "inferred"] | None
    size_verified: bool | None
    failure: FileFailure | None = None
    offset: int = 0
    """Where this attempt resumes the part at `temp_path`."""

    def __post_init__(self) -> None:
        self.inherited = self.is_committed
        """An earlier attempt committed it, and may have died anywhere in step (c)."""

    @property
    def store_key(self) -> str:
        return self.packed_key or self.plain_key

    @property
    def size(self) -> int:
        return self.plain_size if self.packed_size is None else self.packed_size

    @property
    def is_committed(self) -> bool:
        """Past step (b): from here on, the file is never written again."""
        return self.phase in ("staged", "placed")

    @property
    def is_fresh(self) -> bool:
        """Still to be written."""
        return self.status == "waiting" and (self.phase is None or self.offset > 0) and self.failure is None

    @property
    def is_direct(self) -> bool:
        """Written under its final name."""
        return not posixpath.basename(self.temp_path).startswith(OWN_PREFIX)

    @property
    def will_resume(self) -> bool:
        broke_off = self.failure is not None and self.failure.code in BROKE_OFF
        return broke_off and self.status == "waiting" and self.written > 0

    def reset(self) -> None:
        """Nothing of ours is at the partner any more."""
        self.phase, self.temp_path, self.former_path = None, "", ""
        self.written = self.resumed_at = self.offset = 0
