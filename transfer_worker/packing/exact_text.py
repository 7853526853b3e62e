"""The content of a text message as it was sent. gpg drops its CRs, or the blanks at the ends of its lines."""

from collections import deque
from itertools import takewhile
from typing import BinaryIO

from shared.crypto.chunks import Chunks
from transfer_worker.packing import packets
from transfer_worker.packing.streams import as_file, read_chunks

_DATE_SIZE = 4


def of_packets(source: BinaryIO) -> Chunks:
    """What the first literal packet holds."""
    while True:
        first = packets.read_number(source, 1)
        body, tag = packets.body(first, source), packets.tag_of(first)
        if tag == packets.LITERAL:
            break
        if tag == packets.COMPRESSED:
            source = as_file(body)
            if inflater := packets.inflater_for(source):
                source = as_file(inflater)
        else:
            deque(body, maxlen=0)
    literal = as_file(body)
    literal.read(1)  # The mode.
    literal.read(packets.read_number(literal, 1) + _DATE_SIZE)  # The file's name and date.
    yield from read_chunks(literal)


def of_clear_signed(source: BinaryIO) -> Chunks:
    """The lines between the headers and the signature, as in section 7 of RFC 9580."""
    lines = iter(source)
    next(line for line in lines if line.strip())
    headers = list(takewhile(bytes.strip, lines))
    escape = b"" if any(header.startswith(b"NotDashEscaped:") for header in headers) else b"- "
    for line in takewhile(lambda line: not line.startswith(b"-----BEGIN PGP SIGNATURE-----"), lines):
        yield line.removeprefix(escape)
