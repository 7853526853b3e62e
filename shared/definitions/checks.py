"""A job's `checks`, and the causes for which a file is held."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ScanCheck:
    type: Literal["scan"] = "scan"
    connection: int


@dataclass(frozen=True, kw_only=True)
class HttpCheck:
    type: Literal["http"] = "http"
    connection: int


@dataclass(frozen=True, kw_only=True)
class CommandCheck:
    type: Literal["command"] = "command"
    program: str
    args: tuple[str, ...] = ()
    timeout: timedelta


@dataclass(frozen=True, kw_only=True)
class SizeCheck:
    type: Literal["size"] = "size"
    min: str | None
    max: str | None


@dataclass(frozen=True, kw_only=True)
class DuplicateCheck:
    type: Literal["duplicate"] = "duplicate"
    within: timedelta


@dataclass(frozen=True, kw_only=True)
class ApprovalCheck:
    type: Literal["approval"] = "approval"


Check = ScanCheck | HttpCheck | CommandCheck | SizeCheck | DuplicateCheck | ApprovalCheck


@dataclass(frozen=True, kw_only=True)
class Checks:
    checks: tuple[Check, ...]


class HoldCode(StrEnum):
    INFECTED = "infected"
    UNSCANNABLE = "unscannable"
    """The scanner works, but will never be able to judge this file."""
    REFUSED = "refused"
    """By an HTTP service or a command."""
    WRONG_SIZE = "wrong_size"
    DUPLICATE = "duplicate"
    APPROVAL = "approval"
    UNROUTED = "unrouted"


@dataclass(frozen=True)
class Hold:
    code: HoldCode
    message: str
