"""Finds the files at a source that may be deliveries of the same job, which would make a loop."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from shared.db.pool import Row, Tx
from shared.endpoints.paths import from_bytes, to_bytes
from shared.errors import Code, FileFailure
from shared.pickup.sink import Found

# The job's deliveries from about the times when these files were written, under one of their names.
_DELIVERIES_BY_NAME = """
    SELECT s.name AS target, d.connection_id, sent.path, sent.size,
           date_part('epoch', d.finished_at) AS ended, date_part('epoch', (
               SELECT max(started_at) FROM attempts WHERE run_id = d.run_id AND started_at <= d.finished_at
           )) AS began
    FROM steps s JOIN deliveries d ON d.step_id = s.id JOIN files f ON f.id = d.file_id, LATERAL (
        VALUES (d.path, coalesce(d.packed_size, f.size)),
               (d.path || convert_to(d.signature_suffix, 'UTF8'), d.signature_size)) sent (path, size)
    WHERE s.job_id = %(job)s AND s.removed_at IS NULL AND d.status = 'delivered'
      AND d.connection_id = s.connection_id
      AND d.finished_at BETWEEN to_timestamp(%(oldest)s) - interval '15 minutes'
                            AND to_timestamp(%(newest)s) + interval '15 minutes'
      AND substring(encode(sent.path, 'escape') FROM '[^/]*$') IN (
          SELECT encode(name, 'escape') FROM unnest(%(names)s::bytea[]) name)"""
_LATEST_TIME = 2**33
_CLOCKS_DIFFER_BY = 0.1


@dataclass(frozen=True)
class Suspect:
    """A file that has the name and the size of a delivery."""

    found: Found
    target: str
    connection_id: int
    delivered_as: str
    was_written_during_delivery: bool

    def refusal(self) -> FileFailure:
        return FileFailure(
            Code.BAD_PATH,
            f"{self.found.path} is this job's own delivery to {self.target}, and is not taken. "
            "That target lies inside the source: change the path of either.",
        )


def suspects(tx: Tx, job_id: int, files: Sequence[Found]) -> set[Suspect]:
    alike: dict[tuple[str, int | None], list[Found]] = defaultdict(list)
    times = []
    for found in files:
        if found.entry.mtime and 0 < found.entry.mtime < _LATEST_TIME:
            alike[posixpath.basename(found.path), found.entry.size].append(found)
            times.append(found.entry.mtime)
    if not times:
        return set()
    names = [to_bytes(name) for name, _ in alike]
    values = {"job": job_id, "names": names, "oldest": min(times), "newest": max(times)}
    return {
        Suspect(found, row["target"], row["connection_id"], from_bytes(row["path"]), _is_during(found, row))
        for row in tx.execute(_DELIVERIES_BY_NAME, values)
        for found in alike.get((posixpath.basename(from_bytes(row["path"])), row["size"]), ())
    }


def _is_during(found: Found, delivery: Row) -> bool:
    began, ended = delivery["began"] or delivery["ended"], delivery["ended"]
    return bool(began - _CLOCKS_DIFFER_BY <= (found.entry.mtime or 0) <= ended + _CLOCKS_DIFFER_BY)
