"""The services' configuration, from PACKHORSE_* environment variables or the files that they name."""

import os
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from shared.definitions.durations import parse_duration
from shared.process import setting_formats as formats
from shared.process import sign_on_settings as sign_on
from shared.store.space import DEFAULT_RESERVE, Reserve

T = TypeVar("T")

_LARGEST_FILE = 64 * 1024


class SettingError(Exception):
    pass


class Settings:
    """Each setting is checked when it is read, so a service needs only those that it uses."""

    def __init__(self, environment: Mapping[str, str] = os.environ) -> None:
        self._environment = environment

    @property
    def database_url(self) -> str:
        return self._read("DATABASE_URL", formats.database_url)

    @property
    def amqp_url(self) -> str:
        return self._read("AMQP_URL", formats.amqp_url)

    @property
    def queue_prefix(self) -> str:
        return self._read("QUEUE_PREFIX", formats.queue_prefix, "packhorse")

    @property
    def store_url(self) -> str:
        return self._read("STORE_URL", formats.store_url)

    @property
    def store_reserve(self) -> Reserve:
        return (
            self._read("STORE_RESERVE", formats.reserve) if self.given("STORE_RESERVE") else DEFAULT_RESERVE
        )

    @property
    def secret_key(self) -> str:
        """One key or, during a rotation, several with commas between."""
        return self._read("SECRET_KEY", formats.secret_keys)

    @property
    def smtp_url(self) -> str:
        return self._read("SMTP_URL", formats.smtp_url)

    @property
    def mail_from(self) -> str:
        return self._read("MAIL_FROM", formats.sender, "Packhorse <packhorse@localhost>")

    @property
    def lease(self) -> timedelta:
        return self._read("LEASE", formats.at_least_a_second, "30s")

    @property
    def grace(self) -> timedelta:
        """How long a worker that is told to stop lets its attempts go on."""
        return self._read("GRACE", parse_duration, "5s")

    @property
    def slots(self) -> int:
        return self._read("SLOTS", formats.positive, "8")

    @property
    def retention(self) -> timedelta:
        return self._read("RETENTION", formats.at_least_a_second, "30d")

    @property
    def audit_retention(self) -> timedelta | None:
        """None keeps the audit log for ever."""
        return self._read("AUDIT_RETENTION", formats.days_or_off, "off")

    @property
    def bind(self) -> str:
        return self._read("BIND", formats.bind, "127.0.0.1:8080")

    @property
    def url(self) -> str:
        """Where people reach the gateway."""
        return self._read("URL", formats.public_url, "http://127.0.0.1:8080")

    @property
    def sftp_bind(self) -> tuple[str, int]:
        return self._read("SFTP_BIND", formats.host_and_port, "127.0.0.1:2222")

    @property
    def sftp_address(self) -> tuple[str, int]:
        """Where partners reach the SFTP server."""
        if self.given("SFTP_ADDRESS"):
            return self._read("SFTP_ADDRESS", formats.host_and_port)
        host, port = self.sftp_bind
        return (urlsplit(self.url).hostname or host) if host in ("0.0.0.0", "::") else host, port

    @property
    def sftp_idle(self) -> timedelta:
        """How long a partner may stay connected without asking for anything."""
        return self._read("SFTP_IDLE", formats.at_least_a_second, "15m")

    @property
    def commands_dir(self) -> Path | None:
        """The folder of the programs that a job's checks may run."""
        return self._read("COMMANDS_DIR", formats.absolute_path) if self.given("COMMANDS_DIR") else None

    @property
    def single_sign_on(self) -> sign_on.SignOnSettings | None:
        if not self.given("OIDC_ISSUER"):
            return None
        return sign_on.SignOnSettings(
            issuer=self._read("OIDC_ISSUER", sign_on.issuer),
            client_id=self._read("OIDC_CLIENT_ID", str),
            client_secret=self._read("OIDC_CLIENT_SECRET", str),
            groups=self._read("OIDC_GROUPS", sign_on.group_map),
            groups_claim=self._read("OIDC_GROUPS_CLAIM", str, "groups"),
            scopes=self._read("OIDC_SCOPES", sign_on.scopes, "openid email profile"),
            redirect_uri=f"{self.url}/",
        )

    @property
    def private_folders(self) -> list[Path]:
        """The folders, and the files of settings, that no local connection may overlap."""
        folders = self.store_url, self.given("DATA_DIR"), self.commands_dir
        private = [Path(each).resolve() for each in folders if each and not str(each).startswith("s3://")]
        files = list(self.files().values())
        # A link could be replaced. And Kubernetes points it at a new folder whenever the secret changes.
        return private + files + [file.parent for file in files if os.path.islink(file)]  # noqa: PTH114

    def files(self) -> dict[str, Path]:
        """By the variables that name them."""
        return {
            variable: Path(path.strip()).absolute()
            for variable, path in self._environment.items()
            if variable.startswith("PACKHORSE_") and variable.endswith("_FILE") and path.strip()
        }

    def given(self, name: str) -> str | None:
        """The unchecked text of PACKHORSE_name, or of the file that PACKHORSE_name_FILE names."""
        variable = f"PACKHORSE_{name}"
        text, path = (self._environment.get(each, "").strip() for each in (variable, f"{variable}_FILE"))
        if text and path:
            raise SettingError(f"{variable} and {variable}_FILE are both set. Set only one.")
        return _read_file(f"{variable}_FILE", Path(path)) if path else text or None

    def _read(self, name: str, parse: Callable[[str], T], default: str = "") -> T:
        text = self.given(name) or default
        if not text:
            raise SettingError(f"PACKHORSE_{name} is not set.")
        if not text.isprintable():
            raise SettingError(f"PACKHORSE_{name}: Holds a line break, or another unprintable character.")
        try:
            return parse(text)
        except ValueError as error:
            raise SettingError(f"PACKHORSE_{name}: {error}") from None


def _read_file(variable: str, path: Path) -> str:
    """No message quotes the path, which may be the secret itself, put in the wrong variable."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise SettingError(f"{variable}: The file can't be read: {error.strerror}.") from None
    except UnicodeError:
        raise SettingError(f"{variable}: The file is not UTF-8 text.") from None
    if len(text) > _LARGEST_FILE:
        raise SettingError(f"{variable}: The file is too large to be a setting.")
    if not text.strip():
        raise SettingError(f"{variable}: The file is empty.")
    if "\n" in text.removesuffix("\n"):
        raise SettingError(f"{variable}: The file has more than one line.")
    return text.strip()
