"""Sign-ins and failed sign-ins, in the audit trail."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from gateway.api.context import transaction
from gateway.api.problems import Problem
from gateway.audit import trail
from gateway.sessions.passwords import client_address
from shared.db import guesses
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json

# For each user, and for all strangers together, so that a flood of theirs can't hide an attack on a user.
_MOST_FAILURES = 10
_LONGEST_ADDRESS = 64


@dataclass
class Attempt:
    """It holds no name that was typed, since people type their password there by mistake."""

    method: str
    user: Row | None = None
    details: Json = field(default_factory=dict)

    def succeed(self, tx: Tx, user: Row) -> None:
        trail.record_as(tx, user["id"], user["name"], "sign_in", "user", user, {}, self._described())

    def fail(self, tx: Tx, reason: str) -> None:
        user = self.user or {}
        recent = guesses.count(tx, "audited", f"{self.method} {user.get('id')}")["count"]
        if recent > _MOST_FAILURES:
            return
        details = self._described() | {"reason": reason}
        if recent == _MOST_FAILURES:
            details["note"] = f"More like it are left out, for up to {guesses.WINDOW.seconds // 60} minutes."
        trail.record_as(tx, trail.NO_USER, trail.STRANGER, "sign_in_failed", "user", user, {}, details)

    def _described(self) -> Json:
        return {"method": self.method, "address": client_address()[:_LONGEST_ADDRESS]} | self.details


@contextmanager
def attempt(method: str) -> Iterator[Attempt]:
    """Records a refusal in a transaction of its own, since the sign-in's is rolled back."""
    current = Attempt(method)
    try:
        yield current
    except Problem as problem:
        with transaction() as tx:
            current.fail(tx, problem.detail)
        raise
