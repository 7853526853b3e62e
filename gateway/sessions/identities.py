"""Ties users to who they are at the provider, and limits the ways in that would outlast them there."""

from datetime import timedelta

from gateway.api.context import services
from gateway.api.problems import Problem
from gateway.sessions.id_tokens import Person
from shared.db import accounts
from shared.db.pool import Row, Tx

_TOKENS_OUTLAST_SIGN_IN = timedelta(days=30)

_CONFIRM = """INSERT INTO identities VALUES (%s, %s, %s, now())
              ON CONFLICT (issuer, subject) DO UPDATE SET confirmed_at = now()"""
_LAPSED = """SELECT FROM identities WHERE issuer = %s AND user_id = %s
             AND (confirmed_at IS NULL OR confirmed_at < now() - %s)"""


def user_of(tx: Tx, person: Person) -> Row | None:
    select = "SELECT u.* FROM identities JOIN users u ON u.id = user_id WHERE issuer = %s AND subject = %s"
    return tx.execute(select, [person.issuer, person.subject]).fetchone()


def has_one(tx: Tx, user_id: int) -> bool:
    """Whether the user signs in through the provider. While that is turned off, nobody does."""
    provider = services().provider
    return bool(provider and accounts.has_identity(tx, user_id, provider.settings.issuer))


def confirm(tx: Tx, person: Person, user_id: int) -> None:
    tx.execute(_CONFIRM, [person.issuer, person.subject, user_id])
    tx.execute("DELETE FROM passwords WHERE user_id = %s", [user_id])


def suspend(tx: Tx, person: Person, user_id: int) -> None:
    """Ends their sessions, and stops their API tokens until the provider lets them in again."""
    update = "UPDATE identities SET confirmed_at = NULL WHERE issuer = %s AND subject = %s"
    tx.execute(update, [person.issuer, person.subject])
    tx.execute("DELETE FROM sessions WHERE user_id = %s AND NOT by_link", [user_id])


def require_recent_sign_in(tx: Tx, holder: Row) -> None:
    """The provider does not tell us who has left, so an API token works only while its user keeps signing in.

    One from `packhorse admin-token` is exempt: like the admin's link, it must not depend on the provider.
    """
    provider = services().provider
    is_from_server = holder["made_by"] is None and holder["token_name"] == accounts.SERVER_TOKEN_NAME
    if not provider or holder["scope"] != "api" or is_from_server:
        return
    if tx.execute(_LAPSED, [provider.settings.issuer, holder["id"], _TOKENS_OUTLAST_SIGN_IN]).rowcount:
        raise Problem(
            401,
            f"This token works again once {holder['name']} signs in to the console. With single sign-on, "
            f"that is needed every {_TOKENS_OUTLAST_SIGN_IN.days} days.",
        )
