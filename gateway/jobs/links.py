"""The other jobs that a job names: those that it runs, and those that bring its targets' answers.

They have its owner. Documents hold their names, and rows their ids, so a job may be renamed.
"""

from collections.abc import Mapping

from gateway.api.problems import invalid
from gateway.api.uses import Uses
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json

# Two edits at once could each add half of a cycle, or one refer to the job that the other deletes.
_LOCK_LINKS = "SELECT pg_advisory_xact_lock(hashtext('packhorse run_on_failure'))"
_LEADS_BACK = """
    WITH RECURSIVE chain AS (
        SELECT %(start)s::bigint AS id
        UNION SELECT unnest(ARRAY[j.failure_job_id, j.success_job_id]) FROM jobs j JOIN chain USING (id))
    SELECT FROM chain WHERE id = %(job)s"""
_NAMES_IT = """(failure_job_id = %(id)s OR success_job_id = %(id)s
                OR id IN (SELECT job_id FROM steps WHERE answer_job_id = %(id)s AND removed_at IS NULL))"""
_BRINGS_FILES = "SELECT FROM steps WHERE job_id = %s AND kind = 'pickup' AND removed_at IS NULL"

USES = Uses(
    {"job": _NAMES_IT},
    "It is named in the run_on_failure, the run_on_success or an acknowledgement of {}. "
    "Change or delete {} first.",
)


def job_that_names(tx: Tx, job_id: int) -> str | None:
    tx.execute(_LOCK_LINKS)
    other = tx.execute(f"SELECT name FROM jobs WHERE {_NAMES_IT} LIMIT 1", {"id": job_id}).fetchone()
    return other["name"] if other else None


def resolve_follower(tx: Tx, field: str, document: Json, owner: Row, current: Row | None) -> int | None:
    """The job that `field` says to run."""
    if document[field] is None:
        return None
    if document[field] != document["name"]:
        id = _find(tx, field, document[field], owner)
        if not (current and tx.execute(_LEADS_BACK, {"start": id, "job": current["id"]}).rowcount):
            return id
    raise invalid(field, "This would make a cycle of jobs that run each other.")


def bind_answer_jobs(tx: Tx, job_id: int, targets: list[Json], owner: Row) -> list[Json]:
    """The targets, with ids in place of the names of the jobs that bring their answers."""
    stored = []
    for position, target in enumerate(targets):
        if not (wanted := target["acknowledgement"]):
            stored.append(target)
            continue
        field = f"targets.{position}.acknowledgement.job"
        id = _find(tx, field, wanted["job"], owner)
        if id == job_id:
            raise invalid(field, "Name another job: the one that picks up the partner's answers.")
        if not tx.execute(_BRINGS_FILES, [id]).rowcount:
            raise invalid(field, "That job only sets a counter, so it would bring no answer.")
        stored.append(target | {"acknowledgement": wanted | {"job": id}})
    return stored


def with_answer_job_name(target: Json, names: Mapping[str, str]) -> Json:
    wanted = target["acknowledgement"]
    return target | {"acknowledgement": wanted and wanted | {"job": names[str(wanted["job"])]}}


def _find(tx: Tx, field: str, name: str, owner: Row) -> int:
    tx.execute(_LOCK_LINKS)
    select = "SELECT id FROM jobs WHERE owner_id = %s AND name = %s AND deleted_at IS NULL"
    found = tx.execute(select, [owner["id"], name]).fetchone()
    if found is None:
        raise invalid(field, f"{owner['name']} has no job of this name.")
    return int(found["id"])
