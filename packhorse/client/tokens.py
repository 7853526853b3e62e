"""The commands for tokens, which users and teams both have."""

from datetime import UTC, datetime

import click

from packhorse.client.api import Api, names_of
from packhorse.client.exits import Exit, Stop
from packhorse.client.output import json_option, print_json, print_table, say, when
from shared.definitions.durations import parse_duration
from shared.definitions.parsing import Json


def add_token_commands(group: click.Group, noun: str, scopes: list[str]) -> None:
    """The first of `scopes` is the default."""
    owner_argument = click.argument("owner", metavar=noun.upper(), shell_complete=names_of(noun))

    def path_of(api: Api, owner: str) -> str:
        return f"/{noun}s/{api.named(noun, owner)['id']}/tokens"

    @group.command(help=f"Print a new token for a {noun}. It is shown only this once.")
    @owner_argument
    @click.option("--name", default="command line", show_default=True, help="What the token is for.")
    @click.option("--scope", type=click.Choice(scopes), help=f"[default: {scopes[0]}, or upload with --job]")
    @click.option(
        "--job", metavar="NAME", shell_complete=names_of("job"), help="The one job that it may upload to."
    )
    @click.option("--expires", metavar="WHEN", help="A duration like 90d, or a date or a time in UTC.")
    @json_option
    def token(
        owner: str, name: str, scope: str | None, job: str | None, expires: str | None, as_json: bool
    ) -> None:
        scope = scope or (scopes[0] if job is None else "upload")
        if (scope == "upload") != (job is not None):
            raise Stop(Exit.MISTAKE, "An upload token needs --job, and no other token takes it.")
        api = Api()
        path = path_of(api, owner)
        job_id = None if job is None else api.named("job", job, owner)["id"]
        expires_at = expires and _expiry(expires)
        made = api.call(
            "POST", path, {"name": name, "scope": scope, "job_id": job_id, "expires_at": expires_at}
        )
        if as_json:
            print_json(made)
        else:
            say(made["token"])

    @group.command(help=f"List a {noun}'s tokens.")
    @owner_argument
    @json_option
    def tokens(owner: str, as_json: bool) -> None:
        api = Api()
        found = api.items(path_of(api, owner))
        if as_json:
            print_json({"items": found})
        else:
            headers = ("id", "token", "scope", "job", "made", "expires", "made by")
            print_table(headers, [_row(each) for each in found], f"{owner} has no tokens.")

    @group.command(help=f"Revoke a token, by the id that `{noun}s tokens` shows.")
    @owner_argument
    @click.argument("token_id", type=click.IntRange(1))
    def revoke(owner: str, token_id: int) -> None:
        api = Api()
        api.call("DELETE", f"{path_of(api, owner)}/{token_id}")
        say(f"Revoked token {token_id}.")


def _expiry(typed: str) -> str:
    """Anything but a duration goes as it is, for the API to read or refuse."""
    try:
        return (datetime.now(UTC) + parse_duration(typed)).isoformat(timespec="seconds")
    except ValueError:
        return typed


def _row(token: Json) -> tuple[object, ...]:
    expires = (when(token["expires_at"]) or "never") + (" (expired)" if token["expired"] else "")
    what = (token[key] for key in ("id", "name", "scope", "job"))
    return (*what, when(token["created_at"]), expires, token["made_by"])
