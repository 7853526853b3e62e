"""The SQL of a job's checks."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta

from psycopg.types.json import Jsonb

from shared.db.accounts import may_use_connection
from shared.db.pool import Row, Tx
from shared.definitions.checks import Hold, Outcome
from shared.definitions.parsing import Json
from shared.endpoints.paths import from_bytes
from shared.errors import Failure
from shared.runs.ledger import FileStatus, WaitingFile, same_content

_NEXT = """
    SELECT f.id, f.arrived_at, f.path, f.size, f.sha256, f.store_key, w.error IS NOT NULL AS was_tried,
           jsonb_path_query_array(w.outcomes, '$[*] ? (@.status == "passed" || @.status == "released").check')
               AS cleared
    FROM file_steps w JOIN files f ON f.id = w.file_id
    WHERE w.step_id = %s AND w.status = 'waiting' AND w.file_id > %s ORDER BY w.file_id LIMIT %s"""
# A file that was given up went nowhere, and one that is to be unpacked does not go on itself.
_TWINS = f"""
    SELECT this.id AS file_id, twin.* FROM files this, LATERAL (
        SELECT f.id, f.name, f.arrived_at FROM files f
        WHERE {same_content("f", "this")} AND f.id < this.id AND f.arrived_at > this.arrived_at - %s
          AND NOT EXISTS (
              SELECT FROM file_steps
              WHERE file_id = f.id AND (status IN ('discarded', 'skipped') OR kind = 'unpack'))
        ORDER BY f.id DESC LIMIT 1) twin
    WHERE this.id = ANY(%s) AND this.size > 0"""
_RECORD = """
    UPDATE file_steps w SET status = new.status, hold = new.hold, hold_is_told = false, error = new.error,
           outcomes = w.outcomes || new.outcomes, run_id = %s, error_at = now(),
           finished_at = CASE WHEN new.status IN ('passed', 'failed') THEN now() END
    FROM jsonb_to_recordset(%s) AS new (id bigint, status text, hold jsonb, error jsonb, outcomes jsonb)
    WHERE w.file_id = new.id AND w.step_id = %s AND w.status = 'waiting' RETURNING w.file_id"""
_CONNECTION = f"""
    SELECT c.*, {may_use_connection("c.id", "u.id", "u.role")} AS is_allowed FROM connections c, users u
    WHERE c.id = %s AND u.id = %s"""


@dataclass
class Progress:
    """A file's way through the checks, in this attempt."""

    file: WaitingFile
    cleared: Collection[str]
    """The keys of the checks that it has passed before, or been released from."""
    status: FileStatus = FileStatus.WAITING
    outcomes: list[Outcome] = field(default_factory=list)
    hold: Hold | None = None
    failure: Failure | None = None


@dataclass(frozen=True)
class Twin:
    """An earlier file with the same content."""

    id: int
    name: str
    arrived_at: datetime


def next_files(tx: Tx, step_id: int, after_id: int, limit: int) -> list[Progress]:
    rows = tx.execute(_NEXT, [step_id, after_id, limit]).fetchall()
    return [
        Progress(cleared=row.pop("cleared"), file=WaitingFile(path=from_bytes(row.pop("path")), **row))
        for row in rows
    ]


def twins_of(tx: Tx, file_ids: Sequence[int], within: timedelta) -> dict[int, Twin]:
    return {row.pop("file_id"): Twin(**row) for row in tx.execute(_TWINS, [within, list(file_ids)])}


def record(tx: Tx, run_id: int, step_id: int, batch: Sequence[Progress]) -> list[Progress]:
    """Return those that nobody has skipped meanwhile."""
    rows = tx.execute(_RECORD, [run_id, Jsonb([_as_record(each) for each in batch]), step_id])
    recorded = {row["file_id"] for row in rows}
    return [each for each in batch if each.file.id in recorded]


def note_holds(tx: Tx, run_id: int) -> None:
    """So that the attempt's end tells the owner."""
    tx.execute("UPDATE runs SET has_arrivals = true WHERE id = %s", [run_id])


def count_held(tx: Tx, run_id: int) -> int:
    return tx.execute("SELECT FROM file_steps WHERE run_id = %s AND status = 'held'", [run_id]).rowcount


def has_spec(tx: Tx, step_id: int, spec: Json) -> bool:
    select = "SELECT FROM steps WHERE id = %s AND spec = %s AND removed_at IS NULL"
    return bool(tx.execute(select, [step_id, spec]).rowcount)


def connection_row(tx: Tx, connection_id: int, owner_id: int | None) -> Row | None:
    return tx.execute(_CONNECTION, [connection_id, owner_id]).fetchone()


def _as_record(progress: Progress) -> Json:
    return {
        "id": progress.file.id,
        "status": progress.status,
        "hold": progress.hold and asdict(progress.hold),
        "error": progress.failure and progress.failure.as_json(),
        "outcomes": [vars(outcome) for outcome in progress.outcomes],
    }
