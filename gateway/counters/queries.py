from gateway.api.access import resolve_owner
from gateway.api.definitions import Definitions, OwnedQuery, write_row
from gateway.api.history import newest
from gateway.api.ownership import owned
from gateway.api.paging import find_page
from gateway.api.problems import invalid
from gateway.api.uses import Uses
from gateway.counters.schemas import CounterSchema
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json


class Counters(Definitions):
    noun, schema, filters = "counter", CounterSchema, OwnedQuery
    visible = f"""
        SELECT c.*, u.name AS owner FROM counters c JOIN users u ON u.id = c.owner_id
        WHERE {owned("c.owner_id")}"""
    uses = Uses({"job": "counter_id = %(id)s"})

    def document(self, row: Row) -> Json:
        return {"name": row["name"], "owner": row["owner"]}

    def reply(self, row: Row) -> Json:
        return super().reply(row) | {"value": row["value"], "updated_at": row["updated_at"]}

    def store(self, tx: Tx, document: Json, current: Row | None, force: bool) -> int:
        owner = resolve_owner(tx, document["owner"], current)
        in_use = "SELECT FROM jobs WHERE counter_id = %(id)s LIMIT 1"
        if current and current["owner_id"] != owner["id"] and tx.execute(in_use, current).rowcount:
            raise invalid("owner", "A job of the present owner sets this counter.")
        return write_row(tx, "counters", {"name": document["name"], "owner_id": owner["id"]}, current)

    def history(self, tx: Tx, id: int, query: Json) -> Json:
        self.get(tx, id)
        entries = newest("counter_history", "SELECT", "t.counter_id = %(counter_id)s")
        return find_page(tx, "SELECT * FROM counter_history", query | {"counter_id": id}, [entries])
