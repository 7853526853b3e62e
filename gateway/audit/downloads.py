"""Records who was given a file's content, rejected rows or a report."""

from typing import Any

from flask import request

from gateway.api.access import caller
from gateway.api.shares import take_share
from gateway.audit import trail
from shared.db.pool import Row, Tx

_LOOKED_LATELY = """
    SELECT FROM audit WHERE resource = 'run' AND resource_id = %s AND action = 'download' AND user_id = %s
      AND at > now() - interval '1 hour'"""


def record(tx: Tx, resource: str, row: Row, **details: Any) -> None:
    """Call it before the first byte goes, so that nothing leaves without an entry."""
    take_share()  # A download that is refused for want of a share gets no entry.
    if request.method != "HEAD":
        trail.record(tx, "download", resource, row, None, **details)


def record_look_at_rejects(tx: Tx, run: Row) -> None:
    """At most once an hour, because the console asks again every few seconds."""
    if request.method != "HEAD" and not tx.execute(_LOOKED_LATELY, [run["id"], caller().id]).rowcount:
        trail.record(tx, "download", "run", run, None, job_id=run["job_id"], rejects="json")
