"""A time that the database has reached, kept outside it, so that an earlier copy of it gives itself away."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

from shared.errors import Code, Failure
from shared.process.settings import Settings

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client


class Marks:
    """One mark in the store, and one in `spare_folder` as far as that can be used."""

    def __init__(self, store_url: str, spare_folder: Path | None = None) -> None:
        self._store = _Bucket(store_url) if store_url.startswith("s3://") else _Folder(Path(store_url))
        self._spare = _Folder(spare_folder) if spare_folder else None

    @classmethod
    def of(cls, variables: Mapping[str, str] = os.environ) -> "Marks":
        """A data folder holds the store too, and is put back with it. So it needs a mark elsewhere."""
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
        has_spare = Settings(variables).given("DATA_DIR") and Path(state).is_absolute()
        return cls(Settings(variables).store_url, Path(state, "packhorse") if has_spare else None)

    def latest(self, installation: UUID) -> datetime | None:
        """Raises `Failure` if the store can't tell."""
        texts = [self._store.read(f"mark-{installation}")]
        if self._spare:
            with suppress(Failure):
                texts.append(self._spare.read(f"mark-{installation}"))
        return max(filter(None, map(_parse, texts)), default=None)

    def write(self, installation: UUID, moment: datetime) -> None:
        name, text = f"mark-{installation}", moment.isoformat().encode()
        if self._spare:
            with suppress(Failure):
                self._spare.write(name, text)
        self._store.write(name, text)


def _parse(text: bytes) -> datetime | None:
    """None for a mark that is missing or damaged. The next check writes it anew."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.decode())
        return moment if moment.tzinfo else None
    return None


class _Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self, name: str) -> bytes:
        try:
            return (self._path / name).read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise _failure("read", name, error.strerror) from error

    def write(self, name: str, text: bytes) -> None:
        try:
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=self._path, prefix=f".{name}.")
            try:
                with os.fdopen(descriptor, "wb", buffering=0) as file:
                    file.write(text)
                    os.fsync(descriptor)
                Path(draft).replace(self._path / name)
            finally:
                Path(draft).unlink(missing_ok=True)
        except OSError as error:
            raise _failure("write", name, error.strerror) from error


class _Bucket:
    """It imports boto3 late, since that is slow to load, and large."""

    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")

    @cached_property
    def _s3(self) -> "S3Client":
        import boto3
        from botocore.config import Config

        config = Config(
            connect_timeout=5,
            read_timeout=5,
            retries={"total_max_attempts": 1},
            request_checksum_calculation="when_required",
        )
        return boto3.Session().client("s3", config=config)

    def read(self, name: str) -> bytes:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            with suppress(self._s3.exceptions.NoSuchKey):
                return self._s3.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"].read()
        except (BotoCoreError, ClientError) as error:
            raise _failure("read", name, type(error).__name__) from error
        return b""

    def write(self, name: str, text: bytes) -> None:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            self._s3.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=text)
        except (BotoCoreError, ClientError) as error:
            raise _failure("write", name, type(error).__name__) from error


def _failure(verb: str, name: str, reason: str | None) -> Failure:
    return Failure(Code.STORE_FAILED, f"The file store can't {verb} {name}: {reason}.")
