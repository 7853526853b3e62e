"""Connections to Packhorse's own Postgres."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from typing import Any

import psycopg
from psycopg.rows import dict_row
from psycopg.types.json import JsonbBinaryDumper, JsonbDumper
from psycopg_pool import ConnectionPool

Row = dict[str, Any]
Tx = psycopg.Connection[Row]

# A frozen process must not hold its locks for long, nor a live one wait for them without end.
_SESSION = "SET idle_in_transaction_session_timeout = '15s'; SET lock_timeout = '20s'; SET timezone = 'UTC'"


class DatabaseDown(Exception):
    """Postgres is away or broke off the transaction. If that was during the commit, it may have happened."""


class Database:
    """Open it after any fork."""

    def __init__(self, url: str, size: int = 4) -> None:
        self.url = url
        self._pool: ConnectionPool[Tx] = ConnectionPool(
            url,
            min_size=1,
            max_size=size,
            timeout=5,
            reconnect_timeout=2,
            kwargs={"row_factory": dict_row, "autocommit": True, "connect_timeout": 5},
            configure=_configure,
            open=True,
        )

    @contextmanager
    def transaction(self) -> Iterator[Tx]:
        try:
            with ExitStack() as exits:
                yield self._begin(exits)
        except (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout) as error:
            raise DatabaseDown(str(error)) from error

    def _begin(self, exits: ExitStack) -> Tx:
        """After a restart the pool's connections are dead, which only their next use shows."""
        for _ in range(self._pool.max_size + 1):
            connection = exits.enter_context(self._pool.connection())
            with suppress(psycopg.OperationalError):
                exits.enter_context(connection.transaction())
                return connection
            exits.close()
        raise DatabaseDown("No connection could begin a transaction.")

    def close(self) -> None:
        self._pool.close()


def _configure(connection: Tx) -> None:
    connection.adapters.register_dumper(dict, JsonbBinaryDumper)
    connection.adapters.register_dumper(dict, JsonbDumper)
    connection.execute(_SESSION)


def one(cursor: psycopg.Cursor[Row]) -> Row:
    """The row of a statement that always gives one."""
    row = cursor.fetchone()
    assert row is not None
    return row


def now(tx: Tx) -> datetime:
    """The only clock."""
    moment: datetime = one(tx.execute("SELECT now()"))["now"]
    return moment
