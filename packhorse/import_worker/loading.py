"""Loads one CSV file and its receipt in one transaction of the destination database."""

import csv
import io
from collections.abc import Iterator
from typing import BinaryIO
from uuid import UUID

import psycopg
from psycopg import sql
from psycopg.types.json import Jsonb

from packhorse.shared.errors import Code, FileFailure
from packhorse.shared.files.endpoint import Tick
from packhorse.shared.model import Import, Json
from packhorse.shared.userdb import UserConnection, describe


def load(destination: UserConnection, definition: Import, file: BinaryIO, receipt: UUID, tick: Tick) -> Json:
    *schema, _ = definition.table.split(".")
    table, receipts = (
        sql.Identifier(*definition.table.split(".")),
        sql.Identifier(*schema, "packhorse_receipts"),
    )
    rows = _rows(file)
    header = [name.strip() for name in next(rows, [])]
    if not header or not all(header):
        raise FileFailure(Code.BAD_DATA, "The first line must name each column.")
    try:
        with destination.transaction():
            _create_if_missing(
                destination,
                receipts,
                sql.SQL("id uuid PRIMARY KEY, result jsonb, loaded_at timestamptz DEFAULT now()"),
            )
        with destination.transaction():
            # First, so that a second worker with the same file waits here for the first one's outcome.
            insert = sql.SQL("INSERT INTO {} (id) VALUES (%s) ON CONFLICT DO NOTHING").format(receipts)
            if not destination.execute(insert, [receipt]).rowcount:
                select = sql.SQL("SELECT result FROM {} WHERE id = %s").format(receipts)
                return dict(destination.execute(select, [receipt]).fetchall()[0][0])
            columns = [sql.Identifier(name.lower()) for name in header]
            _create_if_missing(
                destination, table, sql.SQL(", ").join(column + sql.SQL(" text") for column in columns)
            )
            count = 0
            with destination.cursor().copy(
                sql.SQL("COPY {} ({}) FROM STDIN").format(table, sql.SQL(", ").join(columns))
            ) as copy:
                for count, row in enumerate(rows, 1):
                    copy.write_row([value or None for value in row])
                    if count % 10_000 == 0:
                        tick()
            result = {"rows_read": count, "rows_loaded": count, "rows_rejected": 0, "ignored_columns": []}
            update = sql.SQL("UPDATE {} SET result = %s WHERE id = %s").format(receipts)
            destination.execute(update, [Jsonb(result), receipt])
            return result
    except (
        psycopg.DataError,
        psycopg.IntegrityError,
        psycopg.errors.UndefinedColumn,
        psycopg.errors.DuplicateColumn,
    ) as error:
        raise FileFailure(Code.BAD_DATA, describe(error)) from error


def _create_if_missing(destination: UserConnection, table: sql.Identifier, columns: sql.Composable) -> None:
    name = table.as_string(destination)
    if destination.execute("SELECT to_regclass(%s)", [name]).fetchall()[0][0] is None:
        # IF NOT EXISTS alone fails when two transactions race.
        destination.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [name])
        destination.execute(sql.SQL("CREATE TABLE IF NOT EXISTS {} ({})").format(table, columns))


def _rows(file: BinaryIO) -> Iterator[list[str]]:
    reader = csv.reader(io.TextIOWrapper(file, encoding="utf-8-sig", newline=""), strict=True)
    try:
        yield from filter(None, reader)
    except csv.Error as error:
        raise FileFailure(Code.BAD_DATA, f"Line {reader.line_num}: {error}.") from error
    except UnicodeDecodeError as error:
        raise FileFailure(Code.BAD_DATA, "The file is not UTF-8 text.") from error
