"""Listing runs."""

from collections.abc import Sequence

import click

from packhorse.client.api import Api, job_option, owner_option
from packhorse.client.exits import Exit, Stop
from packhorse.client.output import (
    cause,
    json_option,
    limit_option,
    print_json,
    print_table,
    size,
    status,
    tell_if_cut,
    when,
)
from packhorse.client.reports import csv_option, period_options, print_csv
from shared.definitions import kinds
from shared.definitions.parsing import Json

OPEN = ("queued", "running", "retrying")
_REMARKS = {
    "settling": "Not settled yet",
    "unchanged": "Same bytes as before",
    "grew": "Grew after it was taken",
    "would_match_with_ignore_case": "Would match with ignore_case",
    "left_out": "Not taken, since a part of the key is empty or only dots",
}


@click.command()
@click.argument("id", type=click.IntRange(1), required=False)
@job_option
@owner_option
@click.option(
    "--kind",
    type=click.Choice(kinds.shown_names()),
    help="`checks` are of files; a `check` is a test or a preview.",
)
@click.option("--status", type=click.Choice([*OPEN, "succeeded", "failed", "cancelled"]))
@click.option("--target", metavar="NAME", help="Only the deliveries to this target.")
@period_options("ended")
@limit_option
@csv_option
@json_option
def runs(
    id: int | None,
    job: str | None,
    owner: str | None,
    limit: int,
    as_csv: bool,
    as_json: bool,
    **filters: str,
) -> None:
    """List the newest runs, or show one with its attempts."""
    api = Api()
    if id and as_csv:
        raise Stop(Exit.MISTAKE, "--csv is for a list of runs. Leave out the id.")
    query = filters | {"job_id": api.named("job", job, owner)["id"] if job and not id else None}
    if as_csv:
        print_csv(api, "/runs", query, as_json)
        return
    found = [api.get(f"/runs/{id}")] if id else api.items("/runs", limit, **query)
    if as_json:
        print_json(found[0] if id else {"items": found})
        return
    print_runs(found, "No runs.")
    if id:
        rows = [
            (
                when(each["started_at"]),
                when(each["finished_at"]),
                each["worker"],
                cause(each["error"], with_advice=False),
            )
            for each in found[0]["attempts"]
        ]
        click.echo()
        print_table(("attempt began", "ended", "worker", "error"), rows, "No attempt yet.")
    else:
        tell_if_cut(found, limit)


def print_runs(found: Sequence[Json], if_empty: str = "") -> None:
    rows = [
        (
            run["id"],
            run["job"],
            step_of(run),
            status(run["status"]),
            when(run["started_at"]),
            run["files"],
            size(run["bytes"]),
            remark(run),
        )
        for run in found
    ]
    print_table(("run", "job", "step", "status", "began", "files", "size", "detail"), rows, if_empty)


def step_of(run: Json) -> str:
    return f"{run['kind']} to {run['target']}" if run["target"] else str(run["kind"])


def _file_ahead(ahead: Json) -> str:
    return f"{ahead['name']} (file {ahead['file_id']}), which had not passed its checks"


def _first_of(paths: list[str]) -> str:
    return paths[0] + (" and more" if paths[1:] else "")


def wait_in_words(wait: Json | None) -> str:
    if not wait:
        return ""
    return (
        f"{wait['message']} Next attempt at {when(wait['until'])}." if wait["until"] else str(wait["message"])
    )


def _progress_in_words(progress: Json | None) -> str:
    if not (progress and progress["file"]):
        return ""
    total = f" of {size(progress['total_bytes'])}" if progress["total_bytes"] else ""
    return f"{progress['file']}: {size(progress['bytes'])}{total}, {size(progress['bytes_per_second'])}/s."


def remark(run: Json) -> str:
    """What went wrong, and what comes next."""
    parts, result = [cause(run["error"])], run["result"] or {}
    parts += [wait_in_words(run["waiting"]), _progress_in_words(run["progress"])]
    parts += [f"{label}: {_first_of(result[key])}." for key, label in _REMARKS.items() if key in result]
    if result.get("held"):
        parts.append(f"It held {result['held']} of its files. See `packhorse files --run {run['id']}`.")
    if "waits_behind" in result:
        parts.append(f"It left files waiting behind {_file_ahead(result['waits_behind'])}.")
    if result.get("inferred"):
        parts.append(f"{result['inferred']} of its files could not be confirmed. See `packhorse files`.")
    if "rows_loaded" in result:
        parts.append(f"{result['rows_loaded']} rows loaded, {result.get('rows_rejected', 0)} rejected.")
    if result.get("rows_skipped"):
        parts.append(f"{result['rows_skipped']} other lines skipped, such as totals.")
    if "rows_exported" in result:
        window = f", from {when(result['since'])} until {when(result['until'])}" if "until" in result else ""
        parts.append(f"{result['rows_exported']} rows exported{window}.")
    return " ".join(filter(None, parts))
