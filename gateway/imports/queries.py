from gateway.api.access import resolve_owner
from gateway.api.definitions import Definitions, OwnedQuery, write_row
from gateway.api.ownership import owned
from gateway.api.problems import invalid
from gateway.api.uses import Uses
from gateway.connections.queries import resolve_connection
from gateway.imports.schemas import ImportSchema
from gateway.imports.snapshots import why_no_snapshot
from shared.db.pool import Row, Tx
from shared.definitions.connections.base import Capability
from shared.definitions.parsing import Json

_SEARCHED_SOURCES = """SELECT j.name, s.spec FROM jobs j JOIN steps s ON s.job_id = j.id
                       WHERE j.import_id = %s AND s.removed_at IS NULL
                         AND s.spec->>'path' IS NOT NULL AND s.kind = 'pickup'"""


class Imports(Definitions):
    noun, schema, filters = "import", ImportSchema, OwnedQuery
    visible = f"""
        SELECT i.*, u.name AS owner, c.name AS connection
        FROM imports i JOIN users u ON u.id = i.owner_id JOIN connections c ON c.id = i.connection_id
        WHERE {owned("i.owner_id")}"""
    uses = Uses({"job": "import_id = %(id)s"})

    def document(self, row: Row) -> Json:
        return {"name": row["name"], "owner": row["owner"], "connection": row["connection"], **row["spec"]}

    def store(self, tx: Tx, document: Json, current: Row | None, force: bool) -> int:
        spec = dict(document)
        name, owner = spec.pop("name"), resolve_owner(tx, spec.pop("owner"), current)
        bound = []
        if current and current["owner_id"] == owner["id"]:
            bound = [current["connection_id"]]
        elif (
            current and tx.execute("SELECT FROM jobs WHERE import_id = %s LIMIT 1", [current["id"]]).rowcount
        ):
            raise invalid("owner", "A job of the present owner uses this import.")
        if current and spec["mode"] == "replace_batch":
            for job in tx.execute(_SEARCHED_SOURCES, [current["id"]]):
                if reason := why_no_snapshot(job["spec"]):
                    raise invalid("mode", f"This needs a whole snapshot, but the job {job['name']} {reason}")
        connection_id = resolve_connection(
            tx, "connection", spec.pop("connection"), owner, [Capability.IMPORT], bound
        )
        values = {"name": name, "owner_id": owner["id"], "connection_id": connection_id, "spec": spec}
        return write_row(tx, "imports", values, current)
