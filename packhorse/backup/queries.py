"""The SQL of backup and restore. It must also fit the schemas of earlier releases."""

import re
from datetime import datetime

from psycopg import sql

from packhorse.backup.manifest import StoredCopy
from shared.db.migrate import migrations
from shared.db.pool import Tx, one
from shared.endpoints.paths import from_bytes
from shared.errors import printable

_COPIES = """
    SELECT store_key AS key, name, size, sha256, false AS can_be_remade
    FROM files WHERE expired_at IS NULL
    UNION ALL SELECT packed_key, name, packed_size, NULL, true
              FROM deliveries d JOIN files f ON f.id = file_id
              WHERE status = 'waiting' AND packed_key IS NOT NULL"""
# An entry's copy is a loose key, unless it is a file's own. The part of an upload is listed one byte short.
_MAILBOX_COPIES = """
    SELECT key, path, CASE state WHEN 'partial' THEN e.size + 1 ELSE e.size END AS size,
           CASE state WHEN 'uploaded' THEN sha256 END AS sha256
    FROM mailbox_entries e JOIN (SELECT key FROM loose_keys) loose ON key = store_key"""
_TABLES = """
    SELECT concat_ws('.', nullif(schemaname, current_schema()), tablename) AS name
    FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"""
_DEFINITIONS = """
    SELECT (SELECT count(*) FROM jobs) AS jobs, (SELECT count(*) FROM connections) AS connections,
           (SELECT count(*) FROM keys) AS keys, (SELECT count(*) FROM counters) AS counters,
           (SELECT nullif(count(*), 1) FROM users) AS users"""


def begin_snapshot(tx: Tx) -> tuple[str, datetime]:
    """Its name, for pg_dump, and its time. It lasts for as long as the transaction does."""
    tx.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
    tx.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    row = one(tx.execute("SELECT pg_export_snapshot() AS name, now()"))
    return row["name"], row["now"]


def needed_copies(tx: Tx) -> list[StoredCopy]:
    copies = [StoredCopy(**row) for row in tx.execute(_COPIES)]
    if _has_table(tx, "mailbox_entries"):
        copies += [
            StoredCopy(row["key"], printable(from_bytes(row["path"])), row["size"], row["sha256"])
            for row in tx.execute(_MAILBOX_COPIES)
        ]
    return list(dict.fromkeys(copies))


def sealed_secrets(tx: Tx) -> list[bytes]:
    select = "SELECT secrets FROM connections UNION SELECT secrets FROM keys"
    for table in ("host_keys", "zip_passwords"):
        if _has_table(tx, table):
            select += f" UNION SELECT secrets FROM {table}"
    return [row["secrets"] for row in tx.execute(select)]


def drop_host_keys(tx: Tx) -> bool:
    """Return whether there were any. The next SFTP server to start makes new ones."""
    return _has_table(tx, "host_keys") and tx.execute("DELETE FROM host_keys").rowcount > 0


def contents(tx: Tx) -> list[str]:
    """What a restore would destroy. Packhorse's empty tables and its first admin don't count."""
    tables = {row["name"] for row in tx.execute(_TABLES)}
    found = [f"the table {name}" for name in sorted(tables - {"migrations", *_created("TABLE")})[:5]]
    if "migrations" in tables and not found:
        found += [f"{noun} ({count})" for noun, count in one(tx.execute(_DEFINITIONS)).items() if count]
    elif tables and not found:
        found.append(f"the table {min(tables)}")
    return found


def drop_schema(tx: Tx) -> None:
    for kind, names in (("TABLE", ["migrations", *_created("TABLE")]), ("FUNCTION", _created("FUNCTION"))):
        listed = sql.SQL(", ").join(map(sql.Identifier, names))
        tx.execute(sql.SQL("DROP {} IF EXISTS {} CASCADE").format(sql.SQL(kind), listed))


def _has_table(tx: Tx, name: str) -> bool:
    return one(tx.execute("SELECT to_regclass(%s) AS found", [name]))["found"] is not None


def _created(kind: str) -> list[str]:
    scripts = b"\n".join(migration.script for migration in migrations()).decode()
    return sorted(
        set(re.findall(rf"^CREATE (?:OR REPLACE |UNLOGGED )?{kind} (\w+) ?\(", scripts, re.MULTILINE))
    )
