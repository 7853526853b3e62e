"""What the pause of a connection touches."""

from gateway.api.access import caller
from gateway.api.ownership import owned
from shared.db.jump_hosts import reached_through
from shared.db.pool import Tx, one
from shared.definitions.parsing import Json
from shared.runs.pauses import STEP_CONNECTIONS

_MOST_LISTED = 1000

_TOUCHED = f"""
    WITH uses AS (
        SELECT job_id, step_id, CASE WHEN kind = 'delivery' THEN 'target ' || needs.name
                                     WHEN kind IN ('pickup', 'query') THEN 'source' ELSE kind END
                                || CASE WHEN c.id = %(id)s THEN '' ELSE ', through ' || c.name END AS use
        FROM ({STEP_CONNECTIONS}) needs JOIN connections c ON c.id = connection_id
        WHERE connection_id = ANY({reached_through("%(id)s")})
        UNION ALL SELECT job_id, NULL, 'webhook' FROM job_webhooks WHERE connection_id = %(id)s),
    listed AS (
        SELECT j.id, j.name, u.name AS owner, array_agg(use ORDER BY use) AS uses
        FROM uses JOIN jobs j ON j.id = job_id JOIN users u ON u.id = j.owner_id
        WHERE {owned("j.owner_id")} GROUP BY j.id, u.id ORDER BY j.name, j.id LIMIT {_MOST_LISTED})
    SELECT coalesce(jsonb_agg(listed ORDER BY name, id), '[]') AS jobs,
           (SELECT count(DISTINCT job_id) FROM uses) - count(*) AS more_jobs,
           (SELECT count(*) FROM runs WHERE status = 'running' AND lease_expires_at > now()
              AND step_id IN (SELECT step_id FROM uses)) AS running
    FROM listed"""


def touched(tx: Tx, connection_id: int) -> Json:
    return one(tx.execute(_TOUCHED, caller().sees | {"id": connection_id}))
