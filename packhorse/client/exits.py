"""How a command ends, when not well."""

from enum import IntEnum

import click

from packhorse.client.output import plain


class Exit(IntEnum):
    FAILED = 1
    MISTAKE = 2
    UNREACHABLE = 3
    DENIED = 4
    TIMED_OUT = 5
    HELD = 6


class Stop(click.ClickException):
    def __init__(self, status: Exit, *lines: str) -> None:
        super().__init__("\n".join(map(plain, lines)))
        self.exit_code = int(status)  # type: ignore[misc]
