"""Users: their tokens, sessions and one-time links, which are all stored hashed, and their rights."""

import hashlib
import secrets
from datetime import datetime, timedelta

from shared.db.pool import Row, Tx, one

SESSION_LASTS = timedelta(hours=12)
SERVER_TOKEN_NAME = "made on the server"
_LINK_LASTS = timedelta(hours=24)
_TEAM_IDS = "ARRAY(SELECT team_id FROM team_members WHERE user_id = u.id) AS team_ids"


def issue_token(
    tx: Tx,
    user_id: int,
    name: str,
    scope: str,
    job_id: int | None = None,
    expires_at: datetime | None = None,
    made_by: int | None = None,
) -> Row:
    """The new token's `id`, with the only sight of `token` that anyone gets."""
    token = f"ph_{secrets.token_urlsafe(32)}"
    insert = """INSERT INTO tokens (user_id, name, scope, job_id, expires_at, made_by, sha256)
                VALUES (%s, %s, %s, %s, %s, %s, %s) RETURNING id"""
    values = [user_id, name, scope, job_id, expires_at, made_by, digest(token)]
    return one(tx.execute(insert, values)) | {"token": token}


def token_holder(tx: Tx, token: str) -> Row | None:
    """The user whom the token stands for, unless it has expired, with what the token is limited to."""
    select = f"""SELECT u.*, {_TEAM_IDS}, t.id AS token_id, t.name AS token_name, t.scope, t.job_id, t.made_by
                FROM tokens t JOIN users u ON u.id = t.user_id AND u.active
                WHERE t.sha256 = %s AND (t.expires_at IS NULL OR t.expires_at > now())"""
    return tx.execute(select, [digest(token)]).fetchone()


def token_expired_at(tx: Tx, token: str) -> datetime | None:
    select = "SELECT expires_at FROM tokens WHERE sha256 = %s AND expires_at <= now()"
    found = tx.execute(select, [digest(token)]).fetchone()
    return found["expires_at"] if found else None


def first_admin(tx: Tx, email: str | None = None) -> int:
    """The id of the oldest active admin, who is made, and named `admin`, if there is none."""
    oldest = "SELECT id FROM users WHERE role = 'admin' AND active ORDER BY id LIMIT 1"
    create = "INSERT INTO users (name, email, role) VALUES ('admin', %s, 'admin') RETURNING id"
    admin = tx.execute(oldest).fetchone() or one(tx.execute(create, [email]))
    return int(admin["id"])


def issue_admin_token(tx: Tx, email: str | None = None) -> str:
    token: str = issue_token(tx, first_admin(tx, email), SERVER_TOKEN_NAME, "api")["token"]
    return token


def has_password(tx: Tx, user_id: int) -> bool:
    return bool(tx.execute("SELECT FROM passwords WHERE user_id = %s", [user_id]).rowcount)


def has_identity(tx: Tx, user_id: int, issuer: str) -> bool:
    select = "SELECT FROM identities WHERE user_id = %s AND issuer = %s"
    return bool(tx.execute(select, [user_id, issuer]).rowcount)


def issue_sign_in_link(tx: Tx, user_id: int) -> str:
    """The token of a link that signs the user in until they set a password. It voids their earlier link."""
    token = secrets.token_urlsafe(32)
    upsert = """INSERT INTO sign_in_links VALUES (%s, %s, now() + %s) ON CONFLICT (user_id)
                DO UPDATE SET sha256 = excluded.sha256, expires_at = excluded.expires_at"""
    tx.execute(upsert, [user_id, digest(token), _LINK_LASTS])
    return token


def link_holder(tx: Tx, token: str) -> Row | None:
    """The link's user. Setting a password removes the link, and so waits for this transaction."""
    select = """SELECT u.* FROM sign_in_links l JOIN users u ON u.id = l.user_id AND u.active
                WHERE l.sha256 = %s AND l.expires_at > now() FOR SHARE OF l"""
    return tx.execute(select, [digest(token)]).fetchone()


def begin_session(tx: Tx, user_id: int, by_link: bool) -> str:
    token = secrets.token_urlsafe(32)
    tx.execute("DELETE FROM sessions WHERE user_id = %s AND expires_at < now()", [user_id])
    insert = "INSERT INTO sessions VALUES (%s, %s, %s, now() + %s)"
    tx.execute(insert, [digest(token), user_id, by_link, SESSION_LASTS])
    return token


def session_holder(tx: Tx, token: str) -> Row | None:
    """The user who is signed in, with the session's `by_link`."""
    select = f"""SELECT u.*, {_TEAM_IDS}, s.by_link
                FROM sessions s JOIN users u ON u.id = s.user_id AND u.active
                WHERE s.sha256 = %s AND s.expires_at > now()"""
    return tx.execute(select, [digest(token)]).fetchone()


def end_session(tx: Tx, token: str) -> None:
    tx.execute("DELETE FROM sessions WHERE sha256 = %s", [digest(token)])


def digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def may_use_connection(connection_id: str, user_id: str, role: str) -> str:
    """A SQL condition on three SQL expressions. Admins use any, and others those lent to them or their teams.

    It asks no more of the role, so that the jobs of someone who has become an auditor go on.
    """
    return f"""({role} = 'admin' OR EXISTS (
        SELECT FROM connection_users loan WHERE loan.connection_id = {connection_id} AND (
            loan.user_id = {user_id}
            OR loan.user_id IN (SELECT team_id FROM team_members tie WHERE tie.user_id = {user_id}))))"""


def addresses_of(owner_id: str) -> str:
    """As SQL, the array of addresses that get an owner's mail.

    A team with no address has its members'. The admins stand in for a disabled user, and for a team that
    nobody would hear from.
    """
    active = "SELECT email FROM users reader WHERE active AND email IS NOT NULL"
    members = f"{active} AND reader.id IN (SELECT user_id FROM team_members WHERE team_id = mailed.id)"
    return f"""(
        SELECT CASE WHEN mailed.active AND (mailed.email IS NOT NULL OR mailed.role <> 'team')
                        THEN array_remove(ARRAY[mailed.email], NULL)
                    WHEN EXISTS ({members}) THEN ARRAY({members} ORDER BY reader.id)
                    ELSE ARRAY({active} AND reader.role = 'admin' ORDER BY reader.id) END
        FROM users mailed WHERE mailed.id = {owner_id})"""
