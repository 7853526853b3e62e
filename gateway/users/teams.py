from gateway.api.access import TEAM
from gateway.api.definitions import Definitions, write_row
from gateway.api.ownership import owned
from gateway.api.problems import invalid
from gateway.api.uses import Uses
from gateway.users.queries import OWNED, require_distinct_name
from gateway.users.schemas import TeamSchema
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json

_PEOPLE = f"SELECT id, name FROM users WHERE name = ANY(%s) AND role <> '{TEAM}' FOR KEY SHARE"


class Teams(Definitions):
    noun, schema = "team", TeamSchema
    writers = ("admin",)
    visible = f"""
        SELECT t.*, ARRAY(SELECT u.name FROM team_members JOIN users u ON u.id = user_id
                          WHERE team_id = t.id ORDER BY u.name) AS members
        FROM users t WHERE role = '{TEAM}' AND {owned("t.id")}"""
    uses = Uses(OWNED, "It owns {}. Delete {}, or hand over all that it owns, first.")

    def document(self, row: Row) -> Json:
        return {key: row[key] for key in ("name", "email", "members")}

    def store(self, tx: Tx, document: Json, current: Row | None, force: bool) -> int:
        if not current or document["name"] != current["name"]:
            require_distinct_name(tx, document["name"], current)
        members = {row["name"]: row["id"] for row in tx.execute(_PEOPLE, [document["members"]])}
        if unknown := set(document["members"]) - set(members):
            raise invalid("members", f"No user is named {min(unknown)}.")
        id = write_row(
            tx, "users", {"name": document["name"], "email": document["email"], "role": TEAM}, current
        )
        tx.execute("DELETE FROM team_members WHERE team_id = %s", [id])
        tx.execute("INSERT INTO team_members SELECT %s, unnest(%s::bigint[])", [id, list(members.values())])
        return id
