"""Deleting a definition."""

import click

from packhorse.client.api import Api, Refused, names_of, owner_option
from packhorse.client.exits import Exit, Stop
from packhorse.client.output import json_option, plain, print_json, say
from shared.definitions.parsing import Json

_OWNED = ("job", "import", "counter", "key")


def _names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    found: list[str] = names_of(context.params["kind"])(context, parameter, typed)
    return found


@click.command()
@click.argument("kind", type=click.Choice([*_OWNED, "connection", "user", "team"]))
@click.argument("name", shell_complete=_names)
@click.option("--yes", "-y", is_flag=True, help="Don't ask first.")
@click.option("--force", is_flag=True, help="Give up waiting and failed files, and leave temporary ones.")
@owner_option
@json_option
def delete(kind: str, name: str, yes: bool, force: bool, owner: str | None, as_json: bool) -> None:
    """Delete a job, an import, a counter, a key, a connection, a user or a team."""
    if owner and kind not in _OWNED:
        raise click.UsageError(f"A {kind} has no owner.")
    api = Api()
    found = api.named(kind, name, owner)
    if not yes and not click.confirm(plain(f"Delete the {kind} {name}? This can't be undone."), err=True):
        raise Stop(Exit.FAILED, "Nothing was deleted.")
    try:
        api.call("DELETE", f"/{kind}s/{found['id']}", force=force or None, guard_failed=True)
    except Refused as refusal:
        raise Stop(refusal.status, *_explained(refusal.problem)) from None
    if as_json:
        print_json(found)
    else:
        say(f"Deleted the {kind} {name}.")


def _explained(problem: Json) -> list[str]:
    if "reason" in problem:
        return [f"{problem['reason']} Nothing was deleted. To delete it all the same, add --force."]
    uses = problem.get("used_by", {"items": [], "more": 0})
    listed = [f"  {each['kind']} {each['name']} (id {each['id']})" for each in uses["items"]]
    return [problem["detail"], *listed, *([f"  and {uses['more']} more"] if listed and uses["more"] else [])]
