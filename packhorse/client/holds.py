"""Files that are held: finding them, and ending their hold."""

from contextlib import suppress
from functools import cache

import click
from click.shell_completion import CompletionItem

from packhorse.client.api import Api
from packhorse.client.exits import Exit, Stop
from packhorse.client.file_actions import perform, reason_option
from packhorse.client.output import cause, json_option, plain, say
from packhorse.client.warning import heed, yes_option
from shared.definitions.parsing import Json

_MOST_FILES = 100


def _held_ids(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    with suppress(Stop):
        held = Api(patience=2).items("/files", _MOST_FILES, status="held")
        names = {str(file["id"]): plain(file["name"]) for file in held}
        return [CompletionItem(id, help=name) for id, name in names.items() if id.startswith(typed)]
    return []


_held_argument = click.argument("id", metavar="FILE_ID", type=click.IntRange(1), shell_complete=_held_ids)


@click.command()
@_held_argument
@click.option("--target", metavar="NAME", help="For a file that no target takes: send it to this one.")
@click.option(
    "--code", metavar="CODE", help="The hold that you mean. Needed for your second release of a file."
)
@reason_option
@yes_option
@json_option
def release(
    id: int, target: str | None, code: str | None, reason: str | None, yes: bool, as_json: bool
) -> None:
    """Let a held file go on, or approve it. Later checks still apply."""
    _end_hold("release", id, {"target": target, "code": code, "reason": reason}, yes, as_json)


@click.command()
@_held_argument
@reason_option
@yes_option
@json_option
def discard(id: int, reason: str | None, yes: bool, as_json: bool) -> None:
    """Give up a held file for good."""
    _end_hold("discard", id, {"reason": reason}, yes, as_json)


@click.command()
@_held_argument
@json_option
def recheck(id: int, as_json: bool) -> None:
    """Put a held file to its check again, once that check has been corrected."""
    _end_hold("recheck", id, {}, yes=True, as_json=as_json)


def _end_hold(action: str, id: int, choices: Json, yes: bool, as_json: bool) -> None:
    """Where the action is not on offer it is sent all the same, so that the gateway says why."""
    api, target = Api(), choices.get("target")
    file = api.get(f"/files/{id}")
    offers = {each["target"]: each for each in file["actions"] if each["action"] == action}
    if offers and not target and None not in offers:
        named = " or ".join(f"--target {name}" for name in offers)
        raise Stop(Exit.MISTAKE, f"No target's match takes this file. Correct a match, or choose {named}.")
    if file["hold"]:
        say(f"{file['name']} is held. {cause(file['hold'])}", err=True)
    heed(offers.get(target, offers.get(None, {})).get("warning"), yes)
    # It is the same for all that can end one hold, and a held file can always be discarded.
    seen = next((each["seen"] for each in file["actions"] if each["action"] == "discard"), None)
    if action == "release" and any(outcome["status"] == "released" for outcome in file["checks"]):
        seen = None  # The command may be a repeat, and its user may not have seen this hold.
    perform(api, action, id, choices | {"seen": seen}, as_json)


def held_up(api: Api, runs: list[Json]) -> list[Json]:
    """The files of these runs that are held or wait behind a held one, and those that they wait behind."""

    @cache
    def if_at_checks(id: int) -> list[Json]:
        file = api.get(f"/files/{id}")
        states = {(state["kind"], state["status"]) for state in file["states"]}
        return [file] if states & {("checks", "held"), ("checks", "waiting")} else []

    found = []
    for run in runs:
        found += api.items("/files", _MOST_FILES, handled_by=run["id"], status="held")
        for file in api.items("/files", _MOST_FILES, handled_by=run["id"], status="waiting"):
            if ahead := [each for id in _ids_ahead_of(file) for each in if_at_checks(id)]:
                found += [file, *ahead]
        if "waits_behind" in run["result"]:
            found += if_at_checks(run["result"]["waits_behind"]["file_id"])
    return sorted({file["id"]: file for file in found}.values(), key=lambda file: file["id"])


def _ids_ahead_of(file: Json) -> list[int]:
    waits = filter(None, [state["waiting"] for state in file["states"]])
    return [wait["file_id"] for wait in waits if wait["file_id"]]
