"""The services' configuration, from PACKHORSE_* environment variables."""

import os
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from packhorse.shared.durations import parse_duration

T = TypeVar("T")


class SettingError(Exception):
    pass


class Settings:
    """Each setting is checked when it is read, so a service needs only those that it uses."""

    def __init__(self, environment: Mapping[str, str] = os.environ) -> None:
        self._environment = environment

    @property
    def database_url(self) -> str:
        return self._read("DATABASE_URL", _url("postgresql", "postgres"))

    @property
    def amqp_url(self) -> str:
        return self._read("AMQP_URL", _url("amqp", "amqps"))

    @property
    def queue_prefix(self) -> str:
        return self._read("QUEUE_PREFIX", str, "packhorse")

    @property
    def store_url(self) -> str:
        return self._read("STORE_URL", _folder)

    @property
    def secret_key(self) -> str:
        return self._read("SECRET_KEY", _secret_key)

    @property
    def smtp_url(self) -> str:
        return self._read("SMTP_URL", _url("smtp", "smtp+starttls", "smtps", "file"))

    @property
    def mail_from(self) -> str:
        return self._read("MAIL_FROM", str, "Packhorse <packhorse@localhost>")

    @property
    def lease(self) -> timedelta:
        return self._read("LEASE", _at_least_a_second, "30s")

    @property
    def grace(self) -> timedelta:
        """How long a worker that is told to stop lets its attempts go on."""
        return self._read("GRACE", parse_duration, "5s")

    @property
    def slots(self) -> int:
        return self._read("SLOTS", _positive, "8")

    @property
    def retention(self) -> timedelta:
        return self._read("RETENTION", _at_least_a_second, "30d")

    @property
    def bind(self) -> str:
        return self._read("BIND", str, "127.0.0.1:8080")

    @property
    def url(self) -> str:
        """Where people reach the gateway."""
        return self._read("URL", _url("http", "https"), "http://127.0.0.1:8080").rstrip("/")

    @property
    def private_folders(self) -> list[Path]:
        """The folders that no local connection may overlap."""
        folders = self.store_url, self._environment.get("PACKHORSE_DATA_DIR")
        return [Path(folder).resolve() for folder in folders if folder]

    def _read(self, name: str, parse: Callable[[str], T], default: str = "") -> T:
        text = self._environment.get(f"PACKHORSE_{name}", "").strip() or default
        if not text:
            raise SettingError(f"PACKHORSE_{name} is not set.")
        try:
            return parse(text)
        except ValueError as error:
            raise SettingError(f"PACKHORSE_{name}: {error}") from None


def _url(*schemes: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if urlsplit(text).scheme not in schemes:
            raise ValueError("Must start with " + " or ".join(f"{scheme}://" for scheme in schemes))
        return text

    return parse


def _folder(text: str) -> str:
    if not Path(text).is_absolute():
        raise ValueError("Must be the absolute path of a folder.")
    return text


def _secret_key(text: str) -> str:
    if len(text) < 32:
        raise ValueError("Must be at least 32 characters. `openssl rand -hex 32` makes one.")
    return text


def _at_least_a_second(text: str) -> timedelta:
    duration = parse_duration(text)
    if duration < timedelta(seconds=1):
        raise ValueError("Must be at least 1s.")
    return duration


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ValueError("Must be a whole number, 1 or more.")
    return int(text)
