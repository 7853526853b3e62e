"""The lease token, which keeps an attempt that has been replaced from recording anything."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from shared.db import installation
from shared.db.pool import Tx
from shared.runs import locks, pauses
from shared.runs.lease import Heartbeat, Renewal
from shared.runs.records import Job, Run


class LeaseLost(Exception):
    """The run has been given to another attempt, so this one may record nothing."""


@dataclass(frozen=True)
class Held:
    """A run and its job, both locked until the transaction ends."""

    job: Job | None
    run: Run
    attempt_began: datetime


def hold(tx: Tx, run_id: int, token: UUID) -> Held:
    """Raises LeaseLost unless the run is still held under this token."""
    job = locks.lock_job_of(tx, run_id)
    select = """
        SELECT *, now(), (SELECT started_at FROM attempts WHERE lease_token = r.lease_token) AS attempt_began
        FROM runs r WHERE id = %s AND lease_token = %s FOR NO KEY UPDATE"""
    row = tx.execute(select, [run_id, token]).fetchone()
    if row is None:
        raise LeaseLost
    return Held(job, Run.from_row(row), row["attempt_began"])


def renew(tx: Tx, run_id: int, token: UUID, lease: timedelta, heartbeat: Heartbeat) -> Renewal:
    """Extend the lease, and tell whether the attempt is asked to stop."""
    update = f"""UPDATE runs SET lease_expires_at = now() + %(lease)s, bytes_in_flight = %(bytes_in_flight)s,
                                current_file = %(current_file)s, bytes_expected = %(bytes_expected)s
                WHERE id = %(run)s AND lease_token = %(token)s
                RETURNING cancel_requested AS cancelled,
                          {installation.pause_stops("runs")}
                          OR kind <> 'notice' AND {pauses.stops("runs")} AS paused"""
    row = tx.execute(update, vars(heartbeat) | {"lease": lease, "run": run_id, "token": token}).fetchone()
    if row is None:
        raise LeaseLost
    return Renewal(**row)
