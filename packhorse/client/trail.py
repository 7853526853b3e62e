"""All that has happened to one file."""

from collections.abc import Iterator
from dataclasses import dataclass

import click

from packhorse.client.api import Api
from packhorse.client.files import answer_in_words, answered_in_words, file_argument, why, why_skipped
from packhorse.client.output import cause, json_option, print_json, print_table, say, size, status, when
from packhorse.client.pause_notice import tell_if_paused
from shared.definitions.parsing import Json


@dataclass(frozen=True)
class _Event:
    at: str | None
    step: str
    status: str
    detail: str


@click.command()
@file_argument
@json_option
def trail(id: int, as_json: bool) -> None:
    """Show a file's checks, deliveries, loads and answers. `packhorse files` shows the ids."""
    api = Api()
    file = api.get(f"/files/{id}")
    tell_if_paused(api)
    if as_json:
        print_json(file)
        return
    say(f"{file['name']}, of the job {file['job']}: {size(file['size'])}, SHA-256 {file['sha256']}")
    rows = [(when(each.at), each.step, status(each.status), each.detail) for each in _events(file)]
    print_table(("when", "step", "status", "detail"), rows)
    if file["hold"]:
        say(f"What to do: {file['hold_advice']} {file['cannot_release'] or ''}".strip())


def _events(file: Json) -> Iterator[_Event]:
    source = f", out of file {file['parent_id']}" if file["parent_id"] else ""
    yield _Event(file["arrived_at"], "arrival", "succeeded", file["path"] + source)
    for step in file["steps"]:
        yield from _of_step(file, step)
    for delivery in file["deliveries"]:
        yield _of_delivery(file, delivery)
    for load in file["imports"]:
        counts = "{rows_loaded} rows loaded, {rows_rejected} rejected."
        yield _event(file, load, "import", load["status"] == "loaded" and counts.format(**load["result"]))
    for delivery in file["deliveries"]:
        if answer := delivery["acknowledgement"]:
            detail = f"{answer_in_words(answer, delivery['target'])} {answer['advice'] or ''}".strip()
            yield _Event(answer["answered_at"], f"answer from {delivery['target']}", answer["status"], detail)
    if answered := file["answers"]:
        yield _Event(None, "answer", answered["status"], answered_in_words(answered))


def _of_step(file: Json, step: Json) -> Iterator[_Event]:
    kind = step["kind"]
    outcomes = [
        each for each in file["checks"] if ("routing" if each["type"] == "routing" else "checks") == kind
    ]
    for each in outcomes:
        yield _Event(each["at"], each["type"], each["status"], _outcome_in_words(each))
    if not outcomes or step["status"] not in ("passed", "held", "discarded"):
        yield _event(file, step, kind, step["files"] is not None and f"Files in it: {step['files']}.")


def _outcome_in_words(outcome: Json) -> str:
    if not outcome["by"]:
        return cause(outcome) if outcome["code"] else ""
    return f"By {outcome['by']}." + (f" Reason: {outcome['message']}" if outcome["message"] else "")


def _of_delivery(file: Json, delivery: Json) -> _Event:
    is_unsure = delivery["unconfirmed"] or delivery["evidence"] == "inferred"
    return _event(
        file,
        delivery,
        "delivery",
        delivery["path"] and f"as {delivery['path']}",
        delivery["seq"] is not None and f"(number {delivery['seq']})",
        delivery["collected_at"] and f"(collected at {when(delivery['collected_at'])})",
        delivery["unconfirmed"] and delivery["unconfirmed"]["message"],
        standing="unconfirmed" if is_unsure else delivery["collection"],
    )


def _event(
    file: Json, entry: Json, kind: str, *details: str | bool | None, standing: str | None = None
) -> _Event:
    target = entry.get("target")
    state = next(each for each in file["states"] if (each["kind"], each["target"]) == (kind, target))
    causes = {
        "waiting": why(state),
        "failed": cause(entry["error"]),
        "skipped": why_skipped(entry | {"target": target}),
    }
    detail = " ".join(str(each) for each in (*details, causes.get(entry["status"])) if each)
    return _Event(
        entry["finished_at"], f"{kind} to {target}" if target else kind, standing or entry["status"], detail
    )
