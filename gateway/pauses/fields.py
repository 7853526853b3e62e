"""`paused` and `paused_until`, which a connection and a target both have.

They are in replies, but not in the stored document. So an edit that does not mention them changes no pause.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from gateway.api.problems import invalid
from gateway.api.schemas import Document
from gateway.jobs.dates import Moment, in_zone
from shared.db.pool import Row, Tx, one
from shared.definitions.fields import flag
from shared.definitions.parsing import Json
from shared.runs import pauses

PAUSE_FIELDS = ("paused", "paused_until")
NO_PAUSE = {"paused": False, "paused_until": None}
Table = Literal["connections", "steps"]


class Pausable(Document):
    paused = flag("Its runs wait, and spend no attempt. An edit that leaves this out keeps the pause.")
    paused_until = Moment(
        allow_none=True,
        about="Pauses it until then. With no offset, it is in UTC, or for a target in the job's time zone.",
        examples=["2027-03-01T06:00:00Z"],
    )


def take_from(document: Json) -> Json:
    """Remove what the document says of the pause, and return it."""
    return {name: document.pop(name) for name in PAUSE_FIELDS if name in document}


def shown(row: Row) -> Json:
    """For a row that has `paused` worked out. It may have come as JSON, where times are text."""
    until = row["paused_until"] if row["paused"] else None
    if isinstance(until, str):
        until = datetime.fromisoformat(until)
    return {"paused": row["paused"], "paused_until": until and until.astimezone(UTC).isoformat()}


def inherit(tx: Tx, added_ids: Sequence[int], removed_ids: Sequence[int]) -> None:
    """A target that replaces a paused one at the same connection begins paused too."""
    update = f"""
        UPDATE steps new SET paused_at = old.paused_at, paused_until = old.paused_until FROM steps old
        WHERE new.id = ANY(%s) AND old.id = ANY(%s) AND {pauses.is_on("old")}
          AND (new.kind, new.connection_id) = (old.kind, old.connection_id)"""
    if added_ids and removed_ids:
        tx.execute(update, [added_ids, removed_ids])


def store(tx: Tx, table: Table, id: int, asked: Json, zone: str, place: str = "") -> None:
    """`asked` is from `take_from`, and `place` leads to those fields in the request."""
    if not asked:
        return
    select = f"SELECT {pauses.is_on('it')} AS paused, paused_until, now() FROM {table} it WHERE id = %s"
    stored = one(tx.execute(select, [id]))
    until = in_zone(asked["paused_until"], zone) if asked.get("paused_until") else None
    paused = asked.get("paused", bool(until) or stored["paused"])
    if until and until <= stored["now"]:
        paused = False
    elif until and not paused and until != stored["paused_until"]:
        raise invalid(f"{place}paused_until", "This would pause it, but paused is false. Leave one out.")
    update = f"""
        UPDATE {table} it SET paused_until = %(until)s, paused_at = CASE
            WHEN NOT %(paused)s THEN NULL WHEN {pauses.is_on("it")} THEN paused_at ELSE now() END
        WHERE id = %(id)s"""
    tx.execute(update, {"id": id, "paused": paused, "until": until if paused else None})
