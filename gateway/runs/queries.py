from gateway.api.access import caller
from gateway.api.history import newest
from gateway.api.ownership import owned
from gateway.api.paging import filters_of, find, find_page, matching
from gateway.api.periods import Period
from gateway.api.problems import Problem, not_found
from gateway.audit import trail
from gateway.runs import actions, progress, waits
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json
from shared.runs import queueing
from shared.runs.records import Trigger

# Nothing has gone wrong with a pickup that waits for files to settle, so users see it as running.
_VISIBLE = f"""
    SELECT r.id, r.job_id, replace(r.kind, 'trial', 'check') AS kind, r.trigger, r.parent_id,
           CASE WHEN r.status = 'retrying' AND r.error IS NULL THEN 'running' ELSE r.status END AS status,
           r.due_at, r.started_at, r.finished_at, r.next_attempt_at, r.files, r.result, r.error,
           r.bytes + r.bytes_in_flight AS bytes_so_far, j.name AS job, s.name AS target,
           r.kind = 'trial' AS shows_content
    FROM runs r LEFT JOIN jobs j ON j.id = r.job_id LEFT JOIN steps s ON s.id = r.step_id
    WHERE r.kind <> 'notice' AND {owned("coalesce(j.owner_id, r.user_id)")}"""
_STRANDS = f"""
    SELECT r.id, r.job_id, replace(r.kind, 'trial', 'check') AS kind, r.status, s.name AS target
    FROM run_totals r LEFT JOIN jobs j ON j.id = r.job_id LEFT JOIN steps s ON s.id = r.step_id
    WHERE r.kind <> 'notice' AND {owned("coalesce(j.owner_id, r.user_id)")}"""
_OPEN = "SELECT id FROM runs WHERE wakeup IS NOT NULL OR status = 'running'"
_ATTEMPTS = """
    SELECT a.* FROM unnest(%s::bigint[]) run (id),
        LATERAL (SELECT * FROM attempts WHERE run_id = run.id ORDER BY started_at DESC LIMIT 100) a
    ORDER BY a.started_at"""


def get_run(tx: Tx, id: int) -> Row:
    rows = find(tx, _VISIBLE, {"id": id})
    if not rows:
        raise not_found("run")
    _add_details(tx, rows)
    return rows[0]


def list_runs(tx: Tx, query: Json) -> Json:
    page = find_runs(tx, query)
    _add_details(tx, page["items"])
    return page


def find_runs(tx: Tx, query: Json) -> Json:
    """A page of runs, without their details. One that is open has no end yet, and counts as now."""
    period = Period.of(query)
    visible = _VISIBLE + period.and_holds("coalesce(r.finished_at, now())")
    among = _candidates(filters_of(query), period)
    return find_page(tx, visible, query, among, **period.values(tx, "runs", "finished_at"))


def _candidates(filters: Json, period: Period) -> list[str]:
    if "parent_id" in filters:
        return ["SELECT id FROM runs WHERE parent_id = %(parent_id)s"]
    if caller().sees_all and not filters:
        ended = f"SELECT id FROM runs t WHERE kind <> 'notice'{period.and_holds_row('t', 'finished_at')}"
        return [_OPEN, f"{ended} ORDER BY id DESC LIMIT %(rows)s"] if period else []
    strands = f"SELECT id FROM ({_STRANDS}) strands WHERE {' AND '.join(matching(filters)) or 'true'}"
    return [_OPEN, newest("runs", strands, "t.total_id = s.id" + period.and_holds("t.finished_at"))]


def has_ended(tx: Tx, id: int) -> bool:
    return not tx.execute("SELECT FROM runs WHERE id = %s AND finished_at IS NULL", [id]).rowcount


def endpoint(tx: Tx, id: int) -> Row:
    select = f"""SELECT s.* FROM steps s JOIN jobs j ON j.id = s.job_id
                WHERE s.id = %(id)s AND s.removed_at IS NULL AND s.kind <> 'import'
                  AND {owned("j.owner_id")}"""
    step = tx.execute(select, caller().sees | {"id": id}).fetchone()
    if step is None:
        raise not_found("endpoint")
    return step


def trigger(tx: Tx, job: Row, step: Row, force: bool, key: str | None) -> Row:
    """Call it with the job's row locked."""
    earlier = tx.execute(
        "SELECT run_id FROM trigger_keys WHERE step_id = %s AND key = %s", [step["id"], key]
    ).fetchone()
    if earlier:
        return get_run(tx, earlier["run_id"])
    require_active(job)
    run_id = queueing.trigger(tx, step["id"], Trigger.MANUAL, forced=force)
    queueing.note_askers(tx, run_id, [caller().id])
    trail.record(tx, "trigger", "job", job, run_id=run_id, target=step["name"], force=force)
    if key:
        tx.execute("INSERT INTO trigger_keys VALUES (%s, %s, %s)", [step["id"], key, run_id])
    return get_run(tx, run_id)


def require_active(job: Row) -> None:
    if not job["active"]:
        raise Problem(409, actions.JOB_IS_PAUSED)


def _add_details(tx: Tx, rows: list[Row]) -> None:
    _add_attempts(tx, rows)
    open_ids = [row["id"] for row in rows if row["finished_at"] is None]
    reasons, figures = waits.of_runs(tx, open_ids), progress.of_runs(tx, open_ids)
    facts = actions.facts(tx, [row["id"] for row in rows if row["status"] != "succeeded"])
    for row in rows:
        row |= {"waiting": reasons.get(row["id"]), "progress": figures.get(row["id"])}
        row["actions"] = [] if caller().only_reads else actions.possible(row, facts.get(row["id"]))
        if caller().only_reads and row["shows_content"]:
            row["result"] = {}
        row["warning"] = actions.warning(facts[row["id"]]) if "retry" in row["actions"] else None


def _add_attempts(tx: Tx, rows: list[Row]) -> None:
    attempts = {row["id"]: row.setdefault("attempts", []) for row in rows}
    for attempt in tx.execute(_ATTEMPTS, [list(attempts)]):
        attempts[attempt["run_id"]].append(attempt)
