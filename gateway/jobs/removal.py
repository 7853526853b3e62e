"""Taking steps out of a job, and giving up the files that wait for them or have failed them."""

from collections.abc import Sequence

from gateway.api.definitions import guards_failed_files
from gateway.api.problems import ProblemCode, needs_force
from shared.db.pool import Row, Tx
from shared.definitions import kinds
from shared.pickup import settling_files
from shared.runs import acknowledgements, ledger, queueing
from shared.runs.records import Step

_MOST_NAMED = 3
_VERBS = {
    "waiting": ("waits for", "wait for"),
    "failed": ("has failed", "have failed"),
    "held": ("is held after", "are held after"),
}

_IS_OPEN_LOAD = """step_id = ANY(%(ids)s) AND (status = 'waiting' OR status = 'failed' AND NOT is_replaced)
                   AND NOT EXISTS (SELECT FROM loads WHERE file_id = l.file_id AND id > l.id)"""
_IS_OPEN_FILE_STEP = "step_id = ANY(%(ids)s) AND (status = 'waiting' OR status = 'failed' OR status = 'held')"
_OPEN_FILES = f"""
    SELECT step_id, status, files,
           ARRAY(SELECT name FROM files WHERE id = ANY(oldest) ORDER BY id) AS names
    FROM (
        SELECT step_id, status, count(*) AS files,
               (array_agg(file_id ORDER BY file_id))[:{_MOST_NAMED}] AS oldest
        FROM (
            SELECT step_id, status, file_id FROM deliveries
            WHERE step_id = ANY(%(ids)s) AND status = 'waiting'
            UNION ALL SELECT step_id, status, file_id FROM loads l WHERE {_IS_OPEN_LOAD}
            UNION ALL SELECT step_id, status, file_id FROM file_steps WHERE {_IS_OPEN_FILE_STEP}) entry
        GROUP BY step_id, status) counted
    ORDER BY step_id, status DESC"""
_SKIPPED = "status = 'skipped', finished_at = now()"
_GIVE_UP_LOADS = f"UPDATE loads l SET {_SKIPPED} WHERE {_IS_OPEN_LOAD}"
_GIVE_UP_FILE_STEPS = f"UPDATE file_steps SET {_SKIPPED}, hold = NULL WHERE {_IS_OPEN_FILE_STEP}"
# A file that is placed has reached the partner, and only its marker is given up.
_GIVE_UP_DELIVERIES = """
    UPDATE deliveries SET status = CASE WHEN phase = 'placed' THEN 'delivered' ELSE 'skipped' END,
           withdraw = true, unconfirmed = NULL, finished_at = now()
    WHERE step_id = ANY(%s) AND status = 'waiting'"""
_UNFINISHED_COPIES = """
    SELECT key FROM loose_keys WHERE step_id = ANY(%(ids)s) UNION ALL
    SELECT key FROM loose_keys JOIN deliveries d ON key = packed_key WHERE d.step_id = ANY(%(ids)s)"""
# These runs have no step, so they start although the job is deleted. See delivery/leftovers.py.
_REMOVE_LEFTOVERS = """
    INSERT INTO runs (kind, trigger, job_id, connection_id, params)
    SELECT DISTINCT 'delivery', 'manual', s.job_id, d.connection_id, jsonb_build_object('step_id', s.id)
    FROM deliveries d JOIN steps s ON s.id = d.step_id
    WHERE s.id = ANY(%s) AND d.phase IS NOT NULL AND d.connection_id IS NOT NULL"""
# An attempt that is at work there has its login already, and finishes or removes what it has begun.
_JOB_WITH_LEFTOVERS = """
    SELECT j.name FROM deliveries d JOIN steps s ON s.id = d.step_id JOIN jobs j ON j.id = s.job_id
    WHERE d.connection_id = %s AND d.phase IS NOT NULL AND NOT EXISTS (
        SELECT FROM runs r WHERE r.id = d.run_id AND r.connection_id = d.connection_id
          AND status = 'running' AND lease_expires_at > now() AND NOT cancel_requested)
    LIMIT 1"""


def remove_steps(tx: Tx, steps: Sequence[Step], force: bool) -> None:
    if not steps:
        return
    ids = [step.id for step in steps]
    if not force:
        _require_no_open_files(tx, steps)
    tx.execute(_GIVE_UP_LOADS, {"ids": ids})
    tx.execute(_GIVE_UP_FILE_STEPS, {"ids": ids})
    tx.execute(_GIVE_UP_DELIVERIES, [ids])
    acknowledgements.stop_waiting(tx, ids)
    cancel_runs(tx, ids)
    tx.execute(_REMOVE_LEFTOVERS, [ids])
    ledger.give_up_keys(tx, [row["key"] for row in tx.execute(_UNFINISHED_COPIES, {"ids": ids})])
    settling_files.forget_all(tx, ids)
    tx.execute("UPDATE sightings SET missing_since = now() WHERE step_id = ANY(%s)", [ids])
    tx.execute(
        "UPDATE steps SET removed_at = now(), next_run_at = NULL, connection_id = NULL WHERE id = ANY(%s)",
        [ids],
    )


def _require_no_open_files(tx: Tx, steps: Sequence[Step]) -> None:
    by_id = {step.id: step for step in steps}
    groups = tx.execute(_OPEN_FILES, {"ids": list(by_id)}).fetchall()
    if any(group["status"] != "failed" or guards_failed_files() for group in groups):
        reason = " ".join(_files_in_words(group, by_id[group["step_id"]]) for group in groups)
        advice = "Let them finish or skip them, or give them up with ?force=true."
        raise needs_force(ProblemCode.FILES_WAITING, reason, advice)


def _files_in_words(group: Row, step: Step) -> str:
    count, names = group["files"], group["names"]
    one, many = _VERBS[group["status"]]
    files = f"1 file {one}" if count == 1 else f"{count:,} files {many}"
    rest = f" and {count - len(names):,} more" if count > len(names) else ""
    return f"{files} {_in_words(step)}: {', '.join(names)}{rest}."


def _in_words(step: Step) -> str:
    named = {kinds.DELIVERY: f"the target {step.name}", kinds.IMPORT: "the import", kinds.UNPACK: "unpacking"}
    named |= {kinds.PICKUP: "the pickup", kinds.FILE_CHECKS: "the checks"}
    return named.get(step.kind, f"the step {step.kind.name}")


def require_no_leftovers(tx: Tx, connection_id: int) -> None:
    """Without the connection, nothing could finish or remove the temporary files that lie there."""
    if job := tx.execute(_JOB_WITH_LEFTOVERS, [connection_id]).fetchone():
        reason = f"Temporary files of the job {job['name']} lie at this partner."
        advice = "Let its delivery finish or remove them, or leave them there with ?force=true."
        raise needs_force(ProblemCode.TEMPORARY_FILES, reason, advice)


def cancel_runs(tx: Tx, step_ids: list[int]) -> None:
    open_runs = f"SELECT id FROM runs WHERE step_id = ANY(%s) AND {queueing.IS_OPEN}"
    queueing.cancel(tx, [run["id"] for run in tx.execute(open_runs, [step_ids])])
