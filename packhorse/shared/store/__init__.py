"""The file store: Packhorse's own copy of each file, under a random key, in a folder or an S3 bucket."""

import secrets
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, BinaryIO

from packhorse.shared.files.endpoint import Writable
from packhorse.shared.store.folder import FolderStore

if TYPE_CHECKING:
    from packhorse.shared.store.s3 import S3Store


def new_key() -> str:
    return secrets.token_hex(16)


class Store:
    """What both kinds promise. It may be made before a fork, and shared by threads."""

    def __init__(self, url: str) -> None:
        self._kind: FolderStore | S3Store
        if url.startswith("s3://"):
            from packhorse.shared.store import s3  # boto3 is slow to load, and large.

            self._kind = s3.S3Store(url)
        else:
            self._kind = FolderStore(url)

    def objection(self) -> str | None:
        """Why this store can't work as it is set up. An outage is no reason."""
        return self._kind.objection()

    def create(self, key: str) -> AbstractContextManager[Writable]:
        """A new copy, which never replaces another. If it breaks off, it is kept as far as it got."""
        return self._kind.create(key)

    def sync(self, keys: Sequence[str]) -> None:
        """Make these closed copies durable."""
        self._kind.sync(keys)

    def open(self, key: str) -> BinaryIO:
        """A seekable file. Raises `FileFailure` if there is no such copy."""
        return self._kind.open(key)

    def size(self, key: str) -> int | None:
        """None if there is no such copy."""
        return self._kind.size(key)

    def remove(self, key: str) -> None:
        """Remove the copy, whole or begun, if there is one."""
        self._kind.remove(key)
