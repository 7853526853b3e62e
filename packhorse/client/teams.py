"""Listing, adding and editing teams."""

import click

from packhorse.client.api import Api, names_of
from packhorse.client.delete import delete
from packhorse.client.exits import Exit, Stop
from packhorse.client.hand_over import add_hand_over_command
from packhorse.client.output import json_option, print_json, print_table
from packhorse.client.tokens import add_token_commands
from shared.definitions.parsing import Json

_team_argument = click.argument("team", shell_complete=names_of("team"))


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def teams(context: click.Context, as_json: bool) -> None:
    """List, add or edit teams, and manage their members and tokens."""
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"as_json": as_json}}
    else:
        context.invoke(list_teams, as_json=as_json)


add_token_commands(teams, "team", ["agent", "upload"])
add_hand_over_command(teams, "team")


@teams.command("list")
@json_option
def list_teams(as_json: bool) -> None:
    """List teams. A member sees their own."""
    found = sorted(Api().items("/teams"), key=lambda team: team["name"])
    if as_json:
        print_json({"items": found})
    else:
        _print_teams(found)


@teams.command()
@click.argument("name")
@click.option("--email", help="Where its jobs' mail goes.  [default: to each member]")
@click.option(
    "--member",
    "members",
    multiple=True,
    metavar="USER",
    shell_complete=names_of("user"),
    help="May be repeated.",
)
@json_option
def add(as_json: bool, **document: object) -> None:
    """Add a team."""
    _print_team(Api().call("POST", "/teams", document), as_json)


@teams.command()
@_team_argument
@click.option("--name", help="A new name.")
@click.option("--email", help="A new address, or '' to mail each member.")
@json_option
def edit(team: str, as_json: bool, **options: str | None) -> None:
    """Change a team's name or address."""
    changes = {key: value or None for key, value in options.items() if value is not None}
    if not changes:
        raise click.UsageError("Give --name or --email.")
    api = Api()
    _print_team(api.call("PATCH", f"/teams/{api.named('team', team)['id']}", changes), as_json)


@teams.command()
@_team_argument
@click.option(
    "--add",
    "joining",
    multiple=True,
    metavar="USER",
    shell_complete=names_of("user"),
    help="May be repeated.",
)
@click.option(
    "--remove",
    "leaving",
    multiple=True,
    metavar="USER",
    shell_complete=names_of("user"),
    help="May be repeated.",
)
@json_option
def members(team: str, joining: tuple[str, ...], leaving: tuple[str, ...], as_json: bool) -> None:
    """Show a team's members, or change them."""
    api = Api()
    found = api.named("team", team)
    if strangers := set(leaving) - set(found["members"]):
        raise Stop(Exit.MISTAKE, f"{min(strangers)} is not in {team}. Nothing was changed.")
    if joining or leaving:
        names = sorted({*found["members"], *joining} - set(leaving))
        found = api.call("PATCH", f"/teams/{found['id']}", {"members": names})
    _print_team(found, as_json)


@teams.command("delete")
@_team_argument
@click.option("--yes", "-y", is_flag=True, help="Don't ask first.")
@json_option
@click.pass_context
def delete_team(context: click.Context, team: str, yes: bool, as_json: bool) -> None:
    """Delete a team that owns nothing."""
    context.invoke(delete, kind="team", name=team, yes=yes, force=False, owner=None, as_json=as_json)


def _print_team(team: Json, as_json: bool) -> None:
    if as_json:
        print_json(team)
    else:
        _print_teams([team])


def _print_teams(found: list[Json]) -> None:
    rows = [(team["name"], team["email"], ", ".join(team["members"])) for team in found]
    print_table(("team", "email", "members"), rows, "No teams.")
