"""Bytes on their way from one layer to the next."""

import os
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from packhorse.shared.errors import Code, FileFailure

CHUNK = 256 << 10

Chunks = Generator[bytes, None, None]
"""A layer yields its output, so what its consumer raises is never mistaken for a fault of the file."""


def size_of(source: BinaryIO) -> int:
    """Also rewinds."""
    size = source.seek(0, os.SEEK_END)
    source.seek(0)
    return size


@contextmanager
def using_temp_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"A temporary file for packing could not be written: {error.strerror}. Check TMPDIR."
        raise FileFailure(Code.DISK_FULL, message) from error


@contextmanager
def spooled(chunks: Iterable[bytes]) -> Iterator[BinaryIO]:
    """The chunks in a file with no name, which not even a crash leaves behind."""
    with ExitStack() as stack:
        with using_temp_space():
            file = stack.enter_context(tempfile.TemporaryFile())
        stack.callback(_close_quietly, file)
        for chunk in chunks:
            with using_temp_space():
                file.write(chunk)
        with using_temp_space():
            file.seek(0)
        yield file


def _close_quietly(file: BinaryIO) -> None:
    # On a full disk, closing tries the failed write again.
    with suppress(OSError):
        file.close()
