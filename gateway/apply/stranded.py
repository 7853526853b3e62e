"""The active jobs whose owners may not use a connection that they need, so that an apply can warn of more."""

from shared.db.accounts import may_use_connection
from shared.db.pool import Tx
from shared.runs.pauses import STEP_CONNECTIONS

_STRANDED = f"""
    SELECT DISTINCT j.id AS job_id, c.id AS connection_id,
           j.name AS job, u.name AS owner, c.name AS connection
    FROM ({STEP_CONNECTIONS}) needs JOIN jobs j ON j.id = needs.job_id AND j.active
    JOIN users u ON u.id = j.owner_id JOIN connections c ON c.id = needs.connection_id
    WHERE NOT {may_use_connection("c.id", "u.id", "u.role")} ORDER BY job, connection"""


def warnings(tx: Tx) -> dict[tuple[int, int], str]:
    return {
        (row["job_id"], row["connection_id"]): (
            f"The job {row['job']} will fail, since its owner {row['owner']} may no longer use the "
            f"connection {row['connection']}."
        )
        for row in tx.execute(_STRANDED)
    }
