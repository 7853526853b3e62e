from gateway.api.access import ROLES, TEAM, caller
from gateway.api.definitions import Definitions, write_row
from gateway.api.problems import Problem, not_found
from gateway.api.uses import Uses
from gateway.users import loans, tokens
from gateway.users.schemas import UserQuery, UserSchema
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json

OWNED = dict.fromkeys(("import", "counter", "key"), "owner_id = %(id)s") | {
    "job": "owner_id = %(id)s AND deleted_at IS NULL"
}


class Users(Definitions):
    noun, schema, filters = "user", UserSchema, UserQuery
    readers, writers = ROLES, ("admin",)
    visible = f"""
        SELECT u.*, ARRAY(SELECT name FROM team_members JOIN teams t ON t.id = team_id
                          WHERE user_id = u.id ORDER BY name) AS teams
        FROM users u WHERE role <> '{TEAM}' AND (%(sees_all)s OR id = %(caller)s)"""
    uses = Uses(OWNED, "They own {}. Delete {}, or hand over all that they own, first.")

    def document(self, row: Row) -> Json:
        return {key: row[key] for key in ("name", "email", "role", "active")}

    def reply(self, row: Row) -> Json:
        return super().reply(row) | {"teams": row["teams"]}

    def store(self, tx: Tx, document: Json, current: Row | None, force: bool) -> int:
        if not current or document["name"] != current["name"]:
            require_distinct_name(tx, document["name"], current)
        if current:
            _follow_edit(tx, current, document)
        return write_row(tx, "users", document, current)

    def remove(self, tx: Tx, current: Row, force: bool) -> None:
        _require_another_admin(tx, current)
        super().remove(tx, current, force)


def to_change(tx: Tx, kind: Definitions, id: int, lock: bool = False) -> Row:
    """The user or the team, if the caller may change its tokens or its password. An auditor sees more."""
    row = kind.get(tx, id, lock)
    if not (caller().is_admin or id in caller().owner_ids):
        raise not_found(kind.noun)
    return row


def _follow_edit(tx: Tx, user: Row, edited: Json) -> None:
    if edited["role"] != "admin" or not edited["active"]:
        _require_another_admin(tx, user)
    if user["role"] == "admin" and edited["role"] != "admin":
        needed = loans.needed_by_all_of(tx, user["id"])
        loans.lend(
            tx, loans.lacking(tx, needed, user | edited), user, "Their jobs used it while they were an admin."
        )
    if user["active"] and not edited["active"]:
        tokens.revoke_all(tx, user["id"], "The user was disabled.")
        for table in ("sessions", "sign_in_links"):
            tx.execute(f"DELETE FROM {table} WHERE user_id = %s", [user["id"]])


def _require_another_admin(tx: Tx, user: Row) -> None:
    others = "SELECT FROM users WHERE role = 'admin' AND active AND id <> %s LIMIT 1 FOR SHARE"
    if user["role"] == "admin" and user["active"] and not tx.execute(others, [user["id"]]).rowcount:
        raise Problem(409, "This is the last admin. Make someone else an admin first.")


def require_distinct_name(tx: Tx, name: str, current: Row | None) -> None:
    """No index enforces this, since an upgraded installation may have both mia and Mia, and keeps them."""
    tx.execute("SELECT pg_advisory_xact_lock(hashtext('packhorse user names'))")
    for other in tx.execute("SELECT name, role FROM users WHERE id <> %s", [current["id"] if current else 0]):
        if other["name"].casefold() == name.casefold():
            message = f"{'A team' if other['role'] == TEAM else 'Another user'} is named {other['name']}."
            raise Problem(409, message, {"name": [message]})
