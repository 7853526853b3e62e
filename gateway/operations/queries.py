"""The figures. Each costs as much as the open work or the definitions, never as the history."""

from dataclasses import asdict

from gateway.api.context import services, transaction
from gateway.mailboxes.liveness import IS_CONNECTED
from shared.bus import QUEUES, BusDown
from shared.db import guesses
from shared.db.pool import Row, Tx, one
from shared.definitions.kinds import names_in
from shared.definitions.sizes import parse_size
from shared.process.presence import GONE_AFTER
from shared.runs import pauses
from shared.runs.ledger import WAITING_FILES

# An agent asks the gateway for its runs, so they are in no queue.
_FOR_WORKERS = "NOT EXISTS (SELECT FROM steps s WHERE s.id = r.step_id AND s.by_agent)"
_OPEN_RUNS = f"""
    SELECT kind, count(*) FILTER (WHERE status = 'running') AS running,
           count(*) FILTER (WHERE next_attempt_at > now()) AS delayed,
           count(*) FILTER (WHERE next_attempt_at <= now()) AS due,
           greatest(0, date_part('epoch', now() - min(next_attempt_at))) AS oldest_seconds
    FROM runs r WHERE (wakeup IS NOT NULL OR status = 'running') AND {_FOR_WORKERS} GROUP BY kind"""
_WORKERS = """
    SELECT DISTINCT ON (service, host, pid) w.*, coalesce(live.count, 0) AS running
    FROM workers w LEFT JOIN (
        SELECT (SELECT worker FROM attempts WHERE lease_token = r.lease_token), count(*)
        FROM runs r WHERE status = 'running' AND lease_expires_at > now() GROUP BY 1
    ) live ON live.worker = w.host || ':' || w.pid
    WHERE w.heartbeat_at > now() - %s ORDER BY service, host, pid, w.heartbeat_at DESC"""
_DEPTHS = """
    SELECT at, jsonb_object_agg(queue, depth) AS depths FROM queue_depths
    WHERE at >= now() - interval '24 hours' GROUP BY at ORDER BY at"""

TOTALS = """
    SELECT replace(kind, 'trial', 'check') AS kind, status,
           sum(runs) AS runs, sum(files) AS files, sum(bytes) AS bytes
    FROM run_totals GROUP BY 1, 2"""
# A step with an open run stays due, and that is not lateness.
LATENESS = f"""
    SELECT greatest(0, date_part('epoch', now() - least(
        (SELECT min(next_run_at) FROM steps s WHERE next_run_at <= now()
           AND NOT EXISTS (SELECT FROM runs WHERE step_id = s.id AND status = 'queued')
           AND NOT EXISTS (SELECT FROM runs WHERE step_id = s.id AND status IN ('running', 'retrying'))),
        (SELECT min(next_attempt_at) FROM runs r
         WHERE status = 'queued' AND trigger = 'schedule' AND {_FOR_WORKERS})))) AS seconds"""
STEPS = f"""
    SELECT s.id, j.id AS job_id, j.name AS job_name, u.name AS owner, s.kind, coalesce(s.name, '') AS target,
           coalesce(ended.succeeded, 0) AS succeeded, coalesce(ended.failed, 0) AS failed, backlog.files,
           coalesce((SELECT date_part('epoch', now() - arrived_at) FROM files WHERE id = backlog.oldest), 0)
               AS oldest_seconds
    FROM steps s JOIN jobs j ON j.id = s.job_id JOIN users u ON u.id = j.owner_id
    LEFT JOIN (
        SELECT step_id, date_part('epoch', max(last_at) FILTER (WHERE status = 'succeeded')) AS succeeded,
               date_part('epoch', max(last_at) FILTER (WHERE status = 'failed')) AS failed
        FROM run_totals GROUP BY step_id) ended ON ended.step_id = s.id
    LEFT JOIN (
        SELECT step_id, count(*) AS files, min(file_id) AS oldest FROM ({WAITING_FILES}) waiting
        GROUP BY step_id) backlog ON backlog.step_id = s.id
    WHERE s.removed_at IS NULL AND j.active ORDER BY s.id"""
DEADLINES = """
    SELECT j.id AS job_id, j.name AS job_name, u.name AS owner,
           coalesce(date_part('epoch', now() - d.missed_at), 0) AS seconds
    FROM deadlines d JOIN jobs j ON j.id = d.job_id JOIN users u ON u.id = j.owner_id ORDER BY j.id"""
STEP_PAUSES = f"""
    SELECT id, date_part('epoch', now() - since) AS seconds, (until IS NOT NULL)::text AS has_end
    FROM ({pauses.OF_STEPS}) pause"""
CONNECTION_PAUSES = f"""
    SELECT name AS connection, date_part('epoch', now() - paused_at) AS seconds,
           (paused_until IS NOT NULL)::text AS has_end
    FROM connections c WHERE {pauses.is_on("c")} ORDER BY id"""
COUNTERS = """
    SELECT c.name AS counter, u.name AS owner, c.value, date_part('epoch', c.updated_at) AS updated
    FROM counters c JOIN users u ON u.id = c.owner_id WHERE c.value IS NOT NULL ORDER BY c.id"""
_MAILBOXES = f"""
    SELECT c.name AS mailbox, c.spec->>'quota' AS quota, held.*, coalesce(live.count, 0) AS sessions,
           coalesce(failed.count, 0) AS failed_logins, coalesce(overdue.count, 0) AS overdue
    FROM connections c CROSS JOIN LATERAL (
        SELECT coalesce(sum(greatest(size, received)), 0) AS used, count(waiting_since) AS waiting,
               coalesce(date_part('epoch', now() - min(waiting_since)), 0) AS oldest_seconds
        FROM (SELECT size, received,
                     CASE WHEN state = 'uploaded' AND NOT is_held THEN changed_at END AS waiting_since
              FROM mailbox_entries WHERE connection_id = c.id AND state IN ('partial', 'uploaded')) e) held
    LEFT JOIN (
        SELECT connection_id, count(*) FROM mailbox_logins l WHERE {IS_CONNECTED}
        GROUP BY 1) live ON live.connection_id = c.id
    LEFT JOIN (
        SELECT connection_id, count(*) FROM mailbox_logins
        WHERE refusal IS NOT NULL AND started_at > now() - %s
        GROUP BY 1) failed ON failed.connection_id = c.id
    LEFT JOIN (
        SELECT connection_id, count(*) FROM deliveries WHERE collection = 'offered' AND collect_by <= now()
        GROUP BY 1) overdue ON overdue.connection_id = c.id
    WHERE c.type = 'mailbox' ORDER BY c.id"""
_FAILED_SFTP_LOGINS = """
    SELECT coalesce(sum(count), 0) AS count FROM guesses WHERE kind = 'sftp address' AND expires_at > now()"""


def mailboxes(tx: Tx) -> list[Row]:
    rows = tx.execute(_MAILBOXES, [guesses.WINDOW])
    return [row | {"quota": parse_size(row["quota"])} for row in rows]


def failed_sftp_logins(tx: Tx) -> int:
    """Those that still count against their address, whatever name they gave."""
    return int(one(tx.execute(_FAILED_SFTP_LOGINS))["count"])


def workers(tx: Tx) -> list[Row]:
    return tx.execute(_WORKERS, [GONE_AFTER]).fetchall()


def queue_history(tx: Tx) -> list[Row]:
    return tx.execute(_DEPTHS).fetchall()


def queues() -> list[Row]:
    depths = _depths()
    with transaction() as tx:
        kinds = tx.execute(_OPEN_RUNS).fetchall()
    return [
        {"name": name, **depths[name], **_added([row for row in kinds if row["kind"] in names_in(name)])}
        for name in QUEUES
    ]


def _added(kinds: list[Row]) -> Row:
    counts = {figure: sum(row[figure] for row in kinds) for figure in ("running", "delayed", "due")}
    return counts | {"oldest_seconds": max((row["oldest_seconds"] for row in kinds), default=0)}


def _depths() -> dict[str, Row]:
    try:
        with services().connect_bus() as bus:
            return {name: asdict(bus.depth(name)) for name in QUEUES}
    except BusDown:
        return {name: dict.fromkeys(("ready", "dead", "consumers")) for name in QUEUES}
