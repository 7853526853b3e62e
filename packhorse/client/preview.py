"""What a job would take, and where it would go."""

import click

from packhorse.client.api import Api, owner_option
from packhorse.client.jobs import job_argument
from packhorse.client.output import json_option, print_json, print_table, say, size
from packhorse.client.run import follow, require_success, timeout_option
from packhorse.client.runs import remark
from shared.definitions.parsing import Json


@click.command()
@job_argument
@timeout_option
@owner_option
@json_option
def preview(job: str, timeout: float | None, owner: str | None, as_json: bool) -> None:
    """List the files that a job would take now, and where each would go. It changes nothing."""
    api = Api()
    [run] = follow(api, api.call("POST", f"/jobs/{api.named('job', job, owner)['id']}/preview"), timeout)
    if as_json:
        print_json(run)
    elif "matching" in run["result"]:
        _show(run)
    require_success([run])


def _show(run: Json) -> None:
    result = run["result"]
    say(f"It would take {result['count']:,} of the {result['matching']:,} files that match.")
    rows = [(file["path"], size(file["size"] or 0), *end) for file in result["files"] for end in _ends(file)]
    print_table(("file", "size", "to", "as"), rows)
    if checks := ", ".join(result.get("checks", [])):
        say(f"Each would first have to pass these checks, which a preview does not run: {checks}.")
    if only_removed := result.get("would_only_remove"):
        say(f"Taken before, so only removed from the source: {', '.join(only_removed)}")
    if run["status"] == "succeeded" and (remarks := remark(run)):
        say(remarks)


def _ends(file: Json) -> list[tuple[str, str]]:
    if file.get("unrouted"):
        return [("", "It would be held: no target's match takes it.")]
    return [(each["target"], each.get("error") or each["path"]) for each in file["deliveries"]] or [("", "")]
