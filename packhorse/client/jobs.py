"""Listing jobs."""

import click

from packhorse.client.api import Api, names_of
from packhorse.client.output import json_option, print_json, print_table, status, when
from packhorse.client.pause_notice import tell_if_paused
from shared.definitions.parsing import Json
from shared.scheduling.rules import DAYS

_STATES_AT_ONCE = 100

job_argument = click.argument("job", shell_complete=names_of("job"))


@click.command()
@click.argument("text", required=False)
@click.option(
    "--connection", metavar="NAME", shell_complete=names_of("connection"), help="Only those that use it."
)
@click.option("--owner", metavar="USER", help="Only this user's.")
@json_option
def jobs(text: str | None, connection: str | None, owner: str | None, as_json: bool) -> None:
    """List jobs, or those with TEXT in their name."""
    api = Api()
    tell_if_paused(api)
    found = api.items("/jobs", search=text, connection=connection, owner=owner)
    found.sort(key=lambda job: job["name"])
    if as_json:
        print_json({"items": found})
        return
    states = states_of(api, found)
    rows = [
        (
            job["name"],
            job["owner"],
            status(state["state"].replace("_", " ")),
            _source(job["source"]),
            _destinations(job),
            _schedule(job["schedule"]),
            when(job["next_run_at"]) or (state.get("not_due") or {}).get("code", "").replace("_", " "),
        )
        for job in found
        if (state := states.get(job["id"]))
    ]
    headers = ("job", "owner", "state", "from", "to", "schedule", "next run")
    is_filtered = text or connection or owner
    print_table(
        headers, rows, "No such job." if is_filtered else "No jobs yet. `packhorse apply FILE` makes them."
    )


def states_of(api: Api, found: list[Json]) -> dict[int, Json]:
    ids = [job["id"] for job in found]
    return {
        state["job_id"]: state
        for start in range(0, len(ids), _STATES_AT_ONCE)
        for state in api.get("/overview/jobs", id=ids[start : start + _STATES_AT_ONCE])["items"]
    }


def _source(source: Json) -> str:
    if source["type"] == "export":
        return f"{source['connection']}, exported as {source['name']}"
    return ":".join(filter(None, [source.get("connection") or source["type"], source.get("path")]))


def _schedule(schedule: Json) -> str:
    if schedule.get("days") == []:
        return "only when triggered"
    days = ",".join(schedule.get("days", ())) if len(schedule.get("days", ())) < len(DAYS) else ""
    details = [
        schedule.get("interval"),
        schedule.get("expression"),
        schedule.get("day"),
        days,
        schedule.get("at"),
    ]
    return " ".join(str(part) for part in (schedule["type"], *details) if part)


def _destinations(job: Json) -> str:
    others = [f"{noun} {job[noun]}" for noun in ("import", "counter") if job[noun]]
    return ", ".join([*(target["name"] for target in job["targets"]), *others])
