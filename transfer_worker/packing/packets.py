"""OpenPGP's packets, as in sections 4.2 and 5 of RFC 9580. Data that is cut off raises DamagedData."""

import zlib
from collections import deque
from collections.abc import Iterator
from typing import BinaryIO

from shared.crypto.chunks import Chunks
from transfer_worker.packing.inflating import Inflater
from transfer_worker.packing.streams import DamagedData, read_chunks

COMPRESSED, UNPROTECTED, LITERAL = 8, 9, 11
_SESSION_KEYS_AND_MARKER = {1, 3, 10}
_WBITS = {1: -zlib.MAX_WBITS, 2: zlib.MAX_WBITS, 3: None}


def tag_of(first_byte: int) -> int | None:
    if not first_byte & 0x80:
        return None
    return first_byte & 0x3F if first_byte & 0x40 else first_byte >> 2 & 0xF


def read_number(source: BinaryIO, length: int) -> int:
    if len(raw := source.read(length)) < length:
        raise DamagedData("it ends too soon")
    return int.from_bytes(raw)


def part_lengths(first_byte: int, source: BinaryIO) -> Iterator[int | None]:
    """The length of each part of a packet's body, which the caller reads or skips before it asks again.

    None means that the body runs to the end of the data.
    """
    if not first_byte & 0x40:
        yield None if first_byte & 3 == 3 else read_number(source, 1 << (first_byte & 3))
        return
    while 224 <= (length := read_number(source, 1)) < 255:
        yield 1 << (length & 0x1F)
    if length >= 192:
        length = (
            read_number(source, 4) if length == 255 else (length - 192 << 8) + read_number(source, 1) + 192
        )
    yield length


def body(first_byte: int, source: BinaryIO) -> Chunks:
    for length in part_lengths(first_byte, source):
        yield from read_chunks(source, length)


def is_unprotected(message: BinaryIO) -> bool:
    """Whether it is encrypted in the old way, which has no check of its integrity."""
    try:
        while (tag := tag_of(first := read_number(message, 1))) in _SESSION_KEYS_AND_MARKER:
            deque(body(first, message), maxlen=0)
    except DamagedData:
        return False
    return tag == UNPROTECTED


def inflater_for(body: BinaryIO) -> Inflater | None:
    """For the body of a compressed packet. None if its content is stored as it is."""
    method = read_number(body, 1)
    if method and method not in _WBITS:
        raise DamagedData(f"unknown method of compression: {method}")
    return Inflater(body, _WBITS[method]) if method else None
