"""Tables for people, and JSON for scripts. Whatever a partner wrote reaches the terminal as text."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import click
from rich import filesize
from rich.console import Console
from rich.table import Table
from rich.text import Text

from shared.definitions.parsing import Json

_COLOURS = {
    "green": (
        *("succeeded", "delivered", "passed", "unpacked", "loaded", "created", "ok", "collected"),
        *("released", "accepted"),
    ),
    "yellow": (
        *("retrying", "waiting", "unconfirmed", "changed", "paused", "rejected", "unsent", "removed"),
        *("held", "awaited"),
    ),
    "red": ("failed", "cancelled", "late", "down", "refused", "broke off", "overdue"),
}
_STYLES = {word: colour for colour, words in _COLOURS.items() for word in words}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
limit_option = click.option(
    "--limit", type=click.IntRange(1), default=20, show_default=True, help="How many of the newest to show."
)


def plain(value: object) -> str:
    """With control characters spelled out, so that none can move the cursor or forge a line."""
    text = "" if value is None else str(value)
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def say(line: str, err: bool = False) -> None:
    click.echo(plain(line), err=err)


def print_json(document: Any, indent: int | None = 2) -> None:
    click.echo(json.dumps(document, indent=indent))


def console(stderr: bool = False) -> Console:
    """Into a pipe a row stays on one line, for grep."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 100_000
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    grid = Table(box=None, pad_edge=False)
    for header in headers:
        grid.add_column(header.upper(), overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else Text(plain(cell)) for cell in row))
    return grid


def print_table(headers: Sequence[str], rows: Sequence[Sequence[object]], if_empty: str = "") -> None:
    if rows:
        console().print(table(headers, rows))
    elif if_empty:
        say(if_empty)


def tell_if_cut(found: Sequence[object], limit: int) -> None:
    if len(found) == limit:
        say(f"These are the newest {limit:,}. A higher --limit shows any others.", err=True)


def status(word: str) -> Text:
    return Text(plain(word), _STYLES.get(word, ""))


def when(moment: str | None) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""


def size(count: int) -> str:
    return filesize.decimal(count)


def cause(error: Json | None, with_advice: bool = True) -> str:
    if not error:
        return ""
    advice = f" What to do: {error['advice']}" if with_advice and error.get("advice") else ""
    return f"{error['code']}: {error['message']}{advice}"
