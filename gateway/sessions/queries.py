from shared.db import guesses
from shared.db.accounts import digest
from shared.db.pool import Row, Tx


def with_password(tx: Tx, name: str) -> Row | None:
    """The user and the password's `hash`, which can't change until this transaction ends."""
    select = """SELECT u.*, p.hash FROM users u JOIN passwords p ON p.user_id = u.id
                WHERE u.name = %s AND u.active FOR SHARE OF p"""
    return tx.execute(select, [name]).fetchone()


def named(tx: Tx, name: str) -> Row | None:
    return tx.execute("SELECT id, name FROM users WHERE name = %s", [name]).fetchone()


def use_up_link(tx: Tx, user_id: int) -> None:
    tx.execute("DELETE FROM sign_in_links WHERE user_id = %s", [user_id])


def set_password(tx: Tx, user: Row, hashed: str, own_session: str) -> None:
    """Also shuts every other way in that the old password, or the lack of one, had opened."""
    upsert = "INSERT INTO passwords VALUES (%s, %s) ON CONFLICT (user_id) DO UPDATE SET hash = excluded.hash"
    tx.execute(upsert, [user["id"], hashed])
    use_up_link(tx, user["id"])
    tx.execute("DELETE FROM sessions WHERE user_id = %s AND sha256 <> %s", [user["id"], digest(own_session)])
    tx.execute("UPDATE sessions SET by_link = false WHERE user_id = %s", [user["id"]])
    guesses.forget(tx, "name", user["name"])
