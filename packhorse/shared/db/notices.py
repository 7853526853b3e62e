"""Events. Each is committed with its cause, as one run of the hidden kind `notice` for each destination."""

from datetime import timedelta
from uuid import uuid4

from packhorse.shared.db import runs
from packhorse.shared.db.pool import Row, Tx
from packhorse.shared.model import Json

_FOLD_FOR = timedelta(hours=1)


def announce_outcome(tx: Tx, job: Row, step: Row, run: Row) -> None:
    event = f"{'import' if run['kind'] == 'import' else 'transfer'}.{run['status']}"
    if run["status"] == "failed":
        repeats = _fold(tx, step, run)
        announce(tx, job, run["id"], event, mail=repeats is not None, details={"repeats": repeats or 0})
        return
    if step["failing_code"]:
        tx.execute("UPDATE steps SET failing_code = NULL, failures_unmailed = 0 WHERE id = %s", [step["id"]])
    if run["files"] or run["result"].get("skipped"):
        deliveries_will_tell = run["kind"] == "pickup" and any(
            other["kind"] == "delivery" for other in runs.live_steps(tx, job["id"])
        )
        announce(
            tx, job, run["id"], event, mail=job["spec"]["notify"] == "always" and not deliveries_will_tell
        )


def announce(
    tx: Tx, job: Row, run_id: int, event: str, mail: bool = True, details: Json | None = None
) -> None:
    """Webhooks get every event. Mail goes only if `mail`, and never under `notify: never`."""
    webhooks = tx.execute("SELECT connection_id FROM job_webhooks WHERE job_id = %s", [job["id"]])
    destinations: list[tuple[int | None, str | None]] = [(row["connection_id"], None) for row in webhooks]
    if mail and job["spec"]["notify"] != "never":
        destinations += [(None, address) for address in _addresses(tx, job)]
    for connection_id, address in destinations:
        params = {"id": str(uuid4()), "event": event, "address": address, **(details or {})}
        tx.execute(
            """INSERT INTO runs (kind, trigger, job_id, parent_id, connection_id, params)
               VALUES ('notice', 'event', %s, %s, %s, %s)""",
            [job["id"], run_id, connection_id, params],
        )


def _addresses(tx: Tx, job: Row) -> list[str]:
    owner = tx.execute("SELECT email FROM users WHERE id = %s AND email IS NOT NULL", [job["owner_id"]])
    addresses = [row["email"] for row in owner] + job["spec"]["notify_also"]
    return list({address.lower(): address for address in addresses}.values())


def _fold(tx: Tx, step: Row, run: Row) -> int | None:
    """None if this failure goes unmailed; otherwise, how many like it have since the last mail."""
    repeated = step["failing_code"] == run["error"]["code"]
    if repeated and run["now"] < step["failure_mailed_at"] + _FOLD_FOR and _is_routine(tx, run):
        tx.execute("UPDATE steps SET failures_unmailed = failures_unmailed + 1 WHERE id = %s", [step["id"]])
        return None
    tx.execute(
        "UPDATE steps SET failing_code = %s, failure_mailed_at = now(), failures_unmailed = 0 WHERE id = %s",
        [run["error"]["code"], step["id"]],
    )
    return int(step["failures_unmailed"]) if repeated else 0


def _is_routine(tx: Tx, run: Row) -> bool:
    """Whether a schedule led to this failure, and will lead to it again."""
    # These are about one file, which no later run would mention.
    if run["error"]["code"] in ("bad_data", "file_vanished"):
        return False
    select = "SELECT FROM runs WHERE id IN (%s, %s) AND trigger = 'schedule'"
    return bool(tx.execute(select, [run["id"], run["parent_id"]]).rowcount)
