from collections.abc import Collection

from gateway.api.access import caller
from gateway.api.definitions import Definitions
from shared.db.pool import Row, Tx


def take_turn(tx: Tx) -> None:
    """Two applies at once would both create what is missing, and one of them fail."""
    tx.execute("SELECT pg_advisory_xact_lock(hashtext('packhorse apply'))")


def lock_named(tx: Tx, kind: Definitions, names: Collection[str]) -> list[Row]:
    named = f"FROM ({kind.visible}) visible WHERE name = ANY(%(names)s)"
    values = caller().sees | {"names": list(names)}
    lock = f"SELECT FROM {kind.noun}s WHERE id IN (SELECT id {named}) ORDER BY id FOR NO KEY UPDATE"
    tx.execute(lock, values, prepare=False)
    return tx.execute(f"SELECT * {named}", values, prepare=False).fetchall()


def add_to_project(tx: Tx, project: str, kind: Definitions, ids: list[int]) -> None:
    insert = "INSERT INTO project_definitions SELECT %s, %s, unnest(%s::bigint[]) ON CONFLICT DO NOTHING"
    tx.execute(insert, [project, kind.noun, ids])


def lock_project(tx: Tx, project: str, kind: Definitions) -> list[Row]:
    """The project's definitions that the caller may see. One `is_shared` if another project has it too."""
    held = "SELECT definition_id FROM project_definitions WHERE kind = %(kind)s AND project"
    ours = f"FROM ({kind.visible}) visible WHERE id IN ({held} = %(project)s)"
    values = caller().sees | {"kind": kind.noun, "project": project}
    lock = f"SELECT FROM {kind.noun}s WHERE id IN (SELECT id {ours}) ORDER BY id FOR NO KEY UPDATE"
    tx.execute(lock, values, prepare=False)
    select = f"SELECT *, id IN ({held} <> %(project)s) AS is_shared {ours} ORDER BY name, id"
    return tx.execute(select, values, prepare=False).fetchall()


def remove_from_project(tx: Tx, project: str, kind: Definitions, id: int) -> None:
    delete = "DELETE FROM project_definitions WHERE (project, kind, definition_id) = (%s, %s, %s)"
    tx.execute(delete, [project, kind.noun, id])


def use_one_snapshot(tx: Tx) -> None:
    tx.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")


def all_visible(tx: Tx, kind: Definitions) -> list[Row]:
    select = f"SELECT * FROM ({kind.visible}) visible ORDER BY name, id"
    return tx.execute(select, caller().sees, prepare=False).fetchall()
