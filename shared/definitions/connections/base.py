"""What all types of connection have in common, and what each role adds."""

import builtins
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from shared.definitions.connections.settings import Setting, declared_setting, secret, setting
from shared.definitions.temp_names import clean_temp_name
from shared.errors import Code, Failure

C = TypeVar("C", bound="Connection")


class Role(StrEnum):
    FILES = "files"
    TARGET = "target"
    """Files can be delivered to it, but not picked up."""
    MAILBOX = "mailbox"
    DATABASE = "database"
    WEBHOOK = "webhook"
    SCANNER = "scanner"
    CHECKER = "checker"
    """An HTTP service that judges files."""


class Capability(StrEnum):
    CHECK = "check"
    """A worker can try it out without sending anything."""
    TRUST = "trust"
    """Its server shows a host key or a certificate, which a user can pin."""
    IMPORT = "import"
    """Rows can be loaded into it."""


class InvalidSetting(ValueError):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


@dataclass(frozen=True)
class OwnData:
    """Packhorse's own data, which no connection may lead to."""

    folders: Sequence[Path]
    database_error: Callable[[str], str | None]
    """Given a Postgres URL, returns an error message if that is Packhorse's own database."""


@dataclass(frozen=True, kw_only=True)
class Connection:
    type: ClassVar[str]
    label: ClassVar[str]
    role: ClassVar[Role]
    capabilities: ClassVar[tuple[Capability, ...]] = ()

    id: int
    name: str

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        return {each.name: declared_setting(each) for each in fields(cls) if Setting in each.metadata}

    @classmethod
    def secret_names(cls) -> list[str]:
        return [name for name, each in cls.settings().items() if each.secret]

    @property
    def address(self) -> str | None:
        """Where it leads, for people to read. It holds no secret."""
        shown = [name for name, each in self.settings().items() if each.required and not each.secret]
        return str(getattr(self, shown[0])) if shown else None

    def validate(self, own: OwnData) -> None:
        """Called before saving, for rules that a field's `clean` can't check. Raises InvalidSetting."""

    def secrets_to_store(self, stored: Mapping[str, str]) -> dict[str, str]:
        """Those that are set. `stored` is what this gave at the last save as this type."""
        return {name: value for name in self.secret_names() if (value := getattr(self, name))}

    def expect(self, kind: builtins.type[C]) -> C:
        """This connection, for a caller that can work only with that kind."""
        if not isinstance(self, kind):
            raise Failure(Code.UNSUPPORTED, f"The {self.type} connection {self.name} can't be used for this.")
        return self


class FileConnection(Connection):
    """A source or target of files. A type lets users set an attribute below by declaring it as a setting."""

    role = Role.FILES
    capabilities: ClassVar[tuple[Capability, ...]] = (Capability.CHECK,)

    root: str | None = None
    temp_names: bool = True
    temp_name: str | None = None
    temp_dir: str | None = None

    @property
    def server(self) -> str:
        """Equal for two connections that see the same files at the same full paths. It holds no secret."""
        raise NotImplementedError

    @property
    def location(self) -> str:
        """All that decides where a path leads. Deliveries store it, so its spelling must never change."""
        return f"{self.server}/{self.root or ''}"


def port_setting(default: int) -> Any:
    return setting("Port", "If it is not the usual one.", default=default, most=65535)


def clean_host(text: str) -> str:
    host = text.removeprefix("[").removesuffix("]")
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9A-Fa-f.]*(:[0-9A-Fa-f.]*){2,7}", host):
        raise ValueError("Must be a bare host name or address, with no scheme, user, port or path.")
    return host


@dataclass(frozen=True, kw_only=True)
class RemoteConnection(FileConnection):
    """An account on a partner's file server."""

    host: str = setting(
        "Host", "A name or an address.", example="sftp.example.com", clean=clean_host, most=253
    )
    port: int  # Each type declares it with `port_setting`.
    root: str | None = setting(
        "Root folder", "Confines jobs to it. Without one, paths start in the login folder.", default=None
    )
    username: str = setting("User name", "For the login.")
    password: str | None = secret("Password")
    timeout: timedelta = setting(
        "Timeout",
        "How long to wait without progress.",
        default=timedelta(seconds=30),
        advanced=True,
    )
    max_connections: int = setting(
        "Most connections", "Over all workers.", default=4, most=1000, advanced=True
    )
    temp_names: bool = setting(
        "Write under temporary names",
        "Turn off only for a server that can't rename.",
        default=True,
        advanced=True,
    )
    temp_name: str | None = setting(
        "Temporary name",
        "For a server that refuses names like .packhorse-1a2b.part. It must hold {token}.",
        default=None,
        example="tmp_{token}{ext}",
        clean=clean_temp_name,
        most=100,
        advanced=True,
    )
    temp_dir: str | None = setting(
        "Temporary folder",
        "For a partner that sweeps up everything in the target folder.",
        "path",
        default=None,
        advanced=True,
    )
    proxy: str | None = field(default=None, repr=False)  # A type may declare it with `proxy_setting`.

    @property
    def route(self) -> str:
        """Tells apart servers that have one address in different networks. Empty if it is dialled."""
        return ""

    @property
    def address(self) -> str:
        return f"{self.username}@{self.host}:{self.port}"

    @property
    def server(self) -> str:
        return f"{self.username}@{self.host.lower()}:{self.port}{self.route}"

    @property
    def location(self) -> str:
        return f"{self.username}@{self.host}:{self.port}{self.route}/{self.root or ''}"
