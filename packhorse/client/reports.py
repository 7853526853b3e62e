"""A period's files, runs or audit entries, and the whole of such a list as CSV."""

import sys
from collections.abc import Callable
from typing import Any

import click

from packhorse.client.api import Api
from packhorse.client.exits import Exit, Stop
from shared.definitions.moments import parse_moment
from shared.definitions.parsing import Json

_BROKE_OFF = b'\r\n"THIS FILE IS INCOMPLETE. The command that wrote it has failed."\r\n'

csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print them all as CSV, for a spreadsheet.")


def period_options(happened: str) -> Callable[[Callable[..., None]], Any]:
    def option(name: str, about: str) -> Any:
        return click.option(name, metavar="TIME", callback=_moment, help=about)

    since = option("--since", f"Only what {happened} from this date or time on, in your time zone.")
    until = option("--until", f"Only what {happened} before this. A date is its first moment.")
    return lambda command: since(until(command))


def _moment(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    try:
        return None if text is None else parse_moment(text, None).isoformat()
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def print_csv(api: Api, path: str, filters: Json, as_json: bool) -> None:
    if as_json:
        raise Stop(Exit.MISTAKE, "Choose --csv or --json.")
    has_begun = False
    try:
        for piece in api.download(path, format="csv", **filters):
            has_begun = True
            sys.stdout.buffer.write(piece)
    except (Stop, KeyboardInterrupt):
        if has_begun:
            sys.stdout.buffer.write(_BROKE_OFF)
        raise
