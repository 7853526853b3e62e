"""Listing, adding, editing and disabling users."""

import click

from packhorse.client.api import Api, names_of
from packhorse.client.exits import Exit, Stop
from packhorse.client.hand_over import add_hand_over_command
from packhorse.client.output import json_option, plain, print_json, print_table, say
from packhorse.client.tokens import add_token_commands
from shared.definitions.parsing import Json

_ROLES = click.Choice(["admin", "member", "auditor", "monitor"])
_user_argument = click.argument("user", shell_complete=names_of("user"))


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def users(context: click.Context, as_json: bool) -> None:
    """List, add, edit or disable users, and manage their tokens and what they own."""
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"as_json": as_json}}
        return
    found = sorted(Api().items("/users"), key=lambda user: user["name"])
    if as_json:
        print_json({"items": found})
    else:
        _print_users(found)


add_token_commands(users, "user", ["api", "agent", "upload"])
add_hand_over_command(users, "user")


@users.command()
@click.argument("name")
@click.option("--email", help="Where the notices of the user's jobs go.")
@click.option("--role", type=_ROLES, default="member", show_default=True)
@json_option
def add(as_json: bool, **document: str | None) -> None:
    """Add a user."""
    _print_user(Api().call("POST", "/users", document), as_json)


@users.command()
@_user_argument
@click.option("--name", help="A new name.")
@click.option("--email", help="A new address, or '' for none.")
@click.option("--role", type=_ROLES, help="Their jobs go on in any role.")
@json_option
def edit(user: str, as_json: bool, **options: str | None) -> None:
    """Change a user's name, address or role."""
    changes = {key: value or None for key, value in options.items() if value is not None}
    if not changes:
        raise click.UsageError("Give --name, --email or --role.")
    api = Api()
    _print_user(api.call("PATCH", _path_of(api, user), changes), as_json)


@users.command()
@_user_argument
@click.option("--yes", "-y", is_flag=True, help="Don't ask first.")
@json_option
def disable(user: str, yes: bool, as_json: bool) -> None:
    """End a user's sessions and tokens, and keep them from signing in. Their jobs go on."""
    api = Api()
    path = _path_of(api, user)
    for line in (*_ending_tokens(api.items(f"{path}/tokens")), *_still_owned(api.get(f"{path}/uses"))):
        say(line, err=True)
    if not yes and not click.confirm(plain(f"Disable {user}?"), err=True):
        raise Stop(Exit.FAILED, "Nothing was changed.")
    _print_user(api.call("PATCH", path, {"active": False}), as_json)


@users.command()
@_user_argument
@json_option
def enable(user: str, as_json: bool) -> None:
    """Let a disabled user sign in again. They need new tokens."""
    api = Api()
    _print_user(api.call("PATCH", _path_of(api, user), {"active": True}), as_json)


def _path_of(api: Api, user: str) -> str:
    return f"/users/{api.named('user', user)['id']}"


def _ending_tokens(tokens: list[Json]) -> list[str]:
    working = [each for each in tokens if not each["expired"]]
    lines = [
        f"  {each['name']} ({' to '.join(filter(None, [each['scope'], each['job']]))})" for each in working
    ]
    if any(each["scope"] != "api" for each in working):
        lines.append("Partners' and agents' tokens go on working only if you run `users hand-over` first.")
    return ["These tokens end for good:", *lines] if lines else []


def _still_owned(owned: Json) -> list[str]:
    lines = [f"  {each['kind']} {each['name']}" for each in owned["items"]]
    if owned["more"]:
        lines.append(f"  and {owned['more']} more")
    return ["They still own these. Their jobs go on, and the admins get their mail:", *lines] if lines else []


def _print_user(user: Json, as_json: bool) -> None:
    if as_json:
        print_json(user)
    else:
        _print_users([user])


def _print_users(found: list[Json]) -> None:
    rows = [
        (
            each["name"],
            each["role"],
            each["email"],
            "active" if each["active"] else "disabled",
            ", ".join(each["teams"]),
        )
        for each in found
    ]
    print_table(("user", "role", "email", "state", "teams"), rows)
