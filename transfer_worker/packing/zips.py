"""Writes and reads zip."""

import copy
import posixpath
import re
import stat
import time
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, cast

from shared.crypto.chunks import CHUNK, Chunks
from shared.endpoints.endpoint import StopCheck
from shared.endpoints.paths import tidy, to_bytes
from shared.errors import printable
from transfer_worker.packing import limits, zip_passwords
from transfer_worker.packing.archives import bad_archive, reading, watched
from transfer_worker.packing.inflating import Inflater, inflate_deflate64
from transfer_worker.packing.streams import PADDING, as_file, read_chunks, size_of
from transfer_worker.packing.zip_passwords import LockedZip

_ENCRYPTED = 0x1
_END_RECORD, _END_RECORD_SIZE = b"PK\5\6", 22
_ZIP64_END_RECORD, _ZIP64_END_SIZE = b"PK\6\6", 76  # With the locator that follows it.
_SPANNING_MARK_SIZE, _LONGEST_COMMENT = 4, 1 << 16
_DEFLATE64 = 9
_METHODS: dict[int, Callable[[BinaryIO], Iterable[bytes]]] = {
    zipfile.ZIP_STORED: read_chunks,
    zipfile.ZIP_DEFLATED: lambda source: Inflater(source, -zlib.MAX_WBITS),
    _DEFLATE64: inflate_deflate64,
}


def write_zip(name: str, source: BinaryIO, password: str | None) -> Chunks:
    member = (zip_passwords.new_member if password else zipfile.ZipInfo)(printable(name), time.gmtime()[:6])
    member.compress_type, member.external_attr = zipfile.ZIP_DEFLATED, (stat.S_IFREG | 0o644) << 16
    member.file_size = size_of(source)  # Decides whether it needs Zip64.
    outbox = _Outbox()
    destination = cast(BinaryIO, outbox)
    archive = zip_passwords.create(destination, password) if password else zipfile.ZipFile(destination, "w")
    with archive, archive.open(member, "w") as file:
        while chunk := source.read(CHUNK):
            file.write(chunk)
            yield outbox.take()
    yield outbox.take()


def read_zip(
    path: str,
    source: BinaryIO,
    encoding: str,
    password: str | None,
    allowance: limits.Allowance,
    raise_if_stopped: StopCheck,
) -> Iterator[tuple[str, Chunks]]:
    """Each member's path and bytes. All that the index can show is checked before the first."""
    with reading(path, "zip file"):
        try:
            archive = zipfile.ZipFile(watched(path, source, raise_if_stopped), metadata_encoding=encoding)
        except UnicodeDecodeError as error:
            advice = "Set the zip layer's encoding, for example to cp437 for a zip from Windows"
            raise bad_archive(
                path, f"has a member whose name is not {error.encoding} text. {advice}"
            ) from None
    with archive:
        _check_ends(path, source, archive)
        allowance.admit(len(archive.infolist()))
        files = [(name, member) for member in archive.infolist() if (name := _file_name(path, member))]
        allowance.expect(sum(member.file_size for _, member in files))
        with reading(path, "zip file"):
            locked = LockedZip(path, watched(path, source, raise_if_stopped), password) if password else None
        for name, member in files:
            _check_readable(path, name, member, locked)
        for name, member in files:
            yield posixpath.join(posixpath.dirname(path), name), _read_member(path, archive, member, locked)


def _check_ends(path: str, source: BinaryIO, archive: zipfile.ZipFile) -> None:
    """Of two zips joined together, `zipfile` would read the second and say nothing of the first."""
    tail_start = source.seek(max(0, size_of(source) - _END_RECORD_SIZE - _LONGEST_COMMENT))
    tail = source.read()
    found = tail.rfind(_END_RECORD, 0, len(tail) - _END_RECORD_SIZE + len(_END_RECORD))
    end, comment_start = tail_start + found, found + _END_RECORD_SIZE
    comment_end = comment_start + int.from_bytes(tail[comment_start - 2 : comment_start], "little")
    if comment_end > len(tail) or tail[comment_end:].strip(PADDING):
        raise bad_archive(path, "does not end where its zip archive does")
    if len(archive.infolist()) != _declared_members(source, end):
        raise bad_archive(path, "has a damaged list of members")
    starts = [member.header_offset for member in archive.infolist()] or [end]
    if min(starts) not in (0, _SPANNING_MARK_SIZE) or max(starts) > end:
        raise bad_archive(path, "does not start where its zip archive does")


def _declared_members(source: BinaryIO, end: int) -> int:
    """`zipfile` ignores this count, so it would take a damaged index for a shorter one."""
    source.seek(max(0, end - _ZIP64_END_SIZE))
    records = source.read(_ZIP64_END_SIZE)
    if records.startswith(_ZIP64_END_RECORD):
        return int.from_bytes(records[32:40], "little")
    source.seek(end + 10)
    return int.from_bytes(source.read(2), "little")


def _file_name(path: str, member: zipfile.ZipInfo) -> str | None:
    """Where the member lies below the archive's folder, or None if it is no file."""
    name = member.orig_filename.replace("\\", "/")
    parts, kind = name.split("/"), stat.S_IFMT(member.external_attr >> 16)
    if len(to_bytes(name)) > limits.LONGEST_NAME or re.search(r"[\x00-\x1f\x7f]", name):
        raise bad_archive(
            path, f"has a member whose name is too long or holds a control character: {name[:80]!r}"
        )
    if ".." in parts or re.match("/|[A-Za-z]:", name):
        raise bad_archive(path, f"has a member whose name leaves its folder: {name}")
    is_folder = name.endswith("/") or kind == stat.S_IFDIR
    if (is_folder and not member.file_size) or "__MACOSX" in parts or parts[-1] == ".DS_Store":
        return None
    if parts[-1] in ("", "."):
        raise bad_archive(path, "has a member with no name")
    # What `zip` reads from a pipe is marked as one, and is a file all the same.
    if kind not in (0, stat.S_IFREG, stat.S_IFIFO):
        raise bad_archive(path, f"has a member that is a link or a device: {name}")
    return tidy(name)


def _check_readable(path: str, name: str, member: zipfile.ZipInfo, locked: LockedZip | None) -> None:
    if member.flag_bits & _ENCRYPTED and not locked:
        raise bad_archive(path, f"has a member with a password: {name}. Give the zip layer that password")
    # Anyone could have added such a member. Some programs leave only the empty ones open.
    if locked and member.file_size and not member.flag_bits & _ENCRYPTED:
        raise bad_archive(path, f"has a member without a password, though the zip layer has one: {name}")
    # `zipfile` inflates the other methods with no bound on memory.
    if (locked.method(member) if locked else member.compress_type) not in _METHODS:
        raise bad_archive(path, f"has a member that is compressed by another method than Deflate: {name}")


def _read_member(
    path: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo, locked: LockedZip | None
) -> Chunks:
    size, kind = 0, "zip file"
    if locked and member.flag_bits & _ENCRYPTED:
        # The old cipher takes one wrong password in 256 for the right one, and then gives nonsense.
        kind = "zip file with this password"
        chunks = _inflate(member, locked.decrypt(member), locked.method(member), locked.checksum(member))
    elif member.compress_type == _DEFLATE64:
        chunks = _inflate(member, _read_compressed(archive, member), _DEFLATE64, member.CRC)
    else:
        chunks = _read_plainly(archive, member)
    with reading(path, kind):
        for chunk in chunks:
            size += len(chunk)
            yield chunk
    if size != member.file_size:
        raise bad_archive(path, f"has a member that is shorter than it says: {member.filename}")


def _read_plainly(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Chunks:
    with archive.open(member) as file:
        yield from read_chunks(cast(BinaryIO, file))


def _read_compressed(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Chunks:
    """`zipfile` lacks Deflate64, but gives the compressed bytes of a member that it takes to be stored."""
    stored = copy.copy(member)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
    del stored.CRC
    return _read_plainly(archive, stored)


def _inflate(member: zipfile.ZipInfo, compressed: Chunks, method: int, expected: int | None) -> Chunks:
    checksum = size = 0
    for chunk in _METHODS[method](as_file(compressed)):
        checksum, size = zlib.crc32(chunk, checksum), size + len(chunk)
        if size > member.file_size:
            raise zipfile.BadZipFile(f"{member.filename} is longer than it says")
        yield chunk
    deque(compressed, maxlen=0)  # A cipher's own check comes at their end.
    if expected not in (None, checksum):
        raise zipfile.BadZipFile(f"Bad CRC-32 for {member.filename}")


class _Outbox:
    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._parts.append(data)
        return len(data)

    def flush(self) -> None:
        pass

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)
