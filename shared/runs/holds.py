"""Files that are held: telling of them, and what they hold back."""

from dataclasses import dataclass

from shared.db.pool import Tx
from shared.definitions import kinds
from shared.definitions.matching import Match
from shared.definitions.steps import Target
from shared.endpoints.paths import from_bytes
from shared.errors import MOST_LISTED
from shared.runs import notices, queueing
from shared.runs.notice_types import HeldFile, HoldNotice
from shared.runs.records import Job

_PAGE = 200

_AT_CHECKS = f"""
    SELECT f.id, f.name, f.path FROM steps s, LATERAL (
        (SELECT * FROM file_steps WHERE step_id = s.id AND status = 'waiting' AND file_id > %(after)s
         ORDER BY file_id LIMIT {_PAGE})
        UNION ALL
        (SELECT * FROM file_steps WHERE step_id = s.id AND status = 'held' AND file_id > %(after)s
         ORDER BY file_id LIMIT {_PAGE})
        ORDER BY file_id LIMIT {_PAGE}) w JOIN files f ON f.id = w.file_id
    WHERE s.job_id = %(job)s AND s.kind = '{kinds.FILE_CHECKS.name}' AND s.removed_at IS NULL ORDER BY f.id"""
_UNTOLD = """
    WITH told AS (
        UPDATE file_steps w SET hold_is_told = true FROM files f
        WHERE w.run_id = %s AND w.status = 'held' AND NOT w.hold_is_told AND f.id = w.file_id
        RETURNING f.id, f.name, f.path, f.size, f.sha256, w.kind,
                  w.hold->>'code' AS code, w.hold->>'message' AS message)
    SELECT * FROM told ORDER BY id"""
_COUNT_IN_RESULT = """
    UPDATE runs r SET result = result || jsonb_build_object(
        'held', (SELECT count(*) FROM file_steps WHERE run_id = r.id AND status = 'held')) WHERE id = %s"""


@dataclass(frozen=True)
class UncheckedFile:
    id: int
    name: str


def first_unchecked(tx: Tx, job_id: int, match: Match) -> UncheckedFile | None:
    """The job's oldest file that has yet to pass its checks, of those that `match` takes."""
    after = 0
    while rows := tx.execute(_AT_CHECKS, {"job": job_id, "after": after}).fetchall():
        for row in rows:
            if match.takes(from_bytes(row["path"])):
                return UncheckedFile(row["id"], row["name"])
        after = rows[-1]["id"]
    return None


def announce(tx: Tx, job: Job, run_id: int) -> None:
    """Tell of the files that the run has held since its last attempt ended."""
    rows = tx.execute(_UNTOLD, [run_id]).fetchall()
    if not rows:
        return
    tx.execute(_COUNT_IN_RESULT, [run_id])
    ordered = _ordered_targets(tx, job.id)
    for start in range(0, len(rows), MOST_LISTED):
        listed = rows[start : start + MOST_LISTED]
        paths = [from_bytes(row["path"]) for row in listed if row["kind"] != kinds.ROUTING]
        notice = HoldNotice(
            files=[HeldFile(**{name: row[name] for name in HeldFile.__dataclass_fields__}) for row in listed],
            holds_back=[name for name, match in ordered.items() if any(map(match.takes, paths))],
        )
        notices.announce_error(tx, job, None, notice)


def _ordered_targets(tx: Tx, job_id: int) -> dict[str, Match]:
    return {
        step.name: Match(step.definition.match)
        for step in queueing.live_steps(tx, job_id)
        if step.name and isinstance(step.definition, Target) and step.definition.ordered
    }
