"""A job's `checks`, and the causes for which a file is held."""

import hashlib
import json
from dataclasses import asdict, dataclass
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

    @property
    def advice(self) -> str:
        return _ADVICE[self]


_ADVICE = {
    HoldCode.INFECTED: "Tell the sender, and discard the file. Release it only if the scanner is mistaken.",
    HoldCode.UNSCANNABLE: "Raise the scanner's limit and check the file again, or release or discard it.",
    HoldCode.REFUSED: "Discard it and ask for a corrected file, or release it if the check is mistaken.",
    HoldCode.WRONG_SIZE: "Ask the sender whether the file is right. Then release or discard it.",
    HoldCode.DUPLICATE: "Discard it, unless the sender confirms that it is meant to go a second time.",
    HoldCode.APPROVAL: "Have someone who neither uploaded nor triggered it release it, or discard it.",
    HoldCode.UNROUTED: "Correct the match or acknowledgement meant for it, or release or discard it.",
}


@dataclass(frozen=True)
class Hold:
    code: HoldCode
    message: str


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """One entry in a file's way through its checks."""

    check: str
    """The `key_of` the check. It is empty for a file that no target takes."""
    type: str
    status: Literal["passed", "held", "released", "discarded", "rechecked"]
    at: str
    code: str | None = None
    message: str | None = None
    """A hold's cause, or the reason that a user gave."""
    by: str | None = None


def key_of(check: Check) -> str:
    """It changes with the check's settings, so that a file that is under way meets the edited check."""
    return hashlib.sha256(json.dumps(asdict(check), sort_keys=True, default=str).encode()).hexdigest()[:16]
