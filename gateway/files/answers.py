"""Adds to files what partners have said of their deliveries, and which delivery an answer is to."""

from collections.abc import Sequence

from shared.db.pool import Row, Tx
from shared.runs.acknowledgements import ADVICE

_OF_DELIVERIES = """
    SELECT a.delivery_id, a.status, a.is_open, a.dismissed_by, a.due_at,
           a.answer_id AS file_id, answer.name AS file, answer.arrived_at AS answered_at
    FROM acknowledgements a LEFT JOIN files answer ON answer.id = a.answer_id WHERE a.delivery_id = ANY(%s)"""
_ANSWERED = """
    SELECT a.answer_id, a.status, f.id AS file_id, f.name AS file, s.name AS target
    FROM acknowledgements a JOIN deliveries d ON d.id = a.delivery_id JOIN files f ON f.id = d.file_id
    JOIN steps s ON s.id = d.step_id WHERE a.answer_id = ANY(%s)"""


def add(tx: Tx, files: Sequence[Row]) -> None:
    made = {
        each["id"]: each for file in files for each in file["deliveries"] if each["status"] == "delivered"
    }
    for row in tx.execute(_OF_DELIVERIES, [list(made)]) if made else ():
        advice = ADVICE.get(row["status"]) if row["is_open"] else None
        made[row["delivery_id"]]["acknowledgement"] = row | {"advice": advice}
    answered = {row["answer_id"]: row for row in tx.execute(_ANSWERED, [[file["id"] for file in files]])}
    for file in files:
        file["answers"] = answered.get(file["id"])
        for delivery in file["deliveries"]:
            delivery.setdefault("acknowledgement", None)


def most_telling(entries: Sequence[Row]) -> Row | None:
    """Of a file's deliveries to one target: the acknowledgement that needs attention, or else the last."""
    found = [entry["acknowledgement"] for entry in entries if entry.get("acknowledgement")]
    return max(
        reversed(found), key=lambda each: each["is_open"] and each["status"] != "awaited", default=None
    )
