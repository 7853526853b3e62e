"""Running a job now, and following it to its end."""

import time
from collections.abc import Iterator

import click
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from packhorse.client.api import Api, names_of, owner_option
from packhorse.client.exits import Exit, Stop
from packhorse.client.files import print_files
from packhorse.client.holds import held_up
from packhorse.client.output import console, json_option, plain, print_json, say, size, status
from packhorse.client.pause_notice import tell_if_paused
from packhorse.client.runs import OPEN, print_runs, remark, step_of
from packhorse.client.warning import heed, yes_option
from shared.definitions.durations import parse_duration
from shared.definitions.parsing import Json


def _seconds(text: str) -> float:
    return parse_duration(text).total_seconds()


timeout_option = click.option(
    "--timeout", type=_seconds, metavar="DURATION", help="Stop waiting after this long, like 10m."
)


@click.command()
@click.argument("job", shell_complete=names_of("job"))
@click.option(
    "--wait", is_flag=True, help="Wait for all its steps; exit 1 if any fails, or 6 if a file is held."
)
@timeout_option
@click.option("--target", metavar="NAME", help="Only send the files that wait for this target.")
@click.option("--force", is_flag=True, help="Run in the blackout. For admins.")
@owner_option
@json_option
def run(
    job: str, wait: bool, timeout: float | None, owner: str | None, as_json: bool, **body: object
) -> None:
    """Run a job now."""
    _require_wait_for(timeout, wait)
    api = Api()
    first = api.call("POST", f"/jobs/{api.named('job', job, owner)['id']}/runs", body)
    _report(api, first, wait, timeout, as_json)


@click.command()
@click.argument("id", metavar="RUN_ID", type=click.IntRange(1))
@click.option("--wait", is_flag=True, help="Wait for it and what follows from it; exit as `run` does.")
@timeout_option
@click.option("--force", is_flag=True, help="Run in the blackout. For admins.")
@yes_option
@json_option
def retry(id: int, wait: bool, timeout: float | None, force: bool, yes: bool, as_json: bool) -> None:
    """Do a run's own work again. `packhorse runs` shows the ids."""
    _require_wait_for(timeout, wait)
    api = Api()
    heed(api.get(f"/runs/{id}")["warning"], yes)
    _report(api, api.call("POST", f"/runs/{id}/retry", {"force": force}), wait, timeout, as_json)


def _require_wait_for(timeout: float | None, wait: bool) -> None:
    if timeout is not None and not wait:
        raise click.UsageError("--timeout needs --wait.")


def _report(api: Api, first: Json, wait: bool, timeout: float | None, as_json: bool) -> None:
    if not wait:
        tell_if_paused(api)
    first, *followers = every = follow(api, first, timeout) if wait else [first]
    held = held_up(api, every) if wait else []
    if as_json:
        print_json(first | {"followers": followers, "held": held} if wait else first)
    else:
        print_runs(every)
        if held:
            say("")
            print_files(held)
    if wait:
        require_success(every)
    if held:
        raise Stop(Exit.HELD, "Not all files went through: some are held, or wait behind one that is.")


def require_success(runs: list[Json]) -> None:
    for each in runs:
        if each["status"] in ("failed", "cancelled"):
            ended = "failed" if each["status"] == "failed" else "was cancelled"
            raise Stop(Exit.FAILED, f"The {step_of(each)} {ended}. {remark(each)}".strip())
    for each in runs:
        if each["status"] in OPEN:
            raise Stop(Exit.TIMED_OUT, f"Run {each['id']} is still {each['status']}, and goes on.")


def follow(api: Api, first: Json, timeout: float | None) -> list[Json]:
    """The run and those of its job that it caused, once all have ended or the time is up."""
    screen, told, has_told_pause = console(stderr=True), set(), False
    with Live(console=screen, transient=True, refresh_per_second=8) as live:
        for runs in _looks(api, first, timeout):
            if not has_told_pause and any(each["status"] in ("queued", "retrying") for each in runs):
                has_told_pause = tell_if_paused(api)
            if screen.is_terminal:
                live.update(_bars(runs))
                continue
            for each in runs:  # A log has no bar, but must show why it goes quiet.
                is_waiting = each["waiting"] and each["waiting"]["code"] not in ("no_worker", "paused")
                if is_waiting and (line := f"{step_of(each)}: {remark(each)}") not in told:
                    told.add(line)
                    say(line, err=True)
    return runs


def _looks(api: Api, first: Json, timeout: float | None) -> Iterator[list[Json]]:
    began, runs = time.monotonic(), {first["id"]: first}
    while awaited := [id for id, each in runs.items() if each["status"] in OPEN]:
        for id in awaited:
            runs[id] = api.get(f"/runs/{id}", wait=0.5 if id == awaited[0] else 0)
        # After the look above: a run's followers are queued in the transaction that ends it.
        _add_followers(api, runs, first)
        yield list(runs.values())
        if timeout is not None and time.monotonic() - began >= timeout:
            return


def _add_followers(api: Api, runs: dict[int, Json], parent: Json) -> None:
    for each in reversed(api.items("/runs", parent_id=parent["id"])):
        if each["job_id"] == parent["job_id"]:
            runs[each["id"]] = each
            if each["kind"] not in ("delivery", "import"):
                _add_followers(api, runs, each)


def _bars(runs: list[Json]) -> Table:
    """A bar whose total is unknown pulses."""
    grid = Table.grid(padding=(0, 2))
    for each in runs:
        total = each["progress"] and each["progress"]["total_bytes"]
        if each["status"] == "succeeded":
            bar = ProgressBar(1, 1, width=24)
        else:
            bar = ProgressBar(
                total or 1, each["bytes"] if total else 0, 24, each["status"] == "running" and not total
            )
        so_far = f"{each['files']} files, {size(each['bytes'])}  {remark(each)}"
        grid.add_row(Text(plain(step_of(each))), bar, status(each["status"]), Text(plain(so_far)))
    return grid
