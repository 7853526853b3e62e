"""Jobs in their thousands, copied in SQL from one that the API made."""

from tests.support.places import Place

YEARLY = {"type": "cron", "expression": "0 0 1 7 *"}


def define_polling_jobs(stack, count):
    """Jobs that each poll an empty local folder, and are not due. Returns their owner."""
    api, root = stack.user(), stack.folder / "empty"
    (root / "out").mkdir(parents=True, exist_ok=True)
    folder = Place(root, stack.lend({"name": "empty", "type": "local", "root": str(root)}, api))
    model = api.job(folder.source(), schedule=YEARLY)
    stack.sql(
        """WITH copies AS (
               INSERT INTO jobs (owner_id, name, active, spec)
               SELECT owner_id, name || '-' || n, active, spec FROM jobs, generate_series(2, %s) n
               WHERE id = %s RETURNING id)
           INSERT INTO steps (job_id, kind, connection_id, spec, schedule, next_run_at)
           SELECT copies.id, kind, connection_id, spec, schedule, next_run_at FROM copies, steps
           WHERE job_id = %s""",
        count,
        model["id"],
        model["id"],
    )
    stack.sql("ANALYZE")
    return api
