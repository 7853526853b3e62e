"""The command that gives what a user or a team owns to another."""

import click

from packhorse.client.api import Api, names_of
from packhorse.client.exits import Exit, Stop
from packhorse.client.output import json_option, plain, print_json, say
from shared.definitions.parsing import Json


def add_hand_over_command(group: click.Group, noun: str) -> None:
    @group.command("hand-over")
    @click.argument("giver", metavar=noun.upper(), shell_complete=names_of(noun))
    @click.option("--to", required=True, metavar="OWNER", help="A user or a team.")
    @click.option(
        "--job",
        "jobs",
        multiple=True,
        metavar="NAME",
        shell_complete=names_of("job"),
        help="Only this job, and what is tied to it. May be repeated.",
    )
    @click.option("--dry-run", is_flag=True, help="Only show what would move.")
    @click.option("--yes", "-y", is_flag=True, help="Don't ask first.")
    @json_option
    def hand_over(
        giver: str, to: str, jobs: tuple[str, ...], dry_run: bool, yes: bool, as_json: bool
    ) -> None:
        """Give jobs, imports, counters and keys to another owner, all or nothing."""
        api = Api()
        path = f"/{noun}s/{api.named(noun, giver)['id']}/hand-over"
        choice: Json = {"to": to} | ({"jobs": jobs} if jobs else {})
        if not (dry_run or yes):
            _show(api.call("POST", path, choice | {"dry_run": True}), err=True)
            if not click.confirm(plain(f"Hand over to {to}?"), err=True):
                raise Stop(Exit.FAILED, "Nothing was moved.")
        outcome = api.call("POST", path, choice | {"dry_run": dry_run})
        if as_json:
            print_json(outcome)
        else:
            _show(outcome)


def _show(outcome: Json, err: bool = False) -> None:
    move, lend = ("Would move", "Would lend") if outcome["dry_run"] else ("Moved", "Lent")
    say(f"{move} to {outcome['to']}:{'' if outcome['items'] else ' nothing'}", err)
    for each in outcome["items"]:
        say(f"  {each['kind']} {each['name']}", err)
    if outcome["lent"]:
        say(f"{lend} to {outcome['to']}: {', '.join(outcome['lent'])}", err)
    for warning in outcome["warnings"]:
        say(warning, err)
