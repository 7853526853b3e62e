from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO


@dataclass(frozen=True)
class Candidate:
    """A file, as a check that reads it sees it."""

    id: int
    job: str
    name: str
    size: int
    sha256: str
    open: Callable[[], BinaryIO]
