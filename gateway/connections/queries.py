from collections.abc import Collection

from gateway.api.access import caller
from gateway.api.context import services
from gateway.api.definitions import Definitions, write_row
from gateway.api.ownership import owned
from gateway.api.problems import ProblemCode, invalid, needs_force
from gateway.api.uses import Uses
from gateway.audit import trail
from gateway.connections import own_keys
from gateway.connections.kept_secrets import with_kept_secrets
from gateway.connections.own_database import own_database_error
from gateway.connections.schemas import ConnectionQuery, ConnectionSchema, defaults_of
from gateway.connections.via import resolve_via
from gateway.jobs import overlaps
from gateway.jobs.removal import require_no_leftovers
from gateway.pauses import fields as pause_fields
from shared.db import jump_hosts
from shared.db.accounts import may_use_connection
from shared.db.pool import Row, Tx, one
from shared.definitions.connections import TYPES, read_connection, types_with
from shared.definitions.connections.base import (
    Capability,
    Connection,
    FileConnection,
    InvalidSetting,
    OwnData,
    Role,
)
from shared.definitions.connections.mailbox import MailboxConnection
from shared.definitions.connections.sftp import SftpConnection
from shared.definitions.parsing import Json
from shared.mailboxes import entries
from shared.pickup import seen_files
from shared.runs import logins, pauses

_LENT = may_use_connection("c.id", "%(caller)s", "%(caller_role)s")
_JOBS_ON_IT = """
    SELECT job_id FROM steps WHERE connection_id = %(id)s
    UNION ALL SELECT job_id FROM job_webhooks WHERE connection_id = %(id)s
    UNION ALL SELECT job_id FROM job_checkers WHERE connection_id = %(id)s"""
_IN_USE = f"{_JOBS_ON_IT} UNION ALL SELECT id FROM imports WHERE connection_id = %(id)s LIMIT 1"
_SAME_USERNAME = """SELECT name FROM connections
                    WHERE type = 'mailbox' AND lower(spec->>'username') = lower(%s) AND id <> %s"""


class Connections(Definitions):
    noun, schema, filters = "connection", ConnectionSchema, ConnectionQuery
    writers = ("admin",)
    visible = f"""
        SELECT c.*, ARRAY(SELECT u.name FROM connection_users JOIN users u ON u.id = user_id
                          WHERE connection_id = c.id ORDER BY u.name) AS users,
               ARRAY(SELECT u.name FROM connection_users JOIN users u ON u.id = user_id
                     WHERE connection_id = c.id AND {owned("u.id")} ORDER BY u.name) AS callers_loans,
               (SELECT name FROM connections WHERE id = c.via_id) AS via, {pauses.is_on("c")} AS paused
        FROM connections c WHERE (%(sees_all)s OR {_LENT})"""
    uses = Uses(
        {"job": f"id IN ({_JOBS_ON_IT})", "import": "connection_id = %(id)s", "connection": "via_id = %(id)s"}
    )

    def document(self, row: Row) -> Json:
        return {
            "name": row["name"],
            "type": row["type"],
            "users": row["users"],
            **_spec(row),
            **_secrets(row),
        }

    def reply(self, row: Row) -> Json:
        users = row["users"] if caller().sees_all else row["callers_loans"]
        secrets = services().vault.try_open(row["secrets"])
        reply = {**row, **_spec(row), "users": users, "secrets": sorted(secrets or ())}
        reply |= own_keys.describe(row, secrets) | pause_fields.shown(row)
        if secrets is None:
            return reply | {"address": None, "secrets_unreadable": True}
        return reply | {"address": read_connection(reply | secrets).address}

    def changes(self, before: Row | None, after: Row | None) -> Json:
        old, new = (pause_fields.shown(row) if row else pause_fields.NO_PAUSE for row in (before, after))
        return super().changes(before, after) | trail.changes_between(old, new)

    def secrets(self, row: Row) -> Collection[str]:
        return _secrets(row).keys()

    def keep_secrets(self, document: Json, current: Row) -> Json:
        return with_kept_secrets(document, current["type"], services().vault.try_open(current["secrets"]))

    def store(self, tx: Tx, document: Json, current: Row | None, force: bool) -> int:
        pause = pause_fields.take_from(document)
        if isinstance(request := document.get("private_key"), dict):
            document = document | {"private_key": own_keys.requested_key(request, current)}
        spec = dict(document)
        name, kind, users = spec.pop("name"), spec.pop("type"), spec.pop("users")
        via_id = resolve_via(tx, spec.pop("via", None), kind, current)
        connection = read_connection(document | {"id": current["id"] if current else 0} | _route(tx, via_id))
        spec = {key: value for key, value in spec.items() if key not in connection.secret_names()}
        stored = _secrets(current) if current and current["type"] == kind else {}
        secrets = connection.secrets_to_store(stored)
        _validate(tx, connection, is_new_login=not current or secrets != stored)
        if current and kind != current["type"] and MailboxConnection.type in (kind, current["type"]):
            raise invalid("type", "A mailbox can't become another type, nor the reverse. Make a new one.")
        if isinstance(connection, MailboxConnection):
            _require_free_username(tx, connection)
        if current and not _can_replace(kind, current["type"]) and tx.execute(_IN_USE, current).rowcount:
            raise invalid("type", f"Jobs or imports use this connection as a {current['type']} one.")
        if public_key := own_keys.public_half(secrets):
            spec["public_key"] = public_key
        values = {"name": name, "type": kind, "spec": spec, "secrets": services().vault.seal(secrets)}
        id = write_row(tx, "connections", values | {"via_id": via_id}, current)
        _lend(tx, id, users)
        pause_fields.store(tx, "connections", id, pause, "UTC")
        # A pause or a resume alone mends nothing, so it must not have a refused login tried again.
        if current and not (pause and self.document(self.get(tx, id)) == self.document(current)):
            former = read_connection(current | current["spec"] | _route(tx, current["via_id"]))
            _follow_edit(tx, former, connection)
        return id

    def remove(self, tx: Tx, current: Row, force: bool) -> None:
        if not force and not tx.execute(_IN_USE, current).rowcount:
            require_no_leftovers(tx, current["id"])
            _require_empty_mailbox(tx, current["id"])
        super().remove(tx, current, force)


def resolve_connection(
    tx: Tx,
    field: str,
    name: str,
    owner: Row,
    needs: Collection[Role | Capability],
    bound: Collection[int] = (),
) -> int:
    """The id of a connection that `owner` may use.

    One that is `bound` already passes even if it has been taken back, so that a job can still be edited;
    the claim is what stops it from running.
    """
    select = f"""SELECT id, type FROM connections c
                 WHERE name = %(name)s AND ({_LENT} OR id = ANY(%(bound)s)) FOR KEY SHARE"""
    values = {"name": name, "caller_role": owner["role"], "caller": owner["id"], "bound": list(bound)}
    connection = tx.execute(select, values).fetchone()
    if connection is None:
        raise invalid(field, f"{owner['name']} may use no connection of this name.")
    if connection["type"] not in (types := types_with(*needs)):
        raise invalid(field, f"This is a {connection['type']} connection; it must be {' or '.join(types)}.")
    return int(connection["id"])


def _validate(tx: Tx, connection: Connection, is_new_login: bool) -> None:
    own = OwnData(
        services().private_folders,
        lambda url: own_database_error(url, tx.info.dbname) if is_new_login else None,
    )
    try:
        connection.validate(own)
    except InvalidSetting as error:
        raise invalid(error.name, str(error)) from None


def _require_free_username(tx: Tx, mailbox: MailboxConnection) -> None:
    if other := tx.execute(_SAME_USERNAME, [mailbox.username, mailbox.id]).fetchone():
        raise invalid("username", f"The mailbox {other['name']} has this user name.")


def _require_empty_mailbox(tx: Tx, connection_id: int) -> None:
    if names := entries.names_of_files_to_pass_on(tx, connection_id):
        reason = f"The mailbox holds files that no job has taken, or that nobody has collected: {names}."
        raise needs_force(ProblemCode.FILES_WAITING, reason, "Remove them, or give them up with ?force=true.")


def _route(tx: Tx, via_id: int | None) -> Json:
    return jump_hosts.as_settings(jump_hosts.chain(tx, via_id))


def _follow_edit(tx: Tx, former: Connection, edited: Connection) -> None:
    entries.look_again(tx, [edited.id])
    logins.note_edit(tx, edited.id)
    if (
        isinstance(former, FileConnection)
        and isinstance(edited, FileConnection)
        and former.location != edited.location
    ):
        moved = [edited.id]
        if (
            isinstance(former, SftpConnection)
            and isinstance(edited, SftpConnection)
            and former.onward_route != edited.onward_route
        ):
            moved = one(tx.execute(f"SELECT {jump_hosts.reached_through('%s')} AS ids", moved))["ids"]
        for id in moved:
            overlaps.check_jobs_on(tx, id)
        steps = tx.execute("SELECT id FROM steps WHERE connection_id = ANY(%s)", [moved])
        seen_files.recheck_moved(tx, [step["id"] for step in steps])


def _spec(row: Row) -> Json:
    defaults = defaults_of(TYPES[row["type"]]) if row["type"] in TYPES else {}
    stored = {name: value for name, value in row["spec"].items() if name != "public_key"}
    return defaults | stored | ({"via": row["via"]} if row["via"] else {})


def _secrets(row: Row) -> dict[str, str]:
    """Those that can be read. `keep_secrets` protects the others."""
    return services().vault.try_open(row["secrets"]) or {}


def _can_replace(new_type: str, old_type: str) -> bool:
    """Any type that holds files can stand in for another. A database can't, since their SQL differs."""
    return new_type == old_type or TYPES[new_type].role is TYPES[old_type].role is Role.FILES


def _lend(tx: Tx, connection_id: int, names: list[str]) -> None:
    users = tx.execute("SELECT id, name FROM users WHERE name = ANY(%s) FOR KEY SHARE", [names]).fetchall()
    if unknown := set(names) - {user["name"] for user in users}:
        raise invalid("users", f"No user or team is named {min(unknown)}.")
    tx.execute("DELETE FROM connection_users WHERE connection_id = %s", [connection_id])
    tx.execute(
        "INSERT INTO connection_users SELECT %s, unnest(%s::bigint[])",
        [connection_id, [user["id"] for user in users]],
    )
