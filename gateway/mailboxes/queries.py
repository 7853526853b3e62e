from gateway.api.ownership import owned
from gateway.api.paging import find, find_page
from gateway.api.problems import not_found
from gateway.connections.queries import Connections
from gateway.mailboxes.liveness import IS_BEING_WRITTEN, IS_CONNECTED, RUNNING_SERVERS
from shared.db.pool import Row, Tx, one
from shared.definitions.connections.mailbox import MailboxConnection
from shared.definitions.parsing import Json

_SERVER = f"""
    SELECT sftp_host AS host, sftp_port AS port, (SELECT count(*) FROM ({RUNNING_SERVERS}) s) AS running,
           ARRAY(SELECT public_key FROM host_keys ORDER BY name <> 'ssh-ed25519', name) AS host_keys
    FROM installation"""
_FIGURES = f"""
    SELECT (SELECT coalesce(sum(greatest(size, received)), 0)::bigint FROM mailbox_entries
            WHERE connection_id = %(id)s AND state IN ('partial', 'uploaded')) AS used_bytes,
           (SELECT count(*) FROM mailbox_logins l
            WHERE connection_id = %(id)s AND {IS_CONNECTED}) AS connected"""
_STEPS = """
    SELECT s.kind, s.spec, j.id AS job_id, j.name AS job, j.owner_id
    FROM steps s JOIN jobs j ON j.id = s.job_id
    WHERE s.connection_id = %s AND s.removed_at IS NULL ORDER BY s.id"""

_IS_OWN = f"({owned('j.owner_id')} IS TRUE)"
# An upload that has not been shown to the jobs yet may turn out to be anyone's.
_ENTRIES = f"""
    SELECT e.id, e.is_listed, e.is_marker, e.changed_at, e.store_key, e.sha256, e.delivery_id,
           greatest(e.size, e.received) AS size, d.collected_at, d.collect_by,
           CASE WHEN e.state = 'uploaded' THEN 'waiting'
                WHEN e.state = 'offered' AND d.collection = 'collected' THEN 'collected'
                WHEN e.state = 'offered' THEN 'offered'
                WHEN {IS_BEING_WRITTEN} THEN 'uploading' ELSE 'broke_off' END AS state,
           CASE WHEN e.state = 'uploaded' THEN coalesce(e.waits_for, 'handover') END AS waiting,
           CASE WHEN e.state <> 'offered' OR {_IS_OWN} THEN e.path END AS path,
           CASE WHEN {_IS_OWN} THEN j.id END AS job_id, CASE WHEN {_IS_OWN} THEN j.name END AS job,
           CASE WHEN {_IS_OWN} THEN d.file_id END AS file_id,
           %(caller_role)s <> 'auditor'
               AND ({_IS_OWN} OR e.state = 'partial' OR e.waits_for = 'job') IS TRUE AS is_callers
    FROM mailbox_entries e LEFT JOIN deliveries d ON d.id = e.delivery_id
    LEFT JOIN steps s ON s.id = e.step_id LEFT JOIN jobs j ON j.id = s.job_id
    WHERE e.connection_id = %(mailbox)s AND e.state IN ('partial', 'uploaded', 'offered')"""
_LOGINS = f"SELECT *, {IS_CONNECTED} AS connected FROM mailbox_logins l WHERE connection_id = %(mailbox)s"


def server(tx: Tx) -> Row:
    return one(tx.execute(_SERVER))


def get_mailbox(tx: Tx, id: int) -> Row:
    connection = Connections().get(tx, id)
    if connection["type"] != MailboxConnection.type:
        raise not_found("mailbox")
    return connection


def figures(tx: Tx, mailbox: Row) -> Row:
    return one(tx.execute(_FIGURES, {"id": mailbox["id"]}))


def steps_on(tx: Tx, mailbox: Row) -> list[Row]:
    return tx.execute(_STEPS, [mailbox["id"]]).fetchall()


def list_entries(tx: Tx, mailbox: Row, query: Json) -> Json:
    return find_page(tx, _ENTRIES, query, mailbox=mailbox["id"])


def get_entry(tx: Tx, mailbox: Row, id: int) -> Row:
    rows = find(tx, _ENTRIES, {"id": id}, mailbox=mailbox["id"])
    if not rows:
        raise not_found("entry")
    return rows[0]


def list_logins(tx: Tx, mailbox: Row, query: Json) -> Json:
    return find_page(tx, _LOGINS, query, mailbox=mailbox["id"])
