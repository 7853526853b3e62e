"""Where a pickup puts files, and keeps its memory of the source."""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, Protocol

from packhorse.shared.files.endpoint import Entry, Writable
from packhorse.shared.files.resuming import OVERLAP


@dataclass(frozen=True, slots=True)
class Found:
    """A file at the source. `location` differs from `path` once a clean-up has set the file aside."""

    location: str
    path: str
    entry: Entry


@dataclass(frozen=True, slots=True)
class Sighting:
    """What a path held when it was last taken.

    kept: left where it is. doomed: still to be deleted or moved. aside: the unique name that the doomed
    file `origin` is given before that. moved: where `move_to` put it, never to be taken from.
    shelved: the same, but outside the source's `path`, so not recalled unless that is edited.
    """

    state: Literal["kept", "doomed", "aside", "moved", "shelved"]
    size: int | None
    mtime: float | None
    sha256: str | None = None
    file_id: int | None = None
    arrived_at: datetime | None = None
    run_id: int | None = None
    origin: str | None = None
    missing: bool = False

    def resembles(self, entry: Entry) -> bool:
        return (self.size, self.mtime) == (entry.size, entry.mtime)


@dataclass
class Copy:
    """A file on its way into the store."""

    key: str
    found: Found
    size: int = 0
    sha256: str = ""
    """With `size`, what has been copied: for an unfinished copy, at its last checkpoint."""
    base: "Copy | None" = None
    """The unfinished copy that this one resumes."""

    @property
    def offset(self) -> int:
        """Where the bytes that the store lacks begin, less the overlap."""
        return self.base.size - OVERLAP if self.base else 0


@dataclass
class Memory:
    sightings: dict[str, Sighting]
    surveyed: bool
    unfinished: list[Copy]
    """What earlier attempts began to copy and did not commit."""


@dataclass
class Taken:
    """A copy that has been checked against the source."""

    copy: Copy
    below: str
    """Its path below the source's folder."""
    is_new: bool
    sightings: dict[str, Sighting] = field(default_factory=dict)
    """To be remembered with it. If it is new, `commit` fills in their `file_id` and `arrived_at`."""


class Sink(Protocol):
    run_id: int
    reads_from_the_start: bool
    """Whether `open` takes all of a resumed file's bytes, and not only those from `copy.offset` on."""

    def recall(self) -> Memory: ...

    def begin(self, files: Sequence[Found]) -> list[Copy]: ...

    def open(self, copy: Copy) -> AbstractContextManager[Writable]:
        """Write the copy. Its `size` and `sha256` are set when the context ends.

        It raises `FileFailure` if the base doesn't fit.
        """

    def salvage(self, copy: Copy) -> bool:
        """Whether an unfinished copy is whole after all. If so, its `size` and `sha256` are set."""

    def commit(self, taken: Sequence[Taken]) -> None:
        """Make the new files durable, and enter them and the sightings in the ledger, all or none."""

    def discard(self, copies: Sequence[Copy]) -> None: ...

    def report_lost(self, copy: Copy) -> None:
        """Keep it as unfinished unless this attempt is the run's last word, so no retry hides the loss."""

    def note(
        self,
        remember: Mapping[str, Sighting] | None = None,
        forget: Collection[str] = (),
        missing: Collection[str] = (),
        back: Collection[str] = (),
        surveyed: bool = False,
    ) -> None:
        """Change the memory. With `surveyed`, the whole source has now been seen once."""

    def sleep(self, duration: timedelta) -> None: ...

    def tick(self) -> None: ...


class Digest:
    """Counts and hashes the bytes on their way to `destination`."""

    def __init__(self, destination: Writable | None = None) -> None:
        self.size = 0
        self._hash = hashlib.sha256()
        self._destination = destination

    def write(self, data: bytes, /) -> None:
        self.size += len(data)
        self._hash.update(data)
        if self._destination:
            self._destination.write(data)

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()

    @contextmanager
    def open(self) -> Iterator[Writable]:
        yield self
