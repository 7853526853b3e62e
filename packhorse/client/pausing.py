"""Pausing and resuming a job, one of its targets, or a connection."""

import re
from datetime import UTC, datetime

import click

from packhorse.client.api import Api, names_of, owner_option
from packhorse.client.output import json_option, print_json, print_table, say, when
from packhorse.client.pause_notice import tell_if_paused
from shared.definitions.durations import parse_duration
from shared.definitions.parsing import Json

job_argument = click.argument("job", required=False, shell_complete=names_of("job"))
target_option = click.option("--target", metavar="NAME", help="Only this target of the job.")
connection_option = click.option(
    "--connection",
    metavar="NAME",
    shell_complete=names_of("connection"),
    help="In place of a job. For admins.",
)


def _as_instant(_context: click.Context, _parameter: click.Parameter, text: str | None) -> str | None:
    """A time with no offset is this machine's, as all times that the command shows are."""
    if text is None:
        return None
    try:
        if re.fullmatch(r"\d+[a-z].*", text):
            return (datetime.now(UTC) + parse_duration(text)).isoformat(timespec="seconds")
        return datetime.fromisoformat(text).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise click.BadParameter("Write it like 2h, 2027-03-01T06:00 or 2027-03-01T06:00Z.") from None


@click.command()
@job_argument
@target_option
@connection_option
@click.option("--until", metavar="TIME", callback=_as_instant, help="Like 2h, or 2027-03-01T06:00.")
@click.option("--dry-run", is_flag=True, help="Only list the jobs that a pause of the connection touches.")
@owner_option
@json_option
def pause(
    job: str | None,
    target: str | None,
    connection: str | None,
    until: str | None,
    dry_run: bool,
    owner: str | None,
    as_json: bool,
) -> None:
    """Pause a job, one of its targets, or a connection. Files go on waiting.

    A paused job starts no run and takes no upload. The runs of a target or a connection wait for it.
    """
    if until and not (target or connection):
        raise click.UsageError("--until goes with --target or --connection.")
    if dry_run and not connection:
        raise click.UsageError("--dry-run goes with --connection.")
    asked = {} if dry_run else {"paused": True, "paused_until": until}
    _set(job, target, connection, owner, asked, as_json)


@click.command()
@job_argument
@target_option
@connection_option
@owner_option
@json_option
def resume(
    job: str | None, target: str | None, connection: str | None, owner: str | None, as_json: bool
) -> None:
    """Resume a paused job, target or connection."""
    _set(job, target, connection, owner, {"paused": False}, as_json)


def _set(
    job: str | None, target: str | None, connection: str | None, owner: str | None, asked: Json, as_json: bool
) -> None:
    if not (job or connection) or (connection and (job or target or owner)):
        raise click.UsageError("Name a job, with or without --target; or else only a --connection.")
    api = Api()
    tell_if_paused(api)
    if connection:
        path = f"/connections/{api.named('connection', connection)['id']}/pause"
        reply = api.call("PUT", path, asked) if asked else api.get(path)
    else:
        path = f"/jobs/{api.named('job', job or '', owner)['id']}"
        if target is None:
            reply = api.call("PATCH", path, {"active": not asked["paused"]})
        else:
            reply = api.call("PUT", f"{path}/target-pause", asked | {"target": target})
    if as_json:
        print_json(reply)
    elif connection:
        _show_connection(connection, reply)
    elif target:
        say(f"The target {target} of {job} is {in_words(reply) or 'not paused'}.")
    else:
        next_run = f" Its next run is at {when(reply['next_run_at'])}." if reply["next_run_at"] else ""
        say(f"{job} is {'active' if reply['active'] else 'paused'}.{next_run}")
    if not (as_json or connection or asked["paused"]):
        _tell_other_pauses(api, api.get(path), target)


def _tell_other_pauses(api: Api, job: Json, target: str | None) -> None:
    """What would still keep files from going, after a resume."""
    if not job["active"]:
        say(f"The job {job['name']} is still paused.")
    targets = [each for each in job["targets"] if target in (None, each["name"])]
    for each in filter(in_words, targets):
        say(f"Its target {each['name']} is still {in_words(each)}.")
    used = {
        part.get("connection") for part in (*targets, *([] if target else [job["source"], *job["checks"]]))
    }
    for each in filter(in_words, api.items("/connections")):
        if each["name"] in used:
            say(f"Its connection {each['name']} is still {in_words(each)}.")


def in_words(pausable: Json) -> str:
    """Empty if it is not paused. A server of release 0.1.0 does not say."""
    if until := pausable.get("paused_until"):
        return f"paused until {when(until)}"
    return "paused" if pausable.get("paused") else ""


def _show_connection(name: str, pause: Json) -> None:
    say(f"The connection {name} is {in_words(pause) or 'not paused'}.")
    rows = [(job["name"], job["owner"], "; ".join(job["uses"])) for job in pause["jobs"]]
    print_table(("job", "owner", "uses it for"), rows, "" if pause["more_jobs"] else "No job uses it.")
    if pause["more_jobs"]:
        say(f"Other jobs that use it: {pause['more_jobs']:,}")
    if pause["paused"] and pause["running"]:
        say(f"Attempts that are stopping: {pause['running']:,}")
