"""What needs attention."""

import shlex

import click

from packhorse.client import output
from packhorse.client.api import Api, job_option, owner_option
from packhorse.client.exits import Exit
from packhorse.client.jobs import states_of
from packhorse.client.output import json_option, print_json, print_table, say, when
from shared.definitions.parsing import Json

_FILTERS = {
    "held_files": "--status held",
    "answer_rejected": "--acknowledgement rejected",
    "answer_overdue": "--acknowledgement overdue",
}


@click.command()
@job_option
@owner_option
@json_option
def status(job: str | None, owner: str | None, as_json: bool) -> None:
    """Show what needs attention, and what to do. Exits with 1 if anything does."""
    api = Api()
    found = api.get("/overview")
    if job:
        named = api.named("job", job, owner)
        own = states_of(api, [named])[named["id"]]
        of_installation = [each for each in found["attention"] if each["status"] in ("down", "paused")]
        found = own | {"attention": of_installation + own["attention"]}
    if as_json:
        print_json(found)
    else:
        _print(found)
    if found["attention"]:
        raise SystemExit(Exit.FAILED)


def _step(trouble: Json) -> str | None:
    if trouble["hold"] and trouble["hold"]["code"] == "unrouted":
        return "routing"
    return f"delivery to {trouble['target']}" if trouble["target"] else trouble["kind"]


def _way_to_files(trouble: Json) -> str | None:
    chosen = _FILTERS.get(trouble["cause"])
    return chosen and f"See `packhorse files --job {shlex.quote(trouble['job'])} {chosen}`."


def _print(found: Json) -> None:
    rows = [
        (
            each["job"],
            _step(each),
            output.status(each["status"]),
            when(each["since"]),
            each["message"],
            " ".join(filter(None, [each["advice"], _way_to_files(each)])),
        )
        for each in found["attention"]
    ]
    print_table(("job", "step", "state", "since", "why", "what to do"), rows, "Nothing needs attention.")
    if (unlisted := sum(found.get("totals", {}).values()) - len(rows)) > 0:
        say(f"And {unlisted:,} more.")
    if found["waiting_files"]:
        say(f"Files that wait: {found['waiting_files']:,}")
