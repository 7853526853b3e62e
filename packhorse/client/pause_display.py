"""Shows the pause, and the review after a restore."""

from collections.abc import Sequence

from packhorse.client.output import print_json, print_table, say, size, when
from shared.definitions.parsing import Json

_SOURCE_RISKS = {
    "keep": "takes again what it took since",
    "delete": "what it took since is unknown here, and gone from the source",
    "move": "what it took since is unknown here, and lies where it was moved to",
    "upload": "what was uploaded since is unknown here",
    "mailbox": "what was uploaded since is unknown here",
    "export": "exports again what it exported since",
}


def is_at_work(source: Json) -> bool:
    return bool(source["active"] and source["fetch"] in ("queued", "running"))


def counts(review: Json) -> str:
    return f"Deliveries listed: {review['deliveries']['count']}. Loads listed: {review['loads']['count']}."


def warning(unfetched: list[Json]) -> list[str]:
    return [
        "These jobs' sources have not been fetched to their end, so files that are not listed may go twice:",
        *(f"  {source['job']}: {_remedy(source)}" for source in unfetched),
    ]


def open_risks(review: Json) -> list[str]:
    """What is still to be done before it is safe to resume."""
    lines = []
    if review["unfetched"]:
        lines += [*warning(review["unfetched"]), "Fetch them and skip what has gone."]
    if unset := [count for count in review["numbers"] if not count["is_set"]]:
        lines += [
            "These targets' counts have gone back to the backup's, so numbers may be repeated:",
            *(
                f"  {c['job']}, {c['target']}{' on ' + c['day'] if c['day'] else ''}: {c['next_seq']} is next"
                for c in unset
            ),
            "Ask each partner for the last number that it has, and set the next, even if it is the same, "
            "with `packhorse maintenance number JOB --target NAME --next N`.",
        ]
    return lines


def _remedy(source: Json) -> str:
    if source["next_since"]:
        return (
            f"it would export all rows from {source['next_since']} on. "
            "Set its source's since to where the last file that went out ended."
        )
    if not source["active"]:
        return "it is inactive. Activate it, which sends nothing during the pause, then fetch and skip."
    if not source["fetch"]:
        return "run `packhorse maintenance fetch`."
    if is_at_work(source):
        return f"its fetch is still {source['fetch']}."
    return f"{source['fetch_error'] or 'Its pickup or unpacking did not finish.'} Mend that, and fetch again."


def show_pause(pause: Json, as_json: bool) -> None:
    if as_json:
        print_json(pause)
    elif not pause["paused"]:
        say("Packhorse is running.")
    else:
        by = f" by {pause['by']}" if pause["by"] else ""
        say(f"Paused{by} since {when(pause['since'])}. {pause['message']}")
        if pause["review"]:
            _show_review(pause["review"])


def _show_review(review: Json) -> None:
    for name, title in (("deliveries", "Deliveries that may have gone"), ("loads", "Loads that may be done")):
        rows = [
            (
                e["job"],
                e["target"] or "(import)",
                e["file_id"],
                e["name"],
                size(e["size"]),
                _modified(e),
            )
            for e in review[name]["items"]
        ]
        _show_list(title, review[name], ("job", "to", "id", "file", "size", "modified"), rows)
    _show_steps(review["steps"])
    has_entries = _show_mailboxes(review)
    rows_of_sources = [
        (
            source["job"],
            source["path"],
            _SOURCE_RISKS[source["after_pickup"] or source["type"]],
            source["fetch"],
        )
        for source in review["sources"]["items"]
    ]
    _show_list("Sources", review["sources"], ("job", "path", "risk", "fetch"), rows_of_sources)
    say("")
    if risks := open_risks(review):
        for line in (*risks, ""):
            say(line)
    say("`packhorse maintenance fetch` takes what the sources hold, sends nothing, and lists it here.")
    say("`packhorse maintenance skip JOB` skips what was done already.")
    if has_entries:
        say("`packhorse maintenance remove ID...` takes files out of mailboxes.")
    say("`packhorse maintenance off` resumes, and sends all that is still listed.")


def _show_steps(steps: Json) -> None:
    rows = [
        (e["job"], f"{e['status']} at {e['step']}", e["file_id"], e["name"], size(e["size"]), _modified(e))
        for e in steps["items"]
    ]
    if rows:
        title = "Files that wait or are held, and may have gone on since"
        _show_list(title, steps, ("job", "state", "id", "file", "size", "modified"), rows)


def _modified(file: Json) -> str:
    return when(file["modified_at"]) or f"arrived {when(file['arrived_at'])}"


def _show_mailboxes(review: Json) -> bool:
    """Return whether any mailbox has something to review."""
    titles = {
        "offers": "Offered files that may have been collected",
        "uploads": "Uploads that may have been passed on",
    }
    lists = {title: review[name] for name, title in titles.items() if review[name]["count"]}
    for title, listed in lists.items():
        rows = [
            (e["mailbox"], e["job"], e["id"], e["path"], size(e["size"]), when(e["since"]))
            for e in listed["items"]
        ]
        _show_list(title, listed, ("mailbox", "job", "id", "path", "size", "since"), rows)
    return bool(lists)


def _show_list(title: str, listed: Json, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    more = (
        ", of which these are the first. --limit and --job show others" if listed["count"] > len(rows) else ""
    )
    say("")
    say(f"{title}: {listed['count']}{more}")
    print_table(headers, rows)
