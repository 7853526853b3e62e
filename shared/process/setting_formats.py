"""Checks the text of each kind of setting. No message quotes that text, since it may hold a secret."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from email.errors import MessageError, ObsoleteHeaderDefect
from email.policy import default as mail_policy
from pathlib import Path
from urllib.parse import SplitResult, parse_qsl, urlsplit

from shared.definitions.durations import parse_duration
from shared.definitions.sizes import parse_size
from shared.store.space import Reserve

_ESCAPING = "In a password, write each of / ? # @ % [ ] as %XX."


def database_url(text: str) -> str:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    _require_scheme(text, "postgresql", "postgres")
    try:
        parts = conninfo_to_dict(text)
    except (ProgrammingError, ValueError):
        raise ValueError(f"Not a valid Postgres URL. {_ESCAPING}") from None
    ports = filter(None, str(parts.get("port", "")).split(","))
    if not all(map(_is_port, ports)) or "@" in str(parts.get("host", ""))[1:]:
        raise ValueError(f"Its host or port is not valid. {_ESCAPING}")
    return text


def amqp_url(text: str) -> str:
    _check_options(_server_url(text, "amqp", "amqps"), heartbeat=_seconds, ssl_options=_dictionary)
    return text


def smtp_url(text: str) -> str:
    _require_scheme(text, "smtp", "smtp+starttls", "smtps", "file")
    if not text.startswith("file://"):
        _check_options(_server_url(text, "smtp", "smtp+starttls", "smtps"), timeout=_timeout)
    elif not text.startswith("file:///") or "?" in text:
        raise ValueError("Must name a folder by its absolute path, like file:///var/mail/packhorse.")
    return text


def public_url(text: str) -> str:
    _check_options(_server_url(text, "http", "https"))
    return text.rstrip("/")


def store_url(text: str) -> str:
    if not (Path(text).is_absolute() or re.fullmatch(r"s3://[a-z0-9][a-z0-9.-]{2,62}(/[^?#\s]*)?", text)):
        raise ValueError("Must be the absolute path of a folder, or s3://bucket/prefix.")
    return text


def absolute_path(text: str) -> Path:
    if not Path(text).is_absolute():
        raise ValueError("Must be the absolute path of a folder.")
    return Path(text)


def reserve(text: str) -> Reserve:
    if share := re.fullmatch(r"([0-9]{1,2}(?:\.[0-9]+)?) ?%", text):
        return Reserve(percent=float(share[1]))
    if text == "0" or text.endswith(("MB", "GB", "TB", "MiB", "GiB", "TiB")):
        with suppress(ValueError):
            return Reserve(at_most=parse_size(text))
    raise ValueError("Must be a size, like 500MB or 2GiB, or a percentage below 100, like 5%.")


def bind(text: str) -> str:
    address = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):(\d+)", text, re.ASCII)
    if not (text.startswith("unix:/") or (address and _is_port(address[1]))):
        raise ValueError("Must be HOST:PORT, like 127.0.0.1:8080 or [::]:8080, or unix:/PATH.")
    return text


def host_and_port(text: str) -> tuple[str, int]:
    address = re.fullmatch(r"(?:([\w.-]+)|\[([0-9a-fA-F:.]+)\]):(\d+)", text, re.ASCII)
    if not (address and _is_port(address[3])):
        raise ValueError("Must be HOST:PORT, like 127.0.0.1:2222 or [::]:2222.")
    return address[1] or address[2], int(address[3])


def sender(text: str) -> str:
    try:
        header = mail_policy.header_store_parse("From", text)[1]
        flaws = [each for each in header.defects if not isinstance(each, ObsoleteHeaderDefect)]
        is_valid = len(header.addresses) == 1 and header.addresses[0].domain and not flaws
    except (ValueError, LookupError, AttributeError, MessageError):
        is_valid = False
    if not is_valid:
        raise ValueError("Must be one address, like Packhorse <packhorse@example.com>.")
    return text


def queue_prefix(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,100}", text, re.ASCII) or f"{text}.".startswith("amq."):
        raise ValueError("Must be up to 100 letters, digits, dots, dashes or underscores, and not amq.")
    return text


def secret_keys(text: str) -> str:
    if any(len(key.strip()) < 32 for key in text.split(",")):
        raise ValueError(
            "Each key must be at least 32 characters; commas part them. `openssl rand -hex 32` makes one."
        )
    return text


def days_or_off(text: str) -> timedelta | None:
    """Whoever means months by 12m must not lose all but twelve minutes."""
    if text.lower() == "off":
        return None
    if (duration := parse_duration(text)) < timedelta(days=1):
        raise ValueError("Must be off, or at least a day. Write it like 400d.")
    return duration


def at_least_a_second(text: str) -> timedelta:
    duration = parse_duration(text)
    if duration < timedelta(seconds=1):
        raise ValueError("Must be at least 1s.")
    return duration


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ValueError("Must be a whole number, 1 or more.")
    return int(text)


def _require_scheme(text: str, *schemes: str) -> None:
    starts = tuple(f"{scheme}://" for scheme in schemes)
    if not text.startswith(starts):
        raise ValueError("Must start with " + " or ".join(starts))


def _server_url(text: str, *schemes: str) -> SplitResult:
    _require_scheme(text, *schemes)
    try:
        url = urlsplit(text)
        host = (url.hostname or "").encode("idna").decode()
        is_valid = (
            re.fullmatch(r"[\w.:%-]+", host)
            and _is_port(str(url.port or 0))
            and "@" not in url.path + url.fragment
        )
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ValueError(f"Its host or port is not valid. {_ESCAPING}")
    return url


def _check_options(url: SplitResult, **checks: Callable[[str], None]) -> None:
    unseen = dict(checks)
    for name, value in parse_qsl(url.query, keep_blank_values=True):
        if name not in unseen:
            raise ValueError(f"Has an unknown or repeated option. It takes {' and '.join(checks) or 'none'}.")
        try:
            unseen.pop(name)(value)
        except ValueError as error:
            raise ValueError(f"Its option {name}: {error}") from None


def _is_port(text: str) -> bool:
    """0 passes, since `up` checks its private servers' URLs before they have ports."""
    return bool(re.fullmatch("[0-9]{1,5}", text)) and int(text) < 65536


def _timeout(text: str) -> None:
    if not parse_duration(text):
        raise ValueError("Must be more than 0s.")


def _seconds(text: str) -> None:
    if not text.isdecimal() or int(text) > 65535:
        raise ValueError("Must be a whole number of seconds.")


def _dictionary(text: str) -> None:
    try:
        is_valid = isinstance(ast.literal_eval(text), dict)
    except (ValueError, SyntaxError, TypeError):
        is_valid = False
    if not is_valid:
        raise ValueError("Must be a Python dictionary, as pika reads it.")
