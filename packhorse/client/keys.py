"""Listing and making OpenPGP keys, and printing their public halves."""

import click

from packhorse.client.api import Api, names_of, owner_option
from packhorse.client.output import json_option, print_json, print_table, say, when


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def keys(context: click.Context, as_json: bool) -> None:
    """List OpenPGP keys, make one, or print one's public half."""
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"as_json": as_json}}
        return
    found = sorted(Api().items("/keys"), key=lambda each: each["name"])
    if as_json:
        print_json({"items": found})
        return
    rows = [
        (
            each["name"],
            each["owner"],
            "private" if each["private"] else "public",
            each["fingerprint"],
            when(each["expires_at"]) or "never",
        )
        for each in found
    ]
    print_table(("key", "owner", "holds", "fingerprint", "expires"), rows, "No keys.")


@keys.command()
@click.argument("name")
@click.option("--user-id", required=True, help="Whose it is, like 'Acme Payments <pay@example.com>'.")
@click.option("--bits", type=int, help="2048, 3072 or 4096.  [default: 3072]")
@click.option("--expires-after", help="A duration, like 730d.  [default: never]")
@click.option("--owner", help="The user or team whose jobs can use it.  [default: you]")
@json_option
def generate(
    name: str, user_id: str, bits: int | None, expires_after: str | None, owner: str | None, as_json: bool
) -> None:
    """Make a key that signs and decrypts, and print its public half."""
    request = {"user_id": user_id, "bits": bits, "expires_after": expires_after}
    key = Api().call("POST", "/keys", {"name": name, "owner": owner, "generate": request})
    if as_json:
        print_json(key)
    else:
        say(f"Made the key {name}, with the fingerprint {key['fingerprint']}.", err=True)
        click.echo(key["public"], nl=False)


@keys.command()
@click.argument("name", shell_complete=names_of("key"))
@owner_option
@json_option
def public(name: str, owner: str | None, as_json: bool) -> None:
    """Print a key's public half, to give to a partner."""
    key = Api().named("key", name, owner)
    if as_json:
        print_json(key)
    else:
        click.echo(key["public"], nl=False)
