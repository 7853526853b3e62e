"""The types of connection. The API, the console and the command line learn them from `TYPES`."""

from collections.abc import Mapping
from typing import Any

from shared.definitions.connections.agent import AgentConnection
from shared.definitions.connections.base import Capability, Connection, Role
from shared.definitions.connections.buckets import AzureBlobConnection, S3Connection
from shared.definitions.connections.checks import ClamdConnection, HttpCheckConnection
from shared.definitions.connections.databases import MysqlConnection, PostgresConnection
from shared.definitions.connections.ftp import FtpConnection, FtpesConnection, FtpsConnection
from shared.definitions.connections.local import LocalConnection
from shared.definitions.connections.mailbox import MailboxConnection
from shared.definitions.connections.sftp import SftpConnection
from shared.definitions.connections.smb import SmbConnection
from shared.definitions.connections.webhook import WebhookConnection
from shared.definitions.parsing import parse
from shared.errors import Code, Failure

TYPES: dict[str, type[Connection]] = {
    kind.type: kind
    for kind in (  # In the order in which the console offers them.
        SftpConnection,
        FtpesConnection,
        FtpsConnection,
        FtpConnection,
        SmbConnection,
        S3Connection,
        AzureBlobConnection,
        LocalConnection,
        AgentConnection,
        MailboxConnection,
        PostgresConnection,
        MysqlConnection,
        WebhookConnection,
        ClamdConnection,
        HttpCheckConnection,
    )
}


def read_connection(values: Mapping[str, Any]) -> Connection:
    """`values` holds the id, name, type and settings. Secrets may be left out where nothing logs in."""
    if values["type"] not in TYPES:
        raise Failure(Code.UNSUPPORTED, f"This version of Packhorse has no {values['type']} connections.")
    return parse(TYPES[values["type"]], values)


def types_with(*abilities: Role | Capability) -> list[str]:
    """The names of the types that have one of these roles or capabilities."""
    return [name for name, kind in TYPES.items() if {kind.role, *kind.capabilities} & set(abilities)]
