"""One file on its way to one target."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from shared.definitions.parsing import Json
from shared.endpoints.paths import is_own
from shared.endpoints.resuming import BROKE_OFF
from shared.errors import FileFailure
from shared.runs.unconfirmed import Unconfirmed


@dataclass(eq=False)
class Delivery:
    """A row of `deliveries` with its file; the schema describes the fields."""

    id: int
    file_id: int
    relative_path: str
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
    rename_unknown: bool
    location: str | None
    unconfirmed: Unconfirmed | None
    may_be_repeated: bool
    resumed: bool
    seq: int | None
    seq_period: str | None
    seq_is_final: bool
    named_at: datetime | None
    signature: bytes
    """Empty unless one has yet to go."""
    signature_suffix: str
    if_exists: str | None
    """A resend's own choice. `BatchSender` gives the others the target's."""
    failure: FileFailure | None = None
    offset: int = 0
    """Where this attempt resumes the part at `temp_path`."""
    rename_announced: bool = False
    """This attempt has recorded that it may publish. Should it die, the next finds `rename_unknown` set."""

    def __post_init__(self) -> None:
        self.inherited = self.is_committed
        """An earlier attempt committed it."""
        self.was_placed = self.phase == "placed"
        """An earlier attempt gave it its name, and may have begun on its signature or marker."""

    @property
    def store_key(self) -> str:
        return self.packed_key or self.plain_key

    @property
    def size(self) -> int:
        return self.plain_size if self.packed_size is None else self.packed_size

    @property
    def signature_path(self) -> str:
        return self.path + self.signature_suffix

    @property
    def paths(self) -> list[str]:
        """The names that it needs for itself."""
        return [self.path, self.signature_path] if self.signature else [self.path]

    @property
    def may_have_been_seen(self) -> bool:
        """By the partner, under its number and its time of sending, which it therefore keeps."""
        return self.seq_is_final or self.may_be_repeated or (self.phase == "writing" and self.is_direct)

    @property
    def is_committed(self) -> bool:
        """Recorded as staged: the file is written again only if it surely never got its name."""
        return self.phase in ("staged", "placed")

    @property
    def is_fresh(self) -> bool:
        """Still to be written."""
        return self.status == "waiting" and (self.phase is None or self.offset > 0) and self.failure is None

    @property
    def is_direct(self) -> bool:
        """Written under its final name."""
        return self.temp_path == self.path or not is_own(self.temp_path)

    @property
    def overwrites(self) -> bool:
        return self.if_exists == "overwrite"

    @property
    def will_resume(self) -> bool:
        broke_off = self.failure is not None and self.failure.code in BROKE_OFF
        return broke_off and self.status == "waiting" and self.written > 0

    def mark_placed(self, evidence: Literal["confirmed", "found"]) -> None:
        self.phase, self.evidence, self.unconfirmed = "placed", evidence, None
        self.rename_unknown = self.rename_announced = False

    def mark_inferred(self, cause: Unconfirmed) -> None:
        self.phase, self.evidence, self.unconfirmed = "placed", "inferred", cause
        self.rename_unknown = self.rename_announced = False

    def mark_signed(self) -> None:
        self.signature = b""
        self.rename_unknown = self.rename_announced = False

    def unstage(self) -> None:
        """For a staged file that nobody has published or will. Its temporary file is to be removed."""
        self.phase, self.written, self.rename_announced = "writing", 0, False

    def reset(self) -> None:
        """Nothing of ours is at the partner any more."""
        self.phase, self.temp_path, self.former_path = None, "", ""
        self.written = self.resumed_at = self.offset = 0
        self.rename_unknown = self.rename_announced = False
        if self.status != "delivered":
            self.unconfirmed = None
