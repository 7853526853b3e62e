"""Resending or skipping many files: the dry run, the question, and then the deed."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from packhorse.client.api import Api, job_option, owner_option
from packhorse.client.exits import Exit, Stop
from packhorse.client.output import console, print_json, print_table, say, table
from packhorse.client.pause_notice import tell_if_paused
from packhorse.client.reports import period_options
from shared.definitions.parsing import Json
from shared.runs.file_states import STATUSES

_DONE = {"resend": "queued", "skip": "skipped"}
_HEADERS = ("id", "file", "job", "outcome", "detail")
_OPTIONS = (
    click.argument("ids", metavar="[FILE_ID]...", nargs=-1, type=click.IntRange(1)),
    job_option,
    owner_option,
    click.option("--status", type=click.Choice(STATUSES), help="Only files that are so at the target."),
    click.option("--search", metavar="TEXT", help="Only files whose name holds this."),
    click.option("--run", "handled_by", metavar="ID", type=click.IntRange(1), help="Only this run's files."),
    period_options("arrived"),
    click.option("--dry-run", is_flag=True, help="Only show what would be done."),
)


def selection_options(command: Callable[..., None]) -> Any:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def is_one_file(selection: Json) -> bool:
    return len(selection["ids"]) == 1 and all(
        selection[name] in (None, False) for name in selection.keys() - {"ids"}
    )


def act(action: str, selection: Json, choices: Json, yes: bool, as_json: bool) -> None:
    api, is_dry_run = Api(), selection.pop("dry_run")
    body = _files(api, **selection) | {name: value for name, value in choices.items() if value}
    if not body.keys() & {"target", "step"}:
        raise Stop(Exit.MISTAKE, f"Choose --target{' or --step' if action == 'skip' else ''}.")
    plan = api.call("POST", f"/files/{action}", body | {"dry_run": True})
    if is_dry_run or not plan["chosen"]:
        _show(plan, action, as_json)
        if not is_dry_run:
            raise Stop(Exit.FAILED, f"There is nothing to {action}.")
        return
    if not yes:
        console(stderr=True).print(table(_HEADERS, _rows(plan["items"])))
        say(_summary(plan, action), err=True)
        click.confirm("Go on?", abort=True, err=True)
    done = api.call("POST", f"/files/{action}", body | {"seen": plan["seen"]})
    tell_if_paused(api)
    whole = _with_those_left(done, plan)
    _show(whole, action, as_json, with_chosen=yes)
    if missed := plan["chosen"] - done["chosen"]:
        raise Stop(Exit.FAILED, f"{missed} of the files had changed since the dry run, and were left.")


def _files(api: Api, ids: Sequence[int], job: str | None, owner: str | None, **filters: Any) -> Json:
    if owner and not job:
        raise Stop(Exit.MISTAKE, "--owner only says whose job is meant. Give --job too.")
    filters["job_id"] = api.named("job", job, owner)["id"] if job is not None else None
    given = {name: value for name, value in filters.items() if value is not None}
    if bool(ids) == bool(given):
        raise Stop(Exit.MISTAKE, "Give either the files' ids, or filters such as --job and --status.")
    return {"ids": list(ids)} if ids else {"filter": given}


def _with_those_left(done: Json, plan: Json) -> Json:
    """Only the dry run says why it left a file."""
    latest = {item["id"]: item for item in done["items"] if str(item["id"]) in plan["seen"]}
    items = [latest.get(item["id"], item) for item in plan["items"]]
    return done | {"items": items, "left": len(items) - done["chosen"]}


def _show(reply: Json, action: str, as_json: bool, with_chosen: bool = True) -> None:
    if as_json:
        print_json(reply)
        return
    print_table(_HEADERS, _rows([each for each in reply["items"] if with_chosen or each["reason"]]))
    say(_summary(reply, action))


def _rows(items: Sequence[Json]) -> list[tuple[object, ...]]:
    return [
        (each["id"], each["name"], each["job"], each["outcome"], each["reason"] or each["warning"])
        for each in items
    ]


def _summary(reply: Json, action: str) -> str:
    would = "would be " if reply["dry_run"] else ""
    text = f"{reply['chosen']} {would}{_DONE[action]}, and {reply['left']} {would}left."
    repeats = sum(each["repeats"] and each["outcome"] == "leave" for each in reply["items"])
    return f"{text} {repeats} of those need --even-if-delivered." if repeats else text
