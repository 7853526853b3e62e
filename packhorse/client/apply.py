"""Jobs as code."""

import json
from collections import Counter

import click

from packhorse.client.api import Api, Refused, names_of
from packhorse.client.exits import Exit, Stop
from packhorse.client.output import json_option, print_json, say
from packhorse.client.setup_file import as_yaml
from packhorse.client.setup_files import SetupFiles
from shared.definitions.parsing import Json

_KINDS = click.Choice(["user", "team", "connection", "import", "counter", "key", "job"])


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(allow_dash=True))
@click.option("--dry-run", is_flag=True, help="Show the difference, and change nothing.")
@click.option("--prune", is_flag=True, help="Delete what the files' project once had, and has no more.")
@click.option("--yes", "-y", is_flag=True, help="With --prune: don't ask first.")
@click.option("--paused", is_flag=True, help="Create new jobs paused.")
@click.option(
    "--force",
    is_flag=True,
    help="Give up the files that wait for a removed job or target, add a job that repeats another, "
    "or move an export's window.",
)
@json_option
def apply(
    paths: tuple[str, ...], dry_run: bool, prune: bool, yes: bool, paused: bool, force: bool, as_json: bool
) -> None:
    """Make the definitions in YAML or JSON files, or folders of them, so: all or nothing.

    ${NAME} or ${NAME:-default} in a value reads the environment. With - for PATH, reads standard input.
    """
    asks = prune and not (yes or dry_run)
    if asks and "-" in paths:
        raise click.UsageError("--prune can't ask while the file is on standard input. Add --yes.")
    setup = SetupFiles(paths)
    query: Json = {"force": force, "paused": paused, "prune": prune, "guard_failed": prune}
    if asks:
        query["confirm"] = _confirmed(_send(setup, query | {"dry_run": True}))
    applied = _send(setup, query | {"dry_run": dry_run})
    if as_json:
        print_json(applied)
        return
    for item in applied["items"]:
        _show(item)
    for warning in applied["warnings"]:
        say(warning, err=True)
    if setup.unset_variables:
        say(f"Not set, so their stored secrets are kept: {', '.join(sorted(setup.unset_variables))}.")
    counts = Counter(item["result"] for item in applied["items"])
    results = ("created", "changed", "unchanged", *(["deleted"] if prune else []))
    summary = ", ".join(f"{counts[result]} {result}" for result in results)
    say(f"{summary}. This was a dry run: nothing was saved." if dry_run else f"{summary}.")


def _send(setup: SetupFiles, query: Json) -> Json:
    try:
        return Api(patience=600).call("POST", "/apply", setup.document, **query)
    except Refused as refusal:
        lines = [setup.describe(field, each) for field, errors in refusal.errors.items() for each in errors]
        lines = [line.replace("?force=true", "--force") for line in lines or [refusal.message]]
        raise Stop(refusal.status, *lines) from None


def _confirmed(plan: Json) -> str:
    """The digest of the deletions to which the user has agreed. The gateway makes those, or none."""
    if deletions := [item for item in plan["items"] if item["result"] == "deleted"]:
        say("The files no longer define:", err=True)
        for item in deletions:
            say(f"    {_title(item)}", err=True)
        if not click.confirm("Delete all of that? This can't be undone.", err=True):
            raise Stop(Exit.FAILED, "Nothing was saved or deleted.")
    return str(plan["confirm"])


def _title(item: Json) -> str:
    whose = f" ({item['owner']}'s)" if item["result"] == "deleted" and item["owner"] else ""
    return f"{item['kind']} {item['name']}{whose}"


def _show(item: Json) -> None:
    say(f"{item['result']:<10} {_title(item)}")
    if item["result"] == "changed":
        for field, change in item["changes"].items():
            old, new = (json.dumps(change.get(side), ensure_ascii=False) for side in ("from", "to"))
            say(f"    {field}: (secret)" if change.get("secret") else f"    {field}: {old} -> {new}")


@click.command()
@click.option("--job", multiple=True, metavar="NAME", shell_complete=names_of("job"), help="This job.")
@click.option(
    "--connection",
    multiple=True,
    metavar="NAME",
    shell_complete=names_of("connection"),
    help="This connection.",
)
@click.option("--kind", multiple=True, type=_KINDS, help="All of this kind.")
@click.option("--owner", multiple=True, metavar="NAME", help="Only what this user or team owns.")
@click.option("--without", multiple=True, type=_KINDS, help="None of this kind, even if it is referred to.")
@json_option
def export(as_json: bool, **selection: tuple[str, ...]) -> None:
    """Print your definitions as a file for `apply`, with a variable in place of each secret.

    A selection brings along all that it refers to. Each option may be given several times.
    """
    document = Api(patience=600).get("/export", variables=True, **selection)
    if as_json:
        print_json(document)
    else:
        lists = ["secret_variables", *(f"{kind}s" for kind in _KINDS.choices)]
        click.echo(
            as_yaml({key: document[key] for key in lists if document.get(key)} or {"jobs": []}), nl=False
        )
