"""How much one file that arrives may unpack to."""

from shared.errors import Code, FileFailure

MOST_MEMBERS = 10_000
LARGEST_ZIP_INDEX = 4 << 20
LARGEST_SIGNATURE = 64 << 10
LONGEST_NAME = 1024
ALWAYS_ALLOWED = 1 << 30
MOST_GROWTH = 200
NEVER_EXCEEDED = 100 << 30


class Allowance:
    """What one layer may still give, over all the files that it is applied to.

    Each layer is measured against the file that arrived, so nesting multiplies nothing.
    """

    def __init__(self, path: str, size: int) -> None:
        self._path = path
        self._most_bytes = min(max(ALWAYS_ALLOWED, size * MOST_GROWTH), NEVER_EXCEEDED)
        self._bytes = self._members = 0

    def expect(self, size: int) -> None:
        if self._bytes + size > self._most_bytes:
            limit = f"{self._most_bytes:,} bytes, the limit for a file of its size"
            raise FileFailure(Code.BAD_ARCHIVE, f"{self._path} unpacks to more than {limit}.")

    def spend(self, size: int) -> None:
        self.expect(size)
        self._bytes += size

    def admit(self, members: int) -> None:
        self._members += members
        if self._members > MOST_MEMBERS:
            raise FileFailure(Code.BAD_ARCHIVE, f"{self._path} has more than {MOST_MEMBERS:,} members.")
