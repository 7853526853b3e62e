"""Warns the owner of a key 30 days before it expires, 7 days before, and when it has."""

from collections.abc import Sequence

from scheduler.isolation import together_or_singly
from shared.db.accounts import addresses_of
from shared.db.pool import Database, Tx
from shared.runs import notices
from shared.runs.notice_types import KeyNotice

# Warnings that are due together, as for a key that is added in its last week, become one.
_UNWARNED = f"""
    SELECT id FROM keys WHERE EXISTS (
        SELECT FROM unnest('{{30 days, 7 days, 0}}'::interval[]) ahead
        WHERE expires_at - ahead <= now() AND expires_at - ahead > coalesce(warned_at, '-infinity'))
      AND cardinality({addresses_of("keys.owner_id")}) > 0"""
_TAKE = f"""
    UPDATE keys k SET warned_at = now()
    WHERE k.id IN ({_UNWARNED} AND id = ANY(%s) FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING k.name, k.expires_at, k.expires_at <= now() AS has_expired,
              {addresses_of("k.owner_id")} AS addresses, ARRAY(
        SELECT j.name FROM job_keys JOIN jobs j ON j.id = job_id
        WHERE key_id = k.id AND j.deleted_at IS NULL ORDER BY j.name) AS jobs"""


def warn(database: Database) -> None:
    with database.transaction() as tx:
        unwarned = [key["id"] for key in tx.execute(_UNWARNED)]
    # A key that raises stays unwarned, so its owner is told as soon as that can be done.
    together_or_singly(database, "warning for key", unwarned, _warn)


def _warn(tx: Tx, key_ids: Sequence[int]) -> None:
    for row in tx.execute(_TAKE, [list(key_ids)]).fetchall():
        event = "key.expired" if row["has_expired"] else "key.expiring"
        notice = KeyNotice(event=event, key=row["name"], expires_at=row["expires_at"], jobs=row["jobs"])
        for address in row["addresses"]:
            notices.mail_user(tx, address, notice)
