"""The commands that pause the whole installation, and act on the review after a restore."""

import time
from datetime import datetime

import click

from packhorse.client.api import Api, Refused, job_option, names_of, owner_option
from packhorse.client.exits import Exit, Stop
from packhorse.client.output import json_option, print_json, say
from packhorse.client.pause_display import counts, is_at_work, open_risks, show_pause, warning
from packhorse.client.run import timeout_option
from shared.definitions.parsing import Json

_STOPPING_SECONDS = 60
_FETCHING_SECONDS = 600
_TIME_FORMATS = ["%Y-%m-%d", *(f"%Y-%m-%d{gap}%H:%M:%S{zone}" for gap in " T" for zone in ("", "%z"))]


@click.group()
def maintenance() -> None:
    """Pause or resume the whole installation."""


@maintenance.command()
@click.option("--message", help="Why, for everyone who is signed in to read.")
@json_option
def on(message: str | None, as_json: bool) -> None:
    """Pause, and wait until no attempt is running. Uploads are still taken."""
    api, deadline = _api(), time.monotonic() + _STOPPING_SECONDS
    pause = api.call("PUT", "/pause", {"paused": True, "message": message})
    while pause["paused"] and pause["running"]:
        if time.monotonic() > deadline:
            raise Stop(Exit.TIMED_OUT, f"Paused, but {pause['running']} attempts have not stopped yet.")
        time.sleep(0.2)
        pause = api.get("/pause")
    show_pause(pause, as_json)


@maintenance.command()
@click.option("--force", is_flag=True, help="Resume after a restore though the review is not finished.")
@json_option
def off(force: bool, as_json: bool) -> None:
    """Resume. All that waited goes on."""
    api = _api()
    if not force and (review := api.get("/pause", limit=1)["review"]) and (risks := open_risks(review)):
        raise Stop(Exit.FAILED, "Still paused.", *risks, "To resume as it is, pass --force.")
    show_pause(api.call("PUT", "/pause", {"paused": False}), as_json)


@maintenance.command()
@job_option
@owner_option
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True, help="Rows in each list.")
@json_option
def status(job: str | None, owner: str | None, limit: int, as_json: bool) -> None:
    """Tell whether Packhorse is paused and, after a restore, what may have gone since."""
    api = _api()
    job_id = api.named("job", job, owner)["id"] if job else None
    show_pause(api.get("/pause", job_id=job_id, limit=limit), as_json)


@maintenance.command()
@click.argument("job", required=False, shell_complete=names_of("job"))
@owner_option
@timeout_option
@json_option
def fetch(job: str | None, owner: str | None, timeout: float | None, as_json: bool) -> None:
    """After a restore, pick up files and send nothing, so that they can be reviewed.

    Without JOB, it runs each source that keeps its files. It waits for them, by default for 10 minutes.
    """
    api = _api()
    job_id = api.named("job", job, owner)["id"] if job else None
    started = api.call("POST", "/pause/fetch", {"job_id": job_id})
    say(f"Pickups started: {len(started['run_ids'])}. Waiting for them to end.", err=True)
    review, unfetched = _await_fetch(api, job_id, _FETCHING_SECONDS if timeout is None else timeout)
    if as_json:
        print_json(started | {"unfetched": unfetched})
    else:
        say(f"{counts(review)} `packhorse maintenance status` shows them.")
    if unfetched:
        raise Stop(Exit.TIMED_OUT if any(map(is_at_work, unfetched)) else Exit.FAILED, *warning(unfetched))


def _await_fetch(api: Api, job_id: int | None, seconds: float) -> tuple[Json, list[Json]]:
    """The review, and those of the sources that were not fetched to their end."""
    deadline = time.monotonic() + seconds
    while review := api.get("/pause", job_id=job_id, limit=1)["review"]:
        sources = review["sources"]["items"] if job_id else review["unfetched"]
        unfetched = [source for source in sources if source["fetch"] != "succeeded"]
        if not any(map(is_at_work, unfetched)) or time.monotonic() >= deadline:
            return review, unfetched
        time.sleep(0.5)
    raise Stop(Exit.FAILED, "Somebody resumed Packhorse before the fetch had ended.")


@maintenance.command()
@click.argument("job", shell_complete=names_of("job"))
@owner_option
@click.option("--file", "file_ids", type=int, multiple=True, metavar="ID", help="Only this file. Repeatable.")
@click.option(
    "--modified-before",
    type=click.DateTime(_TIME_FORMATS),
    metavar="TIME",
    help="Only files older than this, like '2027-01-04 13:00:00', in this machine's zone unless it ends in "
    "Z or +01:00. A file with no time goes by its archive's, or else by its arrival.",
)
@click.option("--target", metavar="NAME", help="Only the deliveries to this target.")
@click.option("--only", type=click.Choice(["deliveries", "loads", "steps"]), help="Only this list.")
@json_option
def skip(
    job: str,
    owner: str | None,
    file_ids: tuple[int, ...],
    modified_before: datetime | None,
    as_json: bool,
    **choice: str | None,
) -> None:
    """After a restore, skip a job's listed deliveries, loads and held files, as done already."""
    api = _api()
    narrowed = {
        "job_id": api.named("job", job, owner)["id"],
        "file_ids": list(file_ids) or None,
        "modified_before": modified_before and modified_before.astimezone().isoformat(),
    }
    skipped = api.call("POST", "/pause/skip", narrowed | choice)
    if as_json:
        print_json(skipped)
    else:
        say(f"Deliveries skipped: {skipped['deliveries']}. Loads skipped: {skipped['loads']}.")
        if skipped["steps"]:
            say(f"Files given up before the targets: {skipped['steps']}.")
        if modified_before and (review := api.get("/pause", job_id=narrowed["job_id"], limit=1)["review"]):
            say(f"{counts(review)} These go on resuming.")


@maintenance.command()
@click.argument("job", shell_complete=names_of("job"))
@owner_option
@click.option("--target", metavar="NAME", required=True)
@click.option("--next", "next_seq", type=int, required=True, help="The number that the partner expects next.")
@click.option("--day", metavar="DATE", help="For a daily count, if it is not today's. Like 2027-01-04.")
@click.option("--force", is_flag=True, help="Set it though the target has used that number.")
@json_option
def number(job: str, owner: str | None, force: bool, as_json: bool, **choice: object) -> None:
    """Set a target's next number for {seq}: after a restore, or when the partner asks."""
    api = _api()
    path = f"/jobs/{api.named('job', job, owner)['id']}/next-seq"
    given = {name: value for name, value in choice.items() if value is not None}
    chosen = api.call("PUT", path, given, force=force or None)
    if as_json:
        print_json(chosen)
    else:
        say(f"The next file for {chosen['target']} gets the number {chosen['next_seq']}.")


@maintenance.command()
@click.argument("ids", type=int, nargs=-1, required=True, metavar="ID...")
@json_option
def remove(ids: tuple[int, ...], as_json: bool) -> None:
    """After a restore, take listed files out of mailboxes, because they were collected or passed on.

    An offered file can be resent afterwards. An upload is deleted for good.
    """
    removed = _api().call("POST", "/pause/remove", {"ids": list(ids)})
    if as_json:
        print_json(removed)
    else:
        say(f"Offered files removed: {removed['offers']}. Uploads removed: {removed['uploads']}.")


def _api() -> Api:
    api = Api()
    try:
        api.get("/pause", limit=1)
    except Refused as refusal:
        if refusal.http_status != 404:
            raise
        raise Stop(
            Exit.FAILED,
            "This server has no pause: release 0.1.0 has none. Stop its services, or make its jobs inactive.",
        ) from None
    return api
