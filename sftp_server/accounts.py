"""Who may log in, and the record of those who have tried. Nothing here shows whether a name exists."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from ipaddress import IPv4Address, IPv6Address
from typing import Literal
from uuid import UUID

from sftp_server import limits
from shared.crypto import passwords
from shared.crypto.secrets import Vault
from shared.db import guesses
from shared.db.pool import Database, Row, Tx
from shared.definitions.connections import read_connection
from shared.definitions.connections.mailbox import MailboxConnection
from shared.errors import printable
from shared.mailboxes import audit

log = logging.getLogger(__name__)

Cause = Literal[
    "unknown_name", "wrong_password", "unknown_key", "address_not_allowed", "needs_both", "too_many_sessions"
]

_MAILBOXES = "SELECT id, name, type, spec, secrets FROM connections WHERE type = 'mailbox'"
_HAS_LOGGED_IN = (
    "SELECT FROM mailbox_logins WHERE connection_id = %s AND address = %s AND refusal IS NULL LIMIT 1"
)
_RECORD = """
    INSERT INTO mailbox_logins (connection_id, worker_id, address, client, method, refusal)
    SELECT id, %s, %s, %s, %s, %s FROM connections WHERE id = %s FOR KEY SHARE RETURNING id"""


@dataclass(frozen=True)
class Visitor:
    """A client that asks to log in."""

    username: str
    address: IPv4Address | IPv6Address
    client: str
    mailbox: MailboxConnection | None

    @property
    def allowed_mailbox(self) -> MailboxConnection | None:
        return self.mailbox if self.mailbox and self.mailbox.admits(self.address) else None

    @property
    def guess_subjects(self) -> dict[str, str]:
        """An IPv6 customer has a whole /64 to choose its address from."""
        origin = str(self.address) if self.address.version == 4 else self.address.exploded[:19]
        # With the hash in it, a new password starts a new count.
        name = f"{self.username.lower()} {self.mailbox and self.mailbox.password}"
        return {"sftp address": origin, "sftp name and address": f"{origin} {name}", "sftp name": name}

    def cause_or(self, cause: Cause) -> Cause:
        if self.mailbox is None:
            return "unknown_name"
        return cause if self.allowed_mailbox else "address_not_allowed"


class Throttled(Exception):
    def __init__(self, remaining: timedelta) -> None:
        self.remaining = remaining


class Accounts:
    """Each call blocks."""

    def __init__(self, database: Database, vault: Vault, worker_id: UUID) -> None:
        self._database, self._vault, self._worker_id = database, vault, worker_id

    def named(self, username: str) -> MailboxConnection | None:
        select = f"{_MAILBOXES} AND lower(spec->>'username') = lower(%s)"
        with self._database.transaction() as tx:
            row = tx.execute(select, [printable(username)]).fetchone()
        return self._unseal(row) if row else None

    def with_ids(self, ids: Collection[int]) -> dict[int, MailboxConnection]:
        with self._database.transaction() as tx:
            rows = tx.execute(f"{_MAILBOXES} AND id = ANY(%s)", [list(ids)]).fetchall()
        return {row["id"]: self._unseal(row) for row in rows}

    def check_password(self, visitor: Visitor, password: str) -> bool:
        with self._database.transaction() as tx:
            if remaining := _barred_for(tx, visitor):
                self._record_throttling(tx, visitor)
        if remaining:
            raise Throttled(remaining)
        mailbox = visitor.allowed_mailbox
        if passwords.matches(password, mailbox.password if mailbox else None):
            return True
        self.record_failure(visitor, visitor.cause_or("wrong_password"))
        return False

    def record_failure(self, visitor: Visitor, cause: Cause) -> None:
        """A throttled visitor's failures are left out, so that nobody can flood the audit log."""
        mailbox, address = visitor.mailbox, str(visitor.address)
        with self._database.transaction() as tx:
            if _barred_for(tx, visitor):
                return
            for kind, subject in visitor.guess_subjects.items():
                guesses.count(tx, kind, subject)
            guesses.drop_old(tx)
            # An unknown name is not kept, because people type their password there by mistake.
            details = {"address": address, "client": visitor.client, "cause": cause}
            audit.record(tx, "login_failed", mailbox.id if mailbox else None, details)
            if mailbox:
                self._record(tx, visitor, mailbox, refusal=cause)
        log.warning(
            "Refused a login from %s to %s: %s", address, mailbox.name if mailbox else "no mailbox", cause
        )

    def _record_throttling(self, tx: Tx, visitor: Visitor) -> None:
        """Once in each window."""
        is_first = guesses.count(tx, "sftp throttled", visitor.guess_subjects["sftp address"])["count"] == 1
        if is_first and visitor.mailbox:
            self._record(tx, visitor, visitor.mailbox, refusal="throttled")

    def record_login(self, visitor: Visitor, mailbox: MailboxConnection, method: str) -> int | None:
        """None if the mailbox has just been deleted."""
        with self._database.transaction() as tx:
            guesses.forget(tx, "sftp name and address", visitor.guess_subjects["sftp name and address"])
            return self._record(tx, visitor, mailbox, method=method)

    def _record(
        self,
        tx: Tx,
        visitor: Visitor,
        mailbox: MailboxConnection,
        method: str | None = None,
        refusal: str | None = None,
    ) -> int | None:
        values = [self._worker_id, str(visitor.address), visitor.client, method, refusal, mailbox.id]
        row = tx.execute(_RECORD, values).fetchone()
        return row["id"] if row else None

    def record_ends(self, login_ids: Collection[int]) -> None:
        with self._database.transaction() as tx:
            tx.execute("UPDATE mailbox_logins SET ended_at = now() WHERE id = ANY(%s)", [list(login_ids)])

    def _unseal(self, row: Row) -> MailboxConnection:
        """If its password can't be read, its keys still work."""
        secrets = self._vault.try_open(row["secrets"]) or {}
        return read_connection(row | row["spec"] | secrets).expect(MailboxConnection)


def _barred_for(tx: Tx, visitor: Visitor) -> timedelta:
    most = {
        "sftp address": limits.FAILURES_PER_ADDRESS,
        "sftp name and address": limits.FAILURES_PER_NAME_AND_ADDRESS,
        "sftp name": limits.FAILURES_PER_NAME,
    }
    # Else strangers could lock a partner out by guessing at its name.
    if tx.execute(_HAS_LOGGED_IN, [visitor.mailbox and visitor.mailbox.id, str(visitor.address)]).rowcount:
        del most["sftp name"]
    return max(guesses.barred_for(tx, kind, visitor.guess_subjects[kind], most[kind]) for kind in most)
