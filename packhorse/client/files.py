"""Did the file get there, and if not, why?"""

from collections.abc import Sequence
from typing import Any

import click

from packhorse.client.api import Api, job_option, owner_option
from packhorse.client.output import (
    cause,
    json_option,
    limit_option,
    print_json,
    print_table,
    say,
    size,
    status,
    tell_if_cut,
    when,
)
from packhorse.client.pause_notice import tell_if_paused
from packhorse.client.reports import csv_option, period_options, print_csv
from packhorse.client.runs import print_runs, wait_in_words
from shared.definitions.parsing import Json
from shared.runs.file_states import STATUSES

file_argument = click.argument("id", metavar="FILE_ID", type=click.IntRange(1))


@click.command()
@click.argument("search", metavar="[TEXT]", required=False)
@click.option("--name", metavar="NAME", help="Only files of exactly this name.")
@click.option("--status", type=click.Choice(STATUSES), help="At any step, or with --target, at that target.")
@click.option(
    "--acknowledgement",
    type=click.Choice(["awaited", "overdue", "rejected"]),
    help="Only files whose answer is so, unless they were resent or dismissed.",
)
@click.option("--target", metavar="NAME", help="Only files that went to this target, or wait for it.")
@click.option("--run", "handled_by", metavar="ID", type=click.IntRange(1), help="Only this run's files.")
@job_option
@owner_option
@period_options("arrived")
@limit_option
@csv_option
@json_option
def files(
    job: str | None, owner: str | None, limit: int, as_csv: bool, as_json: bool, **filters: Any
) -> None:
    """Show where the newest files went, or why they wait.

    With TEXT, only those whose name holds it.
    """
    api = Api()
    job_id = api.named("job", job, owner)["id"] if job else None
    if as_csv:
        print_csv(api, "/files", filters | {"job_id": job_id}, as_json)
        return
    found = api.items("/files", limit, job_id=job_id, **filters)
    tell_if_paused(api)
    if as_json:
        _add_why(found)
        print_json({"items": found})
        return
    print_files(found, "No such file has arrived." if any(filters.values()) else "No file has arrived.")
    tell_if_cut(found, limit)
    if failing := _failing_pickups(api, job_id):
        say("")
        say("These pickups are failing, so files may still lie at their source:")
        print_runs(failing)


def print_files(found: Sequence[Json], if_empty: str = "") -> None:
    rows = [
        (file["id"], file["name"], file["job"], when(file["arrived_at"]), size(file["size"]), *columns)
        for file in found
        for columns in _rows(file)
    ]
    print_table(("id", "file", "job", "arrived", "size", "to", "status", "detail"), rows, if_empty)


def _rows(file: Json) -> list[tuple[object, ...]]:
    rows = list(map(_columns, file["states"]))
    if file["answers"]:
        rows.append(("", "answer", answered_in_words(file["answers"])))
    return rows or [("", file["status"], "")]


def answered_in_words(answered: Json) -> str:
    return "With it, {target} {status} {file} (file {file_id}).".format(**answered)


def answer_in_words(answer: Json, target: str) -> str:
    due = when(answer["due_at"])
    came = f" at {when(answer['answered_at'])}, in {answer['file']} (file {answer['file_id']})"
    said = {
        "awaited": f"An answer is due by {due}.",
        "overdue": f"No answer had come by {due}.",
    }.get(
        answer["status"], f"{answer['status'].capitalize()} by {target}{came if answer['file_id'] else ''}."
    )
    return f"{said} Dismissed by {answer['dismissed_by']}." if answer["dismissed_by"] else said


def _standing(state: Json) -> str:
    """A file that the partner has not collected, or not accepted, must not read as delivered."""
    answer = state["status"] == "delivered" and state["acknowledgement"]
    if not answer or (answer["status"] == "awaited" and state["collection"] in ("offered", "removed")):
        return str(state["collection"] or state["status"])
    return str(answer["status"])


def _columns(state: Json) -> tuple[object, ...]:
    again = "resend" if state["target"] else "reimport"
    parts: list[Any] = [
        when(state["finished_at"]),
        state["path"] and f"as {state['path']}",
        _collection(state),
        state["times"] > 1 and f"({state['times']} times)",
        state["rows_loaded"] is not None
        and f"{state['rows_loaded']} rows loaded, {state['rows_rejected']} rejected.",
        state["again"] and f"({again} {state['again']})",
        state["unconfirmed"] and f"{state['unconfirmed']['message']} Ask the partner.",
        state["acknowledgement"] and answer_in_words(state["acknowledgement"], state["target"]),
        why(state),
        "skipped" in (state["status"], state["again"]) and why_skipped(state),
        state["identical"] and _identical_in_words(state["identical"]),
    ]
    return state["target"] or f"({state['kind']})", status(_standing(state)), " ".join(filter(None, parts))


def _collection(state: Json) -> str | None:
    due = f"; due by {when(state['collect_by'])}" if state["collect_by"] else ""
    return {
        "offered": f"(not collected yet{due})",
        "collected": f"(collected at {when(state['collected_at'])})",
        "removed": "(removed unread)",
    }.get(state["collection"])


def _identical_in_words(twin: Json) -> str:
    return f"An identical file, {twin['file_id']}, was delivered there at {when(twin['delivered_at'])}."


def why(state: Json) -> str:
    return f"{cause(state['hold'] or state['error'])} {wait_in_words(state['waiting'])}".strip()


def why_skipped(state: Json) -> str | None:
    if state["given_up"]:
        return f"Given up when the {'target' if state['target'] else 'step'} was removed."
    return f"Skipped by {state['skipped_by']}." if state["skipped_by"] else None


def _add_why(found: list[Json]) -> None:
    for file in found:
        reasons = {state["target"]: why(state) for state in file["states"]}
        for entry in filter(None, [*file["deliveries"], file["import"]]):
            if entry["status"] == "waiting":
                entry["why"] = reasons[entry.get("target")]


def _failing_pickups(api: Api, job_id: int | None) -> list[Json]:
    """Of the jobs with a recent failure, those whose latest pickup is one."""
    jobs = {
        run["job_id"]
        for state in ("retrying", "failed")
        for run in api.items("/runs", 10, job_id=job_id, kind="pickup", status=state)
    }
    latest = [run for id in sorted(jobs) for run in api.items("/runs", 1, job_id=id, kind="pickup")]
    return [run for run in latest if run["error"]]
