"""Checks that a file is one whole OpenPGP message and nothing more, which gpg does not insist on."""

import codecs
import os
import re
from typing import BinaryIO

from packhorse.shared.errors import Code, FileFailure
from packhorse.shared.files.endpoint import Tick
from packhorse.shared.packing.streams import size_of

_EDGE = 4096
_ARMOR_START = re.compile(rb"\s*-----BEGIN PGP (SIGNED )?MESSAGE-----")
_ARMOR_END = re.compile(rb"-----END PGP (MESSAGE|SIGNATURE)-----[\s\x1a]*\Z")
# Packet tags, from section 5 of RFC 9580.
_OPENING = {1, 2, 3, 4, 8, 9, 10, 11, 18, 20}
_UNPROTECTED = 9
_CLOSING = {8, 18, 20}


def check(path: str, source: BinaryIO, tick: Tick) -> bool:
    """Whether it is OpenPGP at all. Leaves the source at the start of the message."""
    size = size_of(source)
    head = source.read(_EDGE)
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    if _ARMOR_START.match(head, start):
        source.seek(max(0, size - _EDGE))
        whole = bool(_ARMOR_END.search(source.read(_EDGE)))
    elif head and _tag(head[0]) in _OPENING:
        source.seek(0)
        whole = _packets_fill(path, source, size, tick)
    else:
        return False
    if not whole:
        raise FileFailure(Code.BAD_ARCHIVE, f"{path} is cut off, or goes on after its OpenPGP message.")
    source.seek(start)
    return True


def _tag(first: int) -> int | None:
    if not first & 0x80:
        return None
    return first & 0x3F if first & 0x40 else first >> 2 & 0xF


def _packets_fill(path: str, source: BinaryIO, size: int, tick: Tick) -> bool:
    def number(length: int) -> int:
        if len(raw := source.read(length)) < length:
            raise EOFError
        return int(raw.hex(), 16)

    try:
        while source.tell() < size:
            tick()
            tag = _tag(first := number(1))
            if tag not in _OPENING:
                return False
            if tag == _UNPROTECTED:
                raise FileFailure(Code.BAD_ARCHIVE, f"{path} is encrypted without integrity protection.")
            if first & 0x40:
                while 224 <= (length := number(1)) < 255:
                    tick()
                    source.seek(1 << (length & 0x1F), os.SEEK_CUR)
                if length >= 192:
                    length = number(4) if length == 255 else (length - 192 << 8) + number(1) + 192
            elif first & 3 == 3:  # It runs to the end of the file.
                return True
            else:
                length = number(1 << (first & 3))
            source.seek(length, os.SEEK_CUR)
            if tag in _CLOSING:
                break
    except EOFError:
        return False
    return source.tell() == size
