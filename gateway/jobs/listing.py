"""The filters of the list of jobs that are more than a column's value."""

from gateway.api.paging import find_page, in_any_case
from shared.db.pool import Tx
from shared.definitions.parsing import Json

_CONNECTION = "(SELECT id FROM connections WHERE name = %(connection)s)"
_USES_CONNECTION = f"""j.id IN (
    SELECT job_id FROM steps WHERE connection_id = {_CONNECTION} AND removed_at IS NULL
    UNION ALL SELECT job_id FROM job_webhooks WHERE connection_id = {_CONNECTION}
    UNION ALL SELECT job_id FROM job_checkers WHERE connection_id = {_CONNECTION}
    UNION ALL SELECT jobs.id FROM jobs JOIN imports i ON i.id = import_id
              WHERE i.connection_id = {_CONNECTION})"""


def list_jobs(tx: Tx, visible: str, query: Json) -> Json:
    """`visible` ends in a WHERE clause on the jobs `j`."""
    part, connection = query.pop("search", "").strip(), query.pop("connection", None)
    conditions = [visible, part and "j.name ~ %(pattern)s", connection and _USES_CONNECTION]
    select = " AND ".join(filter(None, conditions))
    return find_page(tx, select, query, pattern=in_any_case(part), connection=connection)
