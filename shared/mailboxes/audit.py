"""The audit trail's entries about partners, which no user has made."""

from shared.db.pool import Tx
from shared.definitions.parsing import Json

_RECORD = """
    INSERT INTO audit (user_name, action, resource, resource_id, name, changes, details)
    VALUES ('sftp-server', %(action)s, 'connection', %(id)s,
            (SELECT name FROM connections WHERE id = %(id)s), '{}', %(details)s)"""


def record(tx: Tx, action: str, mailbox_id: int | None, details: Json) -> None:
    tx.execute(_RECORD, {"action": action, "id": mailbox_id, "details": details})
