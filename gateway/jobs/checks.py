"""A job's `checks`. Documents name connections, and steps hold their ids, so a connection may be renamed."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from marshmallow import validates_schema

from gateway.api.problems import invalid
from gateway.api.schemas import Document, Tagged, by_tag, tag
from gateway.connections.queries import resolve_connection
from shared.db.pool import Row, Tx
from shared.definitions.connections.base import Role
from shared.definitions.fields import Duration, Line, Name, Text, list_of
from shared.definitions.parsing import Json
from shared.definitions.sizes import parse_size

MOST_CHECKS = 20

_ROLES = {"scan": Role.SCANNER, "http": Role.CHECKER}


class Size(Line):
    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> str:
        return super()._deserialize(str(value) if type(value) is int else value, attr, data, **options)

    def clean(self, text: str) -> str:
        parse_size(text)
        return super().clean(text)


class Program(Name):
    def clean(self, text: str) -> str:
        if not re.fullmatch(r"\w[\w.+-]*", text.strip()):
            raise ValueError(
                "Must be just the name of a program in PACKHORSE_COMMANDS_DIR, with no folder. "
                "Its arguments go in args."
            )
        return text.strip()


class ScanSchema(Document):
    type = tag("scan", "Virus scan")
    connection = Name(required=True, about="A clamd connection.")


class HttpSchema(Document):
    type = tag("http", "HTTP service")
    connection = Name(required=True, about="An http connection, which is sent each file.")


class CommandSchema(Document):
    type = tag("command", "Command")
    program = Program(
        required=True,
        about="One that the operator has put in PACKHORSE_COMMANDS_DIR. It gets the file on standard input.",
        examples=["check-xml-schema"],
    )
    args = list_of(Text(), most=50, about="They are passed as they are, with no shell.")
    timeout = Duration(least="1s", most="6h", load_default="1m", about="For each file.")


class SizeSchema(Document):
    type = tag("size", "Size")
    min = Size(load_default=None, about="A smaller file is held.", examples=["1B", "2KB"])
    max = Size(load_default=None, about="A larger file is held.", examples=["50MB", "2GiB"])

    @validates_schema
    def _lets_some_size_pass(self, data: Json, **_: Any) -> None:
        if not (data["min"] or data["max"]):
            raise invalid("max", "Give min, max or both.")
        if data["min"] and data["max"] and parse_size(data["min"]) > parse_size(data["max"]):
            raise invalid("max", "Is less than min, so no file could pass.")


class DuplicateSchema(Document):
    type = tag("duplicate", "Duplicate")
    within = Duration(
        least="1s",
        most="3650d",
        load_default="30d",
        about="A file is held if one with the same content came this recently, under any name.",
    )


class ApprovalSchema(Document):
    type = tag("approval", "Approval by a second person")


class FileCheckSchema(Tagged):
    variants = by_tag(ScanSchema, HttpSchema, CommandSchema, SizeSchema, DuplicateSchema, ApprovalSchema)


def require_distinct(checks: list[Json]) -> None:
    for position, check in enumerate(checks):
        if check in checks[:position]:
            raise invalid(f"checks.{position}.type", "The list has this same check already.")


def bind_connections(
    tx: Tx, job_id: int, checks: list[Json], owner: Row, bound: Collection[int]
) -> list[Json]:
    """Record which connections the checks use, and return them with ids in place of those names."""
    release_connections(tx, job_id)
    stored = []
    for position, check in enumerate(checks):
        if role := _ROLES.get(check["type"]):
            field = f"checks.{position}.connection"
            id = resolve_connection(tx, field, check["connection"], owner, [role], bound)
            tx.execute("INSERT INTO job_checkers VALUES (%s, %s) ON CONFLICT DO NOTHING", [job_id, id])
            stored.append(check | {"connection": id})
        else:
            stored.append(check)
    return stored


def release_connections(tx: Tx, job_id: int) -> None:
    tx.execute("DELETE FROM job_checkers WHERE job_id = %s", [job_id])


def with_connection_names(checks: list[Json], names: Mapping[str, str]) -> list[Json]:
    return [
        check | {"connection": names[str(check["connection"])]} if "connection" in check else check
        for check in checks
    ]
