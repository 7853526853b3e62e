"""Checks that a file is one whole OpenPGP message and nothing more, which gpg does not insist on."""

import bz2
import codecs
import os
import re
import zlib
from typing import BinaryIO

from packhorse.shared.errors import Code, FileFailure
from packhorse.shared.files.endpoint import Tick
from packhorse.shared.packing.limits import Allowance
from packhorse.shared.packing.streams import CHUNK, size_of

_EDGE = 4096
_ARMOR_START = re.compile(rb"\s*-----BEGIN PGP (SIGNED )?MESSAGE-----")
_LAST_LINE = b"\n-----END PGP "
_ARMOR_END = re.compile(rb"(MESSAGE|SIGNATURE)-----[\s\x1a]*")
# Packet tags, from section 5 of RFC 9580.
_OPENING = {1, 2, 3, 4, 8, 9, 10, 11, 18, 20}
_COMPRESSED, _UNPROTECTED = 8, 9
_CLOSING = {8, 18, 20}
_STORED, _DEFLATE, _ZLIB, _BZIP2 = b"\0", b"\1", b"\2", b"\3"


class _CutOff(Exception):
    pass


def check(path: str, source: BinaryIO, tick: Tick) -> bool:
    """Whether it is OpenPGP at all. Leaves the source at the start of the message."""
    size = size_of(source)
    head = source.read(_EDGE)
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    if _ARMOR_START.match(head, start):
        source.seek(0)
        whole = _armor_fills(source, tick)
    elif head and _tag(head[0]) in _OPENING:
        source.seek(0)
        whole = _packets_fill(path, source, size, tick)
    else:
        return False
    if not whole:
        raise FileFailure(Code.BAD_ARCHIVE, f"{path} is cut off, or goes on after its OpenPGP message.")
    source.seek(start)
    return True


def _compressed_fills(source: BinaryIO, size: int, allowance: Allowance, tick: Tick) -> bool:
    """gpg writes a signed file as a compressed packet with no length. Only inflating finds its end."""
    method = source.read(1)
    if method not in (_DEFLATE, _ZLIB, _BZIP2):
        return method == _STORED
    wbits = -zlib.MAX_WBITS if method == _DEFLATE else zlib.MAX_WBITS
    inflater = bz2.BZ2Decompressor() if method == _BZIP2 else zlib.decompressobj(wbits)
    while not inflater.eof:
        tick()
        if isinstance(inflater, bz2.BZ2Decompressor):
            chunk = source.read(CHUNK) if inflater.needs_input else b""
        else:
            chunk = inflater.unconsumed_tail or source.read(CHUNK)
        try:
            inflated = len(inflater.decompress(chunk, CHUNK))
        except (zlib.error, OSError):
            return False
        if not inflated and not chunk:
            break
        allowance.spend(inflated)
    return inflater.eof and source.tell() - len(inflater.unused_data) == size


def unprotected(path: str) -> FileFailure:
    return FileFailure(Code.BAD_ARCHIVE, f"{path} is encrypted without integrity protection.")


def _armor_fills(source: BinaryIO, tick: Tick) -> bool:
    seen = b""
    while chunk := source.read(CHUNK):
        tick()
        seen = seen[-len(_LAST_LINE) :] + chunk
        _, found, rest = seen.partition(_LAST_LINE)
        if found:
            return bool(_ARMOR_END.fullmatch(rest + source.read(_EDGE))) and not source.read(1)
    return False


def _tag(first: int) -> int | None:
    if not first & 0x80:
        return None
    return first & 0x3F if first & 0x40 else first >> 2 & 0xF


def _packets_fill(path: str, source: BinaryIO, size: int, tick: Tick) -> bool:
    def number(length: int) -> int:
        if len(raw := source.read(length)) < length:
            raise _CutOff
        return int(raw.hex(), 16)

    try:
        while source.tell() < size:
            tick()
            tag = _tag(first := number(1))
            if tag not in _OPENING:
                return False
            if tag == _UNPROTECTED:
                raise unprotected(path)
            if first & 0x40:
                while 224 <= (length := number(1)) < 255:
                    tick()
                    source.seek(1 << (length & 0x1F), os.SEEK_CUR)
                if length >= 192:
                    length = number(4) if length == 255 else (length - 192 << 8) + number(1) + 192
            elif first & 3 == 3:  # It runs to the end of the file.
                return tag != _COMPRESSED or _compressed_fills(source, size, Allowance(path, size), tick)
            else:
                length = number(1 << (first & 3))
            source.seek(length, os.SEEK_CUR)
            if tag in _CLOSING:
                break
    except _CutOff:
        return False
    return source.tell() == size
