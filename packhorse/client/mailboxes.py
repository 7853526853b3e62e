"""Partners' mailboxes: what to tell the partner, what lies there, and who logs in."""

from collections.abc import Iterator

import click

from packhorse.client.api import Api, names_of
from packhorse.client.exits import Exit, Stop
from packhorse.client.output import (
    json_option,
    limit_option,
    plain,
    print_json,
    print_table,
    say,
    size,
    status,
    tell_if_cut,
    when,
)
from shared.definitions.parsing import Json

_LOGINS = {
    "password": "a password",
    "key": "an SSH key",
    "either": "an SSH key or a password",
    "both": "an SSH key and a password",
}
_NAME_PARTS = {
    "{name}": "<the file's name>",
    "{stem}": "<the file's name without its ending>",
    "{ext}": "<its ending>",
}

_name_argument = click.argument("name", shell_complete=names_of("connection"))


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def mailboxes(context: click.Context, as_json: bool) -> None:
    """List partners' mailboxes, or look into one."""
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"as_json": as_json}}
    else:
        context.invoke(list_mailboxes, as_json=as_json)


@mailboxes.command("list")
@json_option
def list_mailboxes(as_json: bool) -> None:
    """List the mailboxes, with how full each is and how many sessions it has."""
    api = Api()
    connections = sorted(api.items("/connections", type="mailbox"), key=lambda each: each["name"])
    found = [{"id": each["id"]} | api.get(f"/connections/{each['id']}/mailbox") for each in connections]
    if as_json:
        print_json({"items": found})
        return
    rows = [
        (
            each["name"],
            each["username"],
            size(each["used_bytes"]),
            size(each["quota_bytes"]),
            each["connected"],
        )
        for each in found
    ]
    print_table(("mailbox", "user name", "used", "quota", "connected"), rows, "No mailboxes.")


@mailboxes.command()
@_name_argument
@json_option
def details(name: str, as_json: bool) -> None:
    """Print what the partner needs to connect. It holds no secret."""
    api = Api()
    mailbox = api.get(f"{_path(api, name)}/mailbox")
    if not mailbox["running"]:
        say("No SFTP server is running, so the partner can't connect.", err=True)
    if as_json:
        print_json(mailbox)
        return
    for line in _details(mailbox):
        say(line)


@mailboxes.command()
@_name_argument
@limit_option
@json_option
def files(name: str, limit: int, as_json: bool) -> None:
    """List the files that lie in a mailbox, and why."""
    api = Api()
    found = api.items(f"{_path(api, name)}/entries", limit)
    if as_json:
        print_json({"items": found})
        return
    rows = [
        (
            each["id"],
            each["path"] or "(another owner's)",
            size(each["size"]),
            when(each["changed_at"]),
            status(each["state"].replace("_", " ")),
            each["job"],
            _remarks(each),
        )
        for each in found
    ]
    print_table(("id", "file", "size", "changed", "state", "job", "detail"), rows, "Nothing lies there.")
    tell_if_cut(found, limit)


@mailboxes.command()
@_name_argument
@click.option("--connected", is_flag=True, help="Only the sessions that are open.")
@limit_option
@json_option
def logins(name: str, connected: bool, limit: int, as_json: bool) -> None:
    """List a mailbox's sessions, and the logins that were refused."""
    api = Api()
    found = api.items(f"{_path(api, name)}/logins", limit, connected=connected or None)
    if as_json:
        print_json({"items": found})
        return
    rows = [(when(each["started_at"]), each["address"], each["client"], *_outcome(each)) for each in found]
    if_empty = "Nobody is connected." if connected else "No logins."
    print_table(("when", "address", "client", "state", "detail"), rows, if_empty)
    tell_if_cut(found, limit)


@mailboxes.command()
@_name_argument
@click.argument("id", metavar="ID", type=click.IntRange(1))
@click.option("--yes", "-y", is_flag=True, help="Don't ask first.")
@json_option
def remove(name: str, id: int, yes: bool, as_json: bool) -> None:
    """Remove an upload for good, or take back a delivered file. `mailboxes files` shows the ids."""
    api = Api()
    path = f"{_path(api, name)}/entries"
    entry = next((each for each in api.items(path, 1, cursor=id + 1) if each["id"] == id), None)
    if entry is None:
        raise Stop(Exit.MISTAKE, f"The mailbox {name} has no file with the id {id}.")
    question = f"Remove {entry['path']} ({entry['state'].replace('_', ' ')})? This can't be undone."
    if not entry["actions"]:
        raise Stop(Exit.DENIED, "The file may be for another owner's job, so you can't remove it.")
    if not yes and not click.confirm(plain(question), err=True):
        raise Stop(Exit.FAILED, "Nothing was removed.")
    api.call("DELETE", f"{path}/{id}")
    if as_json:
        print_json(entry)
    else:
        say(f"Removed {entry['path']}.")


def _path(api: Api, name: str) -> str:
    found = api.items("/connections", name=name, type="mailbox")
    if not found:
        raise Stop(Exit.MISTAKE, f"There is no mailbox named {name}.")
    return f"/connections/{found[0]['id']}"


def _details(mailbox: Json) -> Iterator[str]:
    if mailbox["host"]:
        yield f"Host: {mailbox['host']}"
        yield f"Port: {mailbox['port']}"
    yield f"User name: {mailbox['username']}"
    yield f"Log in with: {_LOGINS[mailbox['login']]}"
    if mailbox["allow_from"]:
        yield f"Only from: {', '.join(mailbox['allow_from'])}"
    yield f"Room for uploads: {size(mailbox['quota_bytes'])}"
    for each in mailbox["upload_to"]:
        yield f"Upload to: {each['folder']}, with names like {each['pattern']}"
        if each["exclude"]:
            yield f"  Not taken: {', '.join(each['exclude'])}"
        if each["ready_marker"]:
            which = "each" if "{" in each["ready_marker"] else "the last"
            yield f"  After {which} file, upload {_marker(each['ready_marker'])}"
    for each in mailbox["collect_from"]:
        yield f"Collect from: {each['folder']}"
        if each["ready_marker"]:
            yield f"  Each file comes with {_marker(each['ready_marker'])}"
        if each["collect_within"]:
            yield f"  Please collect each file within {each['collect_within']}."
        if each["after_collection"] == "remove":
            yield "  A file is removed once you have downloaded it."
    yield from (f"Fingerprint: {each['fingerprint']} ({each['type']})" for each in mailbox["fingerprints"])
    if mailbox["known_hosts"]:
        yield "Lines for known_hosts:"
        yield from mailbox["known_hosts"]


def _marker(template: str) -> str:
    for part, words in _NAME_PARTS.items():
        template = template.replace(part, words)
    return f"a marker named {template}"


def _remarks(entry: Json) -> str:
    remarks = [
        entry["waiting"] and entry["waiting"]["message"],
        not entry["is_listed"] and "A newer upload has its name.",
        entry["is_marker"] and ("A signature." if entry["size"] else "A ready marker."),
        entry["collected_at"] and f"Collected at {when(entry['collected_at'])}.",
        entry["state"] == "offered" and entry["collect_by"] and f"Due by {when(entry['collect_by'])}.",
    ]
    return " ".join(each for each in remarks if each)


def _outcome(login: Json) -> tuple[object, str]:
    if login["refusal"]:
        return status("refused"), login["refusal"]["message"]
    until = f", until {when(login['ended_at'])}" if login["ended_at"] else ""
    return status("connected" if login["connected"] else "ended"), f"With {_LOGINS[login['method']]}{until}."
