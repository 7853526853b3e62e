"""A file's state at each of its steps. The API, its filters and the mails all take it from here.

A resend or a reimport adds a row to the ledger, but takes nothing back: what was delivered stays delivered.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from shared.db.pool import Tx
from shared.definitions import kinds

# A file as a whole has the first of these that it has at any step.
STATUSES = (
    "failed",
    "held",
    "unconfirmed",
    "waiting",
    "delivered",
    "loaded",
    "unpacked",
    "discarded",
    "skipped",
)
STORED = "stored"
# In place of `delivered` or `loaded`, for a file that another target or the import never got.
PARTLY_SKIPPED = "partly_skipped"


@dataclass(frozen=True)
class State:
    file_id: int
    kind: str
    target: str | None
    status: str
    again: str | None
    """The status of a later resend or reimport that has not got as far."""
    times: int
    """How often it has been delivered or loaded."""


def states_of(file_id: str) -> str:
    """A query for the states of the file whose id is the SQL expression `file_id`."""
    return f"""
        SELECT kind, target, status, nullif(latest, status) AS again, times, place, first_id FROM (
            SELECT kind, target, min(place) AS place, min(id) AS first_id,
                   count(*) FILTER (WHERE is_done) AS times,
                   (array_agg(status ORDER BY is_done DESC, status <> 'unconfirmed', id DESC))[1] AS status,
                   (array_agg(status ORDER BY id DESC))[1] AS latest
            FROM (
                SELECT 1 AS place, CASE WHEN w.kind <> '{kinds.ROUTING}' THEN w.step_id END AS id,
                       w.kind, NULL AS target, w.status
                FROM file_steps w WHERE w.file_id = {file_id}
                UNION ALL
                SELECT 2, d.id, 'delivery', (SELECT name FROM steps WHERE id = d.step_id),
                       CASE WHEN d.evidence = 'inferred' OR d.unconfirmed IS NOT NULL THEN 'unconfirmed'
                            ELSE d.status END
                FROM deliveries d WHERE d.file_id = {file_id}
                UNION ALL
                SELECT 3, l.id, 'import', NULL, l.status FROM loads l WHERE l.file_id = {file_id}
            ) entry, LATERAL (SELECT status IN ('delivered', 'loaded') AS is_done) done
            GROUP BY kind, target) step"""


def read(tx: Tx, file_ids: Sequence[int]) -> list[State]:
    """For each file: its per-file steps, its targets, then its import."""
    select = f"""SELECT file.id AS file_id, kind, target, status, again, times
                 FROM unnest(%s::bigint[]) file (id), LATERAL ({states_of("file.id")}) state
                 ORDER BY place, first_id"""
    return [State(**row) for row in tx.execute(select, [list(file_ids)])]


def overall(states: Sequence[State]) -> str:
    found = {state.status for state in states}
    first = next((status for status in STATUSES if status in found), STORED)
    ends = (kinds.DELIVERY.name, kinds.IMPORT.name)
    is_left_out = any(state.status == "skipped" and state.kind in ends for state in states)
    return PARTLY_SKIPPED if first in ("delivered", "loaded") and is_left_out else first
