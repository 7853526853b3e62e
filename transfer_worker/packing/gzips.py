"""Writes and reads gzip."""

import zlib
from typing import BinaryIO

from shared.crypto.chunks import CHUNK, Chunks
from shared.endpoints.endpoint import StopCheck
from transfer_worker.packing.archives import bad_archive, reading, watched
from transfer_worker.packing.inflating import Inflater
from transfer_worker.packing.streams import PADDING, size_of

_GZIP_WBITS = 16 + zlib.MAX_WBITS


def write_gzip(source: BinaryIO) -> Chunks:
    compressor = zlib.compressobj(wbits=_GZIP_WBITS)
    while chunk := source.read(CHUNK):
        yield compressor.compress(chunk)
    yield compressor.flush()


def read_gzip(path: str, source: BinaryIO, raise_if_stopped: StopCheck) -> Chunks:
    if not size_of(source):
        raise bad_archive(path, "is empty, which no gzip file is")
    source = watched(path, source, raise_if_stopped)
    with reading(path, "gzip file"):
        unread = b""
        while True:
            yield from (stream := Inflater(source, _GZIP_WBITS, unread))
            unread = stream.unused
            while not (unread := unread.lstrip(PADDING)):
                if not (unread := source.read(CHUNK)):
                    return
