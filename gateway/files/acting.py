"""How each action on a file begins and ends."""

from gateway.audit import trail
from gateway.files import queries
from gateway.jobs.queries import Jobs
from shared.db.pool import Row, Tx
from shared.definitions.parsing import Json
from shared.runs import successes


def locked_file(tx: Tx, file_id: int) -> Row:
    """The file as it is once its job's row is locked."""
    Jobs().get(tx, queries.get_file(tx, file_id)["job_id"], lock=True)
    return queries.get_file(tx, file_id)


def audited(tx: Tx, action: str, file: Row, target: str | None = None, **details: object) -> Json:
    """Record the action, and return the file as it now is."""
    details.pop("seen", None)
    trail.record(tx, action, "file", file, None, job_id=file["job_id"], target=target, **details)
    successes.look_again(tx, file["job_id"])
    return queries.get_file(tx, file["id"])
