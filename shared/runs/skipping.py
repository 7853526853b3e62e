"""Withdrawing a file that waits for a target. Call these with the job's row locked."""

from shared.db.pool import Row, Tx
from shared.endpoints.paths import from_bytes, is_own

_SKIP = """
    UPDATE deliveries SET status = 'skipped', skipped_by = %s, finished_at = now(), withdraw = true,
           phase = CASE WHEN phase IS NOT NULL THEN 'writing' END
    WHERE id = %s"""
_ASK_TO_SKIP = "UPDATE deliveries SET withdraw = true, skipped_by = %s WHERE id = %s"


def may_have_arrived(delivery: Row) -> bool:
    if delivery["status"] != "waiting":
        return False
    if delivery["phase"] == "writing":
        return not is_own(from_bytes(delivery["temp_path"]))
    return bool(delivery["phase"] == "placed" or delivery["rename_unknown"])


def skip(tx: Tx, delivery: Row, by: str) -> None:
    """In doubt only a worker can find out, and it tells the owner if the skip came too late."""
    tx.execute(_ASK_TO_SKIP if may_have_arrived(delivery) else _SKIP, [by, delivery["id"]])
