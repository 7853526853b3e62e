"""Connecting to a user's database."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from packhorse.shared.errors import Code, Failure

UserConnection = psycopg.Connection[tuple[Any, ...]]

# Keepalives, so that a server that has gone silent is noticed in about a minute.
_OPTIONS: dict[str, Any] = {
    "connect_timeout": 15,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
    "client_encoding": "UTF8",
    "application_name": "packhorse",
}


@contextmanager
def connect_postgres(url: str) -> Iterator[UserConnection]:
    """A connection in autocommit. A database error that the caller lets through becomes a `Failure`."""
    try:
        connection = psycopg.connect(url, autocommit=True, **_OPTIONS)
    except psycopg.Error as error:
        raise _connect_failure(error) from error
    try:
        with connection:
            yield connection
    except psycopg.Error as error:
        code = Code.CONNECTION_LOST if connection.broken else Code.DATABASE_ERROR
        raise Failure(code, f"The database answered: {describe(error)}") from error


def describe(error: psycopg.Error) -> str:
    parts = error.diag.message_primary or str(error), error.diag.message_detail
    return " ".join(". ".join(filter(None, parts)).split())


def _connect_failure(error: psycopg.Error) -> Failure:
    # libpq gives no SQLSTATE for a failed connection. A server that is starting or full refuses before it
    # asks for a password or after accepting it, so only the text tells a wrong password from those.
    refused = error.pgconn is not None and (
        error.pgconn.needs_password or "authentication failed" in str(error)
    )
    return Failure(Code.LOGIN_REFUSED if refused else Code.UNREACHABLE, describe(error))
