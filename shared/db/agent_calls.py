"""Where a worker and a site agent meet. The worker leaves a call, and a gateway passes it to the agent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from shared.agent_protocol.folder_calls import FolderAnswer, FolderCall
from shared.agent_protocol.folder_schemas import FolderAnswerSchema, FolderCallSchema
from shared.db.accounts import may_use_connection
from shared.db.pool import Tx, one

# A call comes again until it is answered, since the reply that carried it may have been lost.
_TAKE = """
    UPDATE agent_calls SET listener = %(listener)s WHERE id = (
        SELECT id FROM agent_calls
        WHERE %(user)s = ANY(user_ids) AND host = lower(%(host)s) AND answer IS NULL AND expires_at > now()
          AND coalesce(listener, %(listener)s) = %(listener)s
        ORDER BY asked_at LIMIT 1 FOR UPDATE)
    RETURNING id, request, date_part('epoch', expires_at - now()) AS seconds"""
_ANSWER = """UPDATE agent_calls SET answer = %s, request = ''
             WHERE id = %s AND %s = ANY(user_ids) AND listener = %s AND answer IS NULL"""
DROP_ABANDONED = "DELETE FROM agent_calls WHERE expires_at < now() - interval '1 minute'"


@dataclass(frozen=True)
class Taken:
    id: UUID
    call: FolderCall
    seconds_left: float


@dataclass(frozen=True)
class Ended:
    listener: UUID | None
    """None if no agent took the call."""
    answer: FolderAnswer | None


def awaits_agent(connection: str, owner_id: str) -> str:
    """A SQL condition: this row of `connections` is an agent's folder, and that agent is not listening."""
    return f"""({connection}.type = 'agent' AND NOT EXISTS (
        SELECT FROM agents WHERE user_id = {owner_id} AND listening_until > now()
          AND lower(host) = lower({connection}.spec->>'host')))"""


def pauses() -> Iterator[float]:
    """The seconds between looks at the table. They start short, since calls come in quick succession."""
    seconds = 0.003
    while True:
        yield seconds
        seconds = min(seconds * 1.3, 0.2)


def users_checked_by(tx: Tx, user_id: int, connection_id: int) -> list[int]:
    """That user and their teams, and for an admin all who may use the connection."""
    select = f"""
        SELECT u.id FROM users u, users asker WHERE asker.id = %s
          AND (u.id = asker.id OR u.id IN (SELECT team_id FROM team_members WHERE user_id = asker.id)
               OR asker.role = 'admin' AND {may_use_connection("%s", "u.id", "u.role")})"""
    return [row["id"] for row in tx.execute(select, [user_id, connection_id])]


def known_hosts(tx: Tx, user_ids: Sequence[int]) -> list[str]:
    """Of these users' agents, the last seen first."""
    select = """SELECT host FROM agents WHERE user_id = ANY(%s)
                GROUP BY host ORDER BY max(checked_in_at) DESC LIMIT 10"""
    return [row["host"] for row in tx.execute(select, [list(user_ids)])]


def post(
    tx: Tx, user_ids: Sequence[int], host: str, listener: UUID | None, call: FolderCall, timeout: timedelta
) -> UUID:
    insert = """INSERT INTO agent_calls (user_ids, host, listener, request, expires_at)
                VALUES (%s, lower(%s), %s, %s, now() + %s) RETURNING id"""
    values = [list(user_ids), host, listener, FolderCallSchema().dumps(call), timeout]
    id: UUID = one(tx.execute(insert, values))["id"]
    return id


def is_open(tx: Tx, id: UUID) -> bool:
    select = "SELECT FROM agent_calls WHERE id = %s AND answer IS NULL AND expires_at > now()"
    return bool(tx.execute(select, [id]).rowcount)


def end(tx: Tx, id: UUID) -> Ended:
    row = tx.execute("DELETE FROM agent_calls WHERE id = %s RETURNING listener, answer", [id]).fetchone()
    if row is None:
        return Ended(None, None)
    return Ended(row["listener"], FolderAnswerSchema().loads(row["answer"]) if row["answer"] else None)


def take(tx: Tx, user_id: int, host: str, listener: UUID) -> Taken | None:
    row = tx.execute(_TAKE, {"user": user_id, "host": host, "listener": listener}).fetchone()
    return Taken(row["id"], FolderCallSchema().loads(row["request"]), row["seconds"]) if row else None


def answer(tx: Tx, id: UUID, user_id: int, listener: UUID, answer: FolderAnswer) -> None:
    tx.execute(_ANSWER, [FolderAnswerSchema().dumps(answer), id, user_id, listener])
