"""The pause of one connection or one target. `shared/db/installation.py` has that of everything.

The claim parks a run that such a pause stops, and `scheduler/pauses.py` wakes it. Tests and previews go on.
"""

from dataclasses import dataclass
from datetime import UTC, datetime

from shared.db.pool import Tx
from shared.definitions.parsing import parse


def is_on(row: str) -> str:
    """As SQL, whether the connection or the step that has this alias is itself paused."""
    return f"({row}.paused_at IS NOT NULL AND coalesce({row}.paused_until > now(), true))"


# Each connection that a step needs.
STEP_CONNECTIONS = """
    SELECT id AS step_id, job_id, kind, name, connection_id FROM steps WHERE removed_at IS NULL
    UNION ALL SELECT s.id, s.job_id, s.kind, s.name, i.connection_id
              FROM imports i JOIN jobs j ON j.import_id = i.id
              JOIN steps s ON s.job_id = j.id AND s.kind = 'import' AND s.removed_at IS NULL
    UNION ALL SELECT s.id, s.job_id, s.kind, s.name, k.connection_id FROM job_checkers k
              JOIN steps s ON s.job_id = k.job_id AND s.kind = 'checks' AND s.removed_at IS NULL"""

# Each connection that is stopped, with the one that is paused: itself, or one of its jump hosts.
_STOPPED = f"""
    WITH RECURSIVE stopped (id, paused_id) AS (
        SELECT id, id FROM connections it WHERE {is_on("it")}
        UNION SELECT far.id, paused_id FROM connections far JOIN stopped ON far.via_id = stopped.id)
    TABLE stopped"""
STOPPED_CONNECTION_IDS = f"ARRAY(SELECT id FROM ({_STOPPED}) stopped)"
_PAUSED_TARGETS = f"FROM steps it WHERE {is_on('it')} AND removed_at IS NULL"
_STOPPED_STEP_IDS = f"""ARRAY(
    SELECT id {_PAUSED_TARGETS}
    UNION ALL SELECT step_id FROM ({STEP_CONNECTIONS}) needs
              WHERE EXISTS (SELECT FROM connections it WHERE {is_on("it")})
                AND connection_id = ANY({STOPPED_CONNECTION_IDS}))"""

# These two have the fields of `Pause`. Of several pauses, they give the one that lasts longest.
OF_CONNECTIONS = f"""
    SELECT DISTINCT ON (stopped.id) stopped.id, it.id AS connection_id, it.name AS connection,
           it.paused_at AS since, it.paused_until AS until
    FROM ({_STOPPED}) stopped JOIN connections it ON it.id = paused_id
    ORDER BY stopped.id, until DESC NULLS FIRST, it.id"""
OF_STEPS = f"""
    SELECT DISTINCT ON (id) * FROM (
        SELECT step_id AS id, p.connection_id, p.connection, p.since, p.until
        FROM ({OF_CONNECTIONS}) p JOIN ({STEP_CONNECTIONS}) needs ON needs.connection_id = p.id
        UNION ALL SELECT id, NULL, NULL, paused_at, paused_until {_PAUSED_TARGETS}) every
    ORDER BY id, until DESC NULLS FIRST, connection_id"""


@dataclass(frozen=True)
class Pause:
    connection_id: int | None
    connection: str | None
    """None if it is the target that is paused."""
    since: datetime
    until: datetime | None

    @property
    def message(self) -> str:
        what = f"The connection {self.connection}" if self.connection else "The target"
        end = f" until {self.until.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if self.until else ""
        return f"{what} is paused{end}."


def stops(run: str) -> str:
    """As SQL, whether a pause stops the run that has this alias. A removed target's run has no step."""
    return f"""CASE WHEN {run}.step_id IS NOT NULL THEN {run}.step_id = ANY({_STOPPED_STEP_IDS})
                    WHEN {run}.kind IN ('delivery', 'notice') AND {run}.connection_id IS NOT NULL
                        THEN {run}.connection_id = ANY({STOPPED_CONNECTION_IDS})
                    ELSE false END"""


# For an UPDATE of `runs`. The policy's clock starts with the first attempt, so an earlier wait is no matter.
END_WAIT = """paused_since = NULL, paused_for = paused_for + CASE
    WHEN started_at IS NULL OR paused_since IS NULL THEN '0' ELSE now() - paused_since END"""


def park(tx: Tx, run_id: int) -> None:
    update = """UPDATE runs SET next_attempt_at = NULL, wakeup = 'parked', awaits_connection = false,
                                paused_since = coalesce(paused_since, now()) WHERE id = %s"""
    tx.execute(update, [run_id])


def of_steps(tx: Tx) -> dict[int, Pause]:
    return _by_id(tx, OF_STEPS)


def of_connections(tx: Tx) -> dict[int, Pause]:
    return _by_id(tx, OF_CONNECTIONS)


def _by_id(tx: Tx, select: str) -> dict[int, Pause]:
    tx.execute("SET LOCAL jit = off")  # The planner expects far more rows than there are.
    return {row["id"]: parse(Pause, row) for row in tx.execute(select)}
