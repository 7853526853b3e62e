"""Who did what."""

import json
from typing import Any

import click

from packhorse.client.api import Api
from packhorse.client.output import json_option, limit_option, print_json, print_table, tell_if_cut, when
from packhorse.client.reports import csv_option, period_options, print_csv
from shared.definitions.parsing import Json

_LONGEST_DETAIL = 200


@click.command()
@click.option("--user", metavar="NAME", help="Only what this user did.")
@click.option("--action", metavar="ACTION", help="Such as edit, resend or download.")
@click.option("--resource", metavar="KIND", help="Such as job, connection or file.")
@click.option("--id", "resource_id", metavar="ID", type=click.IntRange(1), help="With --resource: which one.")
@period_options("was done")
@limit_option
@csv_option
@json_option
def audit(limit: int, as_csv: bool, as_json: bool, **filters: Any) -> None:
    """Show who changed or downloaded what. For admins and auditors."""
    api = Api()
    if as_csv:
        print_csv(api, "/audit", filters, as_json)
        return
    found = api.items("/audit", limit, **filters)
    if as_json:
        print_json({"items": found})
        return
    rows = [(when(each["at"]), each["user"], each["action"], _subject(each), _detail(each)) for each in found]
    print_table(("when", "who", "action", "what", "detail"), rows, "No such entry.")
    tell_if_cut(found, limit)


def _subject(entry: Json) -> str:
    return f"{entry['resource']} {entry['name'] or entry['resource_id'] or ''}"


def _detail(entry: Json) -> str:
    facts = {name: value for name, value in entry["details"].items() if value is not None}
    told = [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in facts.items()]
    text = ", ".join([*entry["changes"], *told])
    return text if len(text) <= _LONGEST_DETAIL else f"{text[:_LONGEST_DETAIL]}…"
