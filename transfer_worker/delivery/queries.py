"""The SQL of a delivery."""

from collections.abc import Sequence
from datetime import timedelta

from psycopg.types.json import Jsonb

from shared.db.pool import Row, Tx, one
from shared.definitions.parsing import Json
from shared.endpoints.paths import from_bytes, to_bytes
from transfer_worker.delivery.model import Delivery

# Skipped rows that still have a phase are here for the temporary file that they left.
_BACKLOG = """
    SELECT d.id, d.file_id, f.path AS relative_path,
           f.size AS plain_size, f.store_key AS plain_key, f.arrived_at,
           d.packed_key, d.packed_size, d.packed_as, d.status, d.phase,
           d.connection_id, d.temp_path, d.written, d.resumed_at, d.former_path, d.path, d.before,
           d.withdraw, d.evidence, d.size_verified, d.rename_unknown, d.location, d.unconfirmed,
           d.may_be_repeated, d.resumed, d.if_exists, d.seq, d.seq_period, d.seq_is_final, d.named_at,
           coalesce(d.signature, '') AS signature, coalesce(d.signature_suffix, '') AS signature_suffix
    FROM deliveries d JOIN files f ON f.id = d.file_id
    WHERE d.step_id = %(step)s AND (d.status = 'waiting' OR d.phase IS NOT NULL)"""
_NEXT = f"{_BACKLOG} AND d.id > %(id)s ORDER BY d.id LIMIT %(limit)s"
_NEXT_BY_ARRIVAL = f"""
    {_BACKLOG} AND (d.file_id, d.id) > (%(file_id)s, %(id)s) ORDER BY d.file_id, d.id LIMIT %(limit)s"""
_NUMBERED = f"{_BACKLOG} AND d.seq IS NOT NULL AND d.status = 'waiting' ORDER BY d.seq_period, d.seq, d.id"
_LEND = """
    UPDATE deliveries SET seq = %s, seq_period = %s, named_at = %s WHERE id = %s AND status = 'waiting'"""

# A user may have skipped a file meanwhile. That stands, unless the file has reached the partner after all.
_SKIPPED_IN_TIME = "d.status = 'skipped' AND new.phase = 'staged' AND NOT d.rename_unknown"
# The connection may have been deleted. To wait for its lock would be a deadlock with that deletion.
_CONNECTION = """
    CASE WHEN d.connection_id = new.connection_id THEN d.connection_id
         ELSE (SELECT id FROM connections WHERE id = new.connection_id FOR KEY SHARE SKIP LOCKED) END"""
_SAVE = f"""
    UPDATE deliveries d
    SET status = CASE WHEN d.status = 'waiting' OR new.status = 'delivered' THEN new.status ELSE d.status END,
        phase = CASE WHEN {_SKIPPED_IN_TIME} THEN 'writing' ELSE new.phase END,
        rename_unknown = new.rename_unknown AND NOT ({_SKIPPED_IN_TIME}),
        connection_id = {_CONNECTION}, location = new.location, temp_path = decode(new.temp_path, 'hex'),
        written = new.written, resumed_at = new.resumed_at, former_path = decode(new.former_path, 'hex'),
        path = decode(new.path, 'hex'), before = new.before, evidence = new.evidence,
        size_verified = new.size_verified, error = new.error, unconfirmed = new.unconfirmed,
        may_be_repeated = new.may_be_repeated, resumed = new.resumed, error_at = now(),
        seq_is_final = d.seq_is_final OR (new.seq_is_final AND d.seq IS NOT NULL), named_at = new.named_at,
        signature = CASE WHEN new.owes_signature THEN d.signature END,
        run_id = CASE WHEN d.status = 'waiting' OR new.status = 'delivered' THEN %s ELSE d.run_id END,
        began_at = coalesce(
            d.began_at, CASE WHEN new.phase IS NOT NULL OR new.status = 'delivered' THEN now() END),
        finished_at = coalesce(d.finished_at, CASE WHEN new.status <> 'waiting' THEN now() END)
    FROM jsonb_to_recordset(%s) AS new (
        id bigint, status text, phase text, connection_id bigint, temp_path text, path text, before jsonb,
        written bigint, resumed_at bigint, former_path text, rename_unknown boolean, location text,
        evidence text, size_verified boolean, error jsonb, unconfirmed text,
        may_be_repeated boolean, resumed boolean, seq_is_final boolean, named_at timestamptz,
        owes_signature boolean)
    WHERE d.id = new.id RETURNING d.id, d.status, d.phase, d.withdraw, d.connection_id"""

# The mailbox's entry takes over the packed copy.
_OFFERED = """
    UPDATE deliveries SET collection = 'offered', collect_by = now() + %s, packed_key = NULL
    WHERE id = ANY(%s)"""

_TALLY = """
    SELECT count(*) FILTER (WHERE status = 'delivered') AS delivered,
           count(*) FILTER (WHERE status = 'skipped') AS skipped,
           count(*) FILTER (WHERE status = 'delivered' AND evidence = 'inferred') AS inferred
    FROM deliveries WHERE run_id = %s"""


def next_deliveries(
    tx: Tx, step_id: int, after: Delivery | None, limit: int, by_arrival: bool = False
) -> list[Delivery]:
    place = {"id": after.id, "file_id": after.file_id} if after else {"id": 0, "file_id": 0}
    select = _NEXT_BY_ARRIVAL if by_arrival else _NEXT
    return _from_rows(tx.execute(select, place | {"step": step_id, "limit": limit}).fetchall())


def numbered_deliveries(tx: Tx, step_id: int) -> list[Delivery]:
    return _from_rows(tx.execute(_NUMBERED, {"step": step_id}).fetchall())


def _from_rows(rows: list[Row]) -> list[Delivery]:
    for row in rows:
        row.update(
            {
                key: from_bytes(row[key] or b"")
                for key in ("relative_path", "temp_path", "former_path", "path")
            }
        )
    return [Delivery(**row) for row in rows]


def last_waiting_file(tx: Tx, step_id: int, up_to: int) -> int:
    select = """SELECT coalesce(max(file_id), 0) AS id FROM deliveries
                WHERE step_id = %s AND status = 'waiting' AND id <= %s"""
    return int(one(tx.execute(select, [step_id, up_to]))["id"])


def save(tx: Tx, run_id: int, deliveries: Sequence[Delivery]) -> None:
    """Write the deliveries, and bring back what users did meanwhile: a skip, or a deleted connection."""
    by_id = {delivery.id: delivery for delivery in deliveries}
    for row in tx.execute(_SAVE, [run_id, Jsonb([_as_record(delivery) for delivery in deliveries])]):
        delivery = by_id[row["id"]]
        delivery.status, delivery.phase = row["status"], row["phase"]
        delivery.withdraw, delivery.connection_id = row["withdraw"], row["connection_id"]
        delivery.rename_announced &= delivery.is_committed


def save_packing(tx: Tx, delivery: Delivery) -> None:
    """A part at the partner is of other bytes now, so it can't be resumed."""
    update = """
        UPDATE deliveries SET packed_key = %(packed_key)s, packed_size = %(packed_size)s,
               packed_as = %(packed_as)s, signature = nullif(%(signature)s, ''::bytea),
               signature_suffix = nullif(%(signature_suffix)s, ''),
               signature_size = nullif(length(%(signature)s), 0), written = 0, resumed_at = 0
        WHERE id = %(id)s"""
    tx.execute(update, vars(delivery))


def lend_number(tx: Tx, delivery: Delivery) -> None:
    """Or take it back, if its `seq` is None. A file that a user has skipped meanwhile gets none."""
    if not tx.execute(_LEND, [delivery.seq, delivery.seq_period, delivery.named_at, delivery.id]).rowcount:
        delivery.status = "skipped"


def still_waiting(tx: Tx, deliveries: Sequence[Delivery]) -> set[int]:
    select = "SELECT id FROM deliveries WHERE id = ANY(%s) AND status = 'waiting' AND NOT withdraw"
    return {row["id"] for row in tx.execute(select, [[delivery.id for delivery in deliveries]])}


def mark_offered(tx: Tx, deliveries: Sequence[Delivery], collect_within: timedelta | None) -> None:
    tx.execute(_OFFERED, [collect_within, [delivery.id for delivery in deliveries]])


def tally(tx: Tx, run_id: int) -> Json:
    return one(tx.execute(_TALLY, [run_id]))


def connection_row(tx: Tx, connection_id: int) -> Row | None:
    return tx.execute("SELECT * FROM connections WHERE id = %s", [connection_id]).fetchone()


def is_running(tx: Tx, step_id: int) -> bool:
    return bool(tx.execute("SELECT FROM runs WHERE step_id = %s AND status = 'running'", [step_id]).rowcount)


def step_spec(tx: Tx, step_id: int) -> Json:
    return dict(one(tx.execute("SELECT spec FROM steps WHERE id = %s", [step_id]))["spec"])


def _as_record(delivery: Delivery) -> Json:
    return {
        "id": delivery.id,
        "status": delivery.status,
        "phase": delivery.phase,
        "connection_id": delivery.connection_id,
        "temp_path": to_bytes(delivery.temp_path).hex() or None,
        "written": delivery.written,
        "resumed_at": delivery.resumed_at,
        "former_path": to_bytes(delivery.former_path).hex() or None,
        "path": to_bytes(delivery.path).hex() or None,
        "before": delivery.before,
        "evidence": delivery.evidence,
        "size_verified": delivery.size_verified,
        "rename_unknown": delivery.rename_unknown or delivery.rename_announced,
        "location": delivery.location,
        "unconfirmed": delivery.unconfirmed,
        "may_be_repeated": delivery.may_be_repeated,
        "resumed": delivery.resumed,
        "seq_is_final": delivery.seq_is_final,
        "named_at": delivery.named_at and delivery.named_at.isoformat(),
        "owes_signature": bool(delivery.signature) and delivery.status == "waiting",
        "error": delivery.failure and delivery.failure.as_json(),
    }
