"""What reading a zip and a gzip share: telling a damaged file from a failing store."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from shared.endpoints.endpoint import StopCheck
from shared.errors import Code, FileFailure
from transfer_worker.packing import limits
from transfer_worker.packing.streams import DamagedData

_DAMAGE = DamagedData, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError


def bad_archive(path: str, fault: str) -> FileFailure:
    return FileFailure(Code.BAD_ARCHIVE, f"{path} {fault}.")


class _NotDamage(Exception):
    """Wraps an error of the store, or a stop, so that neither `zipfile` nor `reading` blames the file."""


@contextmanager
def reading(path: str, kind: str) -> Iterator[None]:
    try:
        yield
    except _NotDamage as wrapper:
        raise wrapper.__cause__ or wrapper from None
    except _DAMAGE as error:
        raise bad_archive(path, f"is damaged, cut off or no {kind} ({str(error)[:200]})") from None


def watched(path: str, source: BinaryIO, raise_if_stopped: StopCheck) -> BinaryIO:
    """Wrap the source, so that each read checks for a stop, and none is too large for memory."""

    class Watched(io.BufferedIOBase):
        def read(self, size: int | None = -1) -> bytes:
            # Only a zip's index is asked for whole.
            if size and size > limits.LARGEST_ZIP_INDEX:
                raise bad_archive(
                    path, f"has a list of members longer than {limits.LARGEST_ZIP_INDEX:,} bytes"
                )
            try:
                raise_if_stopped()
                return source.read(-1 if size is None else size)
            except Exception as error:
                raise _NotDamage from error

        def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
            return source.seek(offset, whence)

        def tell(self) -> int:
            return source.tell()

        def seekable(self) -> bool:
            return True

    return cast(BinaryIO, Watched())
