"""The members of a zip that have a password. pyzipper does the ciphers, which `zipfile` mostly lacks."""

import copy
import struct
import zipfile
from typing import BinaryIO, cast

import pyzipper

from shared.crypto.chunks import Chunks
from shared.errors import Code, FileFailure
from transfer_worker.packing.streams import DamagedData, read_chunks

_WITHOUT_CHECKSUM = 2  # The version of WinZip's AES that leaves the CRC out.


def create(destination: BinaryIO, password: str) -> zipfile.ZipFile:
    """A zip whose members get AES-256. They must be made by `new_member`."""
    archive = pyzipper.AESZipFile(destination, "w", encryption=pyzipper.WZ_AES)
    archive.setpassword(password.encode())
    return cast(zipfile.ZipFile, archive)


def new_member(name: str, modified: tuple[int, int, int, int, int, int]) -> zipfile.ZipInfo:
    return cast(zipfile.ZipInfo, pyzipper.AESZipFile.zipinfo_cls(name, modified))


class LockedZip:
    """A second view of a zip whose index `zipfile` has read and found sound."""

    def __init__(self, path: str, source: BinaryIO, password: str) -> None:
        self._path, self._password = path, password.encode()
        try:
            self._archive = pyzipper.AESZipFile(source)
        except pyzipper.BadZipFile as error:
            raise DamagedData(error) from None
        self._members = {member.header_offset: member for member in self._archive.infolist()}

    def method(self, member: zipfile.ZipInfo) -> int:
        """Of compression. Where `zipfile` looks for it, AES puts a number of its own."""
        return int(self._members[member.header_offset].compress_type)

    def checksum(self, member: zipfile.ZipInfo) -> int | None:
        return None if self._members[member.header_offset].wz_aes_version == _WITHOUT_CHECKSUM else member.CRC

    def decrypt(self, member: zipfile.ZipInfo) -> Chunks:
        """The member's bytes, still compressed. AES's check of them is made as the last are read."""
        stored = copy.copy(self._members[member.header_offset])
        stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
        try:
            with self._open(stored) as file:
                file._expected_crc = None  # type: ignore[attr-defined]  # It is that of the inflated bytes.
                yield from read_chunks(file)
        except pyzipper.BadZipFile as error:
            raise DamagedData(error) from None

    def _open(self, member: object) -> BinaryIO:
        try:
            return cast(BinaryIO, self._archive.open(member, pwd=self._password))
        except (struct.error, IndexError):
            raise DamagedData("it ends too soon") from None
        except (NotImplementedError, KeyError):
            raise DamagedData("its cipher is neither WinZip's AES nor the old one") from None
        except RuntimeError:
            raise FileFailure(
                Code.WRONG_KEY, f"The zip layer's password does not open {self._path}."
            ) from None
