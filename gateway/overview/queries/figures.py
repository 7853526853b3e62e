"""The overview's counts and plain lists."""

from gateway.api.ownership import of_owned_job, of_owned_step, owned
from gateway.overview.queries.scope import STEPS
from shared.db.accounts import may_use_connection
from shared.runs.ledger import WAITING_FILES

WAITING = f"""
    SELECT *, (SELECT arrived_at FROM files WHERE id = oldest) AS since FROM ({STEPS}) s JOIN (
        SELECT step_id, count(*) AS files, min(file_id) AS oldest FROM ({WAITING_FILES}) w GROUP BY step_id
    ) backlog USING (step_id)
    ORDER BY oldest, step_id LIMIT %(most)s"""
WAITING_FILE_COUNT = f"""
    SELECT count(DISTINCT file_id) AS files FROM ({WAITING_FILES}) w
    WHERE %(sees_all)s OR step_id IN (SELECT step_id FROM ({STEPS}) s)"""

UNCONFIRMED = f"""
    SELECT s.*, d.file_id, f.name AS file, d.unconfirmed, coalesce(d.finished_at, f.arrived_at) AS since
    FROM deliveries d JOIN ({STEPS}) s USING (step_id) JOIN files f ON f.id = d.file_id
    WHERE d.unconfirmed IS NOT NULL ORDER BY d.id LIMIT %(most)s"""

_TAKEN = f"""
    SELECT date_trunc('hour', arrived_at) AS hour, count(*) AS taken, sum(size) AS bytes FROM files
    WHERE arrived_at >= %(first_hour)s AND parent_id IS NULL
      AND {of_owned_job("job_id")}
    GROUP BY 1"""
_DELIVERED = f"""
    SELECT date_trunc('hour', finished_at) AS hour, count(*) AS delivered FROM deliveries
    WHERE status = 'delivered' AND finished_at >= %(first_hour)s
      AND {of_owned_step("step_id")}
    GROUP BY 1"""
ACTIVITY = f"""
    SELECT hour, coalesce(taken, 0) AS taken, coalesce(delivered, 0) AS delivered, coalesce(bytes, 0) AS bytes
    FROM generate_series(%(first_hour)s, now(), '1 hour') hour
    LEFT JOIN ({_TAKEN}) t USING (hour) LEFT JOIN ({_DELIVERED}) d USING (hour) ORDER BY hour"""
OUTSET = f"""
    SELECT count(*) AS jobs, date_trunc('hour', now()) - interval '23 hours' AS first_hour
    FROM jobs j WHERE deleted_at IS NULL AND {owned("j.owner_id")}"""

_HAS_TOTAL = f"""SELECT FROM run_totals
                 WHERE (%(sees_all)s OR job_id = ANY(ARRAY(SELECT id FROM jobs WHERE {owned("owner_id")})))"""
IS_UNDER_WAY = f"""
    SELECT EXISTS ({_HAS_TOTAL} AND (kind IN ('delivery', 'import') AND files > 0
                                     OR kind = 'query' AND status = 'succeeded')) AS yes"""
FIRST_STEPS = f"""
    SELECT (SELECT max(id) FROM connections c WHERE type <> 'webhook'
              AND {may_use_connection("c.id", "%(caller)s", "%(caller_role)s")}) AS connection_id,
           EXISTS (SELECT FROM run_totals WHERE job_id = 0 AND kind = 'check' AND status = 'succeeded'
                     AND {owned("user_id")}) AS is_tested,
           (SELECT max(job_id) FROM ({STEPS}) s WHERE kind IN ('delivery', 'import', 'query')) AS job_id,
           EXISTS ({_HAS_TOTAL} AND kind = 'pickup' AND files > 0) AS has_file"""
