"""Finds out that a file was taken before its writer had finished, and tells the owner."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from shared.db.pool import Tx
from shared.endpoints.paths import to_bytes
from shared.errors import MOST_LISTED, FileFailure
from shared.runs import notices
from shared.runs.ledger import NewFile
from shared.runs.notice_types import RunNotice
from shared.runs.records import Job
from shared.store import Store

# What is written half a day later is the next edition, even if it begins with the last.
_SHORTER_VERSIONS = """
    SELECT earlier.id, earlier.store_key, new.key AS later_key
    FROM unnest(%(names)s::text[], %(paths)s::bytea[], %(sizes)s::bigint[], %(mtimes)s::float8[],
                %(keys)s::text[]) new (name, path, size, mtime, key),
    LATERAL (
        SELECT * FROM (
            SELECT * FROM files WHERE hashtextextended(name, 0) = hashtextextended(new.name, 0)
              AND job_id = %(job)s ORDER BY -id LIMIT 100) namesakes
        WHERE path = new.path AND parent_id IS NULL ORDER BY id DESC LIMIT 1) earlier
    WHERE earlier.size < new.size AND earlier.expired_at IS NULL
      AND coalesce(new.mtime - earlier.mtime, extract(epoch FROM now() - earlier.arrived_at)) < 12 * 3600"""
# A log that grows all day is told of once.
_MARK = """
    UPDATE files f SET grew_at = now() WHERE id = ANY(%s) AND job_id = %s AND grew_at IS NULL
    RETURNING id, name, NOT EXISTS (
        SELECT FROM (
            SELECT path, grew_at FROM files WHERE hashtextextended(name, 0) = hashtextextended(f.name, 0)
              AND job_id = f.job_id ORDER BY -id LIMIT 100) namesakes
        WHERE path = f.path AND grew_at > now() - interval '12 hours') AS is_first"""
_NAME_IN_RESULT = """
    UPDATE runs
    SET result = result || jsonb_build_object('grew', coalesce(result->'grew', '[]') || to_jsonb(%s::text[]))
    WHERE id = %s AND coalesce(jsonb_array_length(result->'grew'), 0) < %s"""


@dataclass(frozen=True)
class ShorterVersion:
    id: int
    store_key: str
    later_key: str

    def is_start_of_later(self, store: Store) -> bool:
        try:
            with store.open(self.store_key) as earlier, store.open(self.later_key) as later:
                pieces = iter(lambda: earlier.read(1 << 20), b"")
                return all(later.read(len(piece)) == piece for piece in pieces)
        except FileFailure:
            return False


def shorter_versions(tx: Tx, job_id: int, files: Sequence[NewFile]) -> list[ShorterVersion]:
    """The files that these new ones may be the continuations of."""
    values = {
        "job": job_id,
        "names": [file.name for file in files],
        "paths": [to_bytes(file.path) for file in files],
        "sizes": [file.size for file in files],
        "mtimes": [None if file.mtime is None else float(file.mtime) for file in files],
        "keys": [file.store_key for file in files],
    }
    return [ShorterVersion(**row) for row in tx.execute(_SHORTER_VERSIONS, values)]


def report(tx: Tx, job: Job, run_id: int, file_ids: Collection[int]) -> None:
    if not file_ids:
        return
    grown = tx.execute(_MARK, [list(file_ids), job.id]).fetchall()
    if grown:
        tx.execute(_NAME_IN_RESULT, [[file["name"] for file in grown[:MOST_LISTED]], run_id, MOST_LISTED])
    news = [file["id"] for file in grown if file["is_first"]]
    for start in range(0, len(news), MOST_LISTED):
        notice = RunNotice(event="file.grew", file_ids=news[start : start + MOST_LISTED])
        notices.announce_error(tx, job, run_id, notice)
