"""Tokens, which are stored hashed, and the first admin."""

import hashlib
import secrets

from packhorse.shared.db.pool import Row, Tx, one


def issue_token(tx: Tx, user_id: int, name: str, scope: str) -> Row:
    """The new token's row, with the only sight of `token` that anyone gets."""
    token = f"ph_{secrets.token_urlsafe(32)}"
    insert = """INSERT INTO tokens (user_id, name, scope, sha256) VALUES (%s, %s, %s, %s)
                RETURNING id, name, scope, created_at"""
    return one(tx.execute(insert, [user_id, name, scope, _digest(token)])) | {"token": token}


def token_holder(tx: Tx, token: str) -> Row | None:
    """The user whom the token stands for, with the token's `scope`."""
    select = "SELECT u.*, t.scope FROM tokens t JOIN users u ON u.id = t.user_id WHERE t.sha256 = %s"
    return tx.execute(select, [_digest(token)]).fetchone()


def issue_admin_token(tx: Tx, email: str | None = None) -> str:
    """A new token for the oldest admin, who is made, and named `admin`, if there is none."""
    oldest = "SELECT id FROM users WHERE role = 'admin' ORDER BY id LIMIT 1"
    create = "INSERT INTO users (name, email, role) VALUES ('admin', %s, 'admin') RETURNING id"
    admin = tx.execute(oldest).fetchone() or one(tx.execute(create, [email]))
    token: str = issue_token(tx, admin["id"], "made on the server", "api")["token"]
    return token


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
