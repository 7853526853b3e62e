"""Whose jobs, imports, keys, counters and agents the caller may see, and unless an auditor, change.

The functions return SQL conditions, whose placeholders `Caller.sees` fills.
"""

from gateway.api.access import caller


def owned(owner_id: str) -> str:
    """The caller may see what belongs to the user or team whose id is the SQL expression `owner_id`."""
    return f"(%(sees_all)s OR {owner_id} = ANY(%(owners)s::bigint[]))"


def of_owned_job(job_id: str) -> str:
    """The same for a row that names its job. An admin's or auditor's query does not read the jobs at all."""
    return f"(%(sees_all)s OR {job_id} IN (SELECT id FROM jobs WHERE {owned('owner_id')}))"


def of_owned_step(step_id: str) -> str:
    steps = f"SELECT s.id FROM steps s JOIN jobs j ON j.id = s.job_id WHERE {owned('j.owner_id')}"
    return f"(%(sees_all)s OR {step_id} IN ({steps}))"


def is_owned(owner_id: int) -> bool:
    """`owned`, for a row that has been read already."""
    return caller().sees_all or owner_id in caller().owner_ids
