"""The SQL of an import, on Packhorse's own database."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from import_worker.loading import NO_ROWS
from import_worker.readers import Reject
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json, parse
from shared.definitions.steps import Import, Source
from shared.errors import MOST_LISTED, Failure
from shared.runs.attempt import Attempt
from shared.runs.requests import ImportPreview

_WAITING = """
    SELECT l.id, l.receipt, l.file_id, f.name, f.size, f.sha256, f.arrived_at, f.store_key,
           arrived.id AS arrived_id, arrived.path AS arrived_path, arrived.run_id AS pickup_id,
           coalesce(r.status IN ('failed', 'cancelled'), false) AS pickup_failed,
           NOT l.is_retry AND EXISTS (SELECT FROM loads WHERE file_id = f.id AND id < l.id) AS is_reimport
    FROM loads l JOIN files f ON f.id = l.file_id
         JOIN files arrived ON arrived.id = coalesce(f.parent_id, f.id)
         LEFT JOIN runs r ON r.id = arrived.run_id
    WHERE l.step_id = %s AND l.status = 'waiting'"""
_IS_ALL_THERE = """
    AND (r.id IS NULL OR r.finished_at IS NOT NULL)
    AND arrived.run_id NOT IN (
        SELECT coalesce(parent.run_id, pending.run_id)
        FROM file_steps w JOIN files pending ON pending.id = w.file_id
             LEFT JOIN files parent ON parent.id = pending.parent_id
        WHERE w.status = 'waiting' OR w.status = 'held')"""
_LOADED_BY = """run_id = %(run)s, import_id = %(import)s, table_name = %(table)s,
                import_name = (SELECT name FROM imports WHERE id = %(import)s)"""
_FILE_TO_PREVIEW = """
    SELECT i.name AS import_name, i.spec AS definition, f.name, f.store_key, j.spec->>'timezone' AS timezone
    FROM imports i, files f JOIN jobs j ON j.id = f.job_id
    WHERE i.id = %s AND f.id = %s AND f.expired_at IS NULL"""
# A sample has no job, so its times are read in the zone of the import's first job.
_SAMPLE_TO_PREVIEW = """
    SELECT i.name AS import_name, i.spec AS definition, %s::text AS name, k.key AS store_key, coalesce(
        (SELECT spec->>'timezone' FROM jobs WHERE import_id = i.id ORDER BY id LIMIT 1), 'UTC') AS timezone
    FROM imports i, loose_keys k WHERE i.id = %s AND k.key = %s AND k.remove_after > now()"""


@dataclass(frozen=True)
class WaitingLoad:
    id: int
    receipt: UUID
    file_id: int
    name: str
    size: int
    sha256: str
    arrived_at: datetime
    store_key: str
    arrived_id: int
    """The file that the pickup took: this one, or the one that it was unpacked from."""
    arrived_path: bytes
    pickup_id: int
    pickup_failed: bool
    is_reimport: bool


def next_load(tx: Tx, step_id: int) -> list[WaitingLoad]:
    return _waiting(tx, "ORDER BY l.id LIMIT 1", step_id)


def newest_load(tx: Tx, step_id: int) -> WaitingLoad | None:
    return next(iter(_waiting(tx, "ORDER BY l.id DESC LIMIT 1", step_id)), None)


def next_batch(tx: Tx, step_id: int) -> list[WaitingLoad]:
    """The files of the oldest pickup that has ended. Of a path that it took twice, only the later version."""
    oldest = _waiting(tx, f"{_IS_ALL_THERE} ORDER BY l.id LIMIT 1", step_id)
    if not oldest:
        return []
    batch = _waiting(tx, "AND arrived.run_id = %s ORDER BY arrived.id, f.id", step_id, oldest[0].pickup_id)
    latest = {load.arrived_path: load.arrived_id for load in batch}
    outdated = [load.id for load in batch if latest[load.arrived_path] != load.arrived_id]
    tx.execute("UPDATE loads SET status = 'skipped', finished_at = now() WHERE id = ANY(%s)", [outdated])
    return [load for load in batch if latest[load.arrived_path] == load.arrived_id]


def _waiting(tx: Tx, rest_of_query: str, *values: int) -> list[WaitingLoad]:
    return [WaitingLoad(**row) for row in tx.execute(f"{_WAITING} {rest_of_query}", values)]


@dataclass(frozen=True)
class Version:
    id: int
    size: int
    sha256: str
    store_key: str | None
    """None once its copy has expired."""


def loaded_versions(tx: Tx, step_id: int, file_id: int) -> list[Version]:
    """The files from the same path as this one that this step has loaded, newest first."""
    select = """
        SELECT f.id, f.size, f.sha256, CASE WHEN f.expired_at IS NULL THEN f.store_key END AS store_key
        FROM files this LEFT JOIN files packed ON packed.id = this.parent_id,
        LATERAL (SELECT * FROM files WHERE hashtextextended(name, 0) = hashtextextended(this.name, 0)
                   AND job_id = this.job_id AND path = this.path ORDER BY -id LIMIT 10000) f
        LEFT JOIN files parent ON parent.id = f.parent_id
        WHERE this.id = %s AND parent.path IS NOT DISTINCT FROM packed.path
          AND EXISTS (SELECT FROM loads WHERE file_id = f.id AND step_id = %s AND status = 'loaded')
        ORDER BY f.id DESC"""
    return [Version(**row) for row in tx.execute(select, [file_id, step_id])]


def keeps_its_files(tx: Tx, job_id: int) -> bool:
    """Whether the job's source leaves a file in place, and takes it again when it changes."""
    select = """SELECT spec FROM steps WHERE job_id = %s AND kind = 'pickup' AND removed_at IS NULL
                AND spec->>'path' IS NOT NULL AND spec->>'type' <> 'mailbox'"""
    return any(parse(Source, row["spec"]).takes_only_changes for row in tx.execute(select, [job_id]))


def held_back_file(tx: Tx, pickup_id: int) -> Row | None:
    """The name of a file of this pickup that failed a per-file step or was skipped, and that step's kind."""
    select = """
        SELECT f.name, w.kind FROM files arrived
        CROSS JOIN LATERAL (SELECT arrived.id, arrived.name
                            UNION ALL SELECT id, name FROM files WHERE parent_id = arrived.id) f
        CROSS JOIN LATERAL (
            SELECT kind FROM file_steps WHERE file_id = f.id AND status NOT IN ('passed', 'unpacked')
            UNION ALL SELECT 'import' FROM loads l WHERE file_id = f.id AND skipped_by IS NOT NULL
              AND NOT EXISTS (SELECT FROM loads WHERE file_id = f.id AND id > l.id)) w
        WHERE arrived.run_id = %s LIMIT 1"""
    return tx.execute(select, [pickup_id]).fetchone()


def finish_load(tx: Tx, load_id: int, attempt: Attempt, result: Json | None, failure: Failure | None) -> None:
    status = "failed" if failure else "skipped" if result and "superseded_by" in result else "loaded"
    if failure and result:
        result = result | {"rows_loaded": 0}
    update = f"""UPDATE loads SET status = %(status)s, result = %(result)s, error = %(error)s, {_LOADED_BY},
                                  may_be_loaded = false, finished_at = now() WHERE id = %(id)s"""
    outcome = {"status": status, "result": result, "error": failure and failure.as_json()}
    tx.execute(update, outcome | _load_of(attempt, load_id))


def begin_writing(tx: Tx, load_id: int, attempt: Attempt) -> None:
    """Note that the table may get the file's rows from now on, and drop the rejects of an earlier pass."""
    statement = f"""WITH begun AS (UPDATE loads SET may_be_loaded = true, {_LOADED_BY} WHERE id = %(id)s)
                    DELETE FROM rejects WHERE load_id = %(id)s"""
    tx.execute(statement, _load_of(attempt, load_id))


def _load_of(attempt: Attempt, load_id: int) -> Json:
    job, table = attempt.claim.job, attempt.step.definition_as(Import).table
    return {"id": load_id, "run": attempt.run_id, "import": job and job.import_id, "table": table}


def add_rejects(tx: Tx, load_id: int, rejects: Sequence[Reject]) -> None:
    with tx.cursor().copy("COPY rejects (load_id, line, reason, text) FROM STDIN") as copy:
        for reject in rejects:
            copy.write_row([load_id, *reject.as_json().values()])


def totals(tx: Tx, run_id: int) -> Json:
    """Over all of the run's files and attempts."""
    counts, ignored, skipped = Counter[str](), set[str](), list[Json]()
    select = """SELECT f.name, l.result FROM loads l JOIN files f ON f.id = l.file_id
                WHERE l.run_id = %s AND l.result IS NOT NULL ORDER BY l.id"""
    for row in tx.execute(select, [run_id]):
        result = row["result"]
        counts.update({key: value for key, value in result.items() if isinstance(value, int)})
        ignored.update(result["ignored_columns"])
        listed = result.get("skipped_lines", [])[: MOST_LISTED - len(skipped)]
        skipped += [{"file": row["name"], **line} for line in listed]
    return (
        NO_ROWS
        | counts
        | {"ignored_columns": sorted(ignored)}
        | ({"skipped_lines": skipped} if skipped else {})
    )


def failed_loads(tx: Tx, run_id: int) -> list[Row]:
    select = """SELECT f.name, l.error->>'code' AS code, l.error->>'message' AS message
                FROM loads l JOIN files f ON f.id = l.file_id
                WHERE l.run_id = %s AND l.status = 'failed' ORDER BY l.id"""
    return tx.execute(select, [run_id]).fetchall()


@dataclass(frozen=True)
class PreviewSubject:
    import_name: str
    definition: Import
    name: str
    store_key: str
    timezone: str


def preview_subject(tx: Tx, request: ImportPreview) -> PreviewSubject | None:
    if sample := request.sample:
        row = tx.execute(_SAMPLE_TO_PREVIEW, [sample.name, request.import_id, sample.store_key]).fetchone()
    else:
        row = tx.execute(_FILE_TO_PREVIEW, [request.import_id, request.file_id]).fetchone()
    return parse(PreviewSubject, row) if row else None
