"""The facts of a notice, the same for a mail and a webhook."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from shared.db.pool import Tx, one
from shared.definitions import kinds
from shared.definitions.parsing import Json, parse
from shared.endpoints.paths import from_bytes
from shared.errors import MOST_LISTED, printable
from shared.runs import file_states
from shared.runs.file_states import State
from shared.runs.notice_types import Envelope, RunNotice
from shared.runs.records import Job, Run, RunError, Status

_ATTEMPTS_LISTED = 20

_FILES_OF_PER_FILE_STEP = """
    SELECT f.id, f.name, f.size, f.sha256, w.status FROM file_steps w JOIN files f ON f.id = w.file_id
    WHERE w.run_id = %(run)s ORDER BY f.id"""
_FILES_OF_KIND = {
    kinds.PICKUP: """
        SELECT id, name, size, sha256, 'taken' AS status FROM files
        WHERE id = ANY(%(only)s::bigint[]) OR %(only)s::bigint[] IS NULL AND run_id = %(run)s ORDER BY id""",
    kinds.DELIVERY: """
        SELECT f.id, f.name, f.size, f.sha256, d.status, d.path, d.evidence, d.unconfirmed, d.collection
        FROM deliveries d JOIN files f ON f.id = d.file_id
        WHERE (d.run_id = %(run)s OR %(failed)s AND d.step_id = %(step)s AND d.status = 'waiting')
          AND NOT (%(success)s AND d.evidence IS NOT DISTINCT FROM 'inferred')
          AND (%(only)s::bigint[] IS NULL OR f.id = ANY(%(only)s)) ORDER BY d.id""",
    kinds.IMPORT: """
        SELECT f.id, f.name, f.size, f.sha256, l.status FROM loads l JOIN files f ON f.id = l.file_id
        WHERE l.run_id = %(run)s OR %(failed)s AND l.step_id = %(step)s AND l.status = 'waiting'
        ORDER BY l.id""",
}


@dataclass(frozen=True)
class ListedAttempt:
    number: int
    started_at: datetime
    finished_at: datetime | None
    error: RunError | None


@dataclass(frozen=True)
class Report:
    id: str
    """The same on each repeat."""
    event: str
    happened_at: datetime
    job: Job
    zone: ZoneInfo
    run: Run
    target: str | None
    is_export: bool
    will_resume: bool
    """Whether Packhorse will try the waiting files again by itself."""
    failing_since: datetime | None
    """The first failure of the step's outage, while that lasts."""
    attempts: list[ListedAttempt]
    """The latest ones."""
    files: list[Json]
    """As a webhook gets them. Their fields depend on the kind of run."""
    states: dict[int, State]
    """Each file's state at the run's step, by the file's id."""
    more_files: bool
    repeats: int
    """How many failures like this one have gone unmailed."""
    link: str


def _listed(file: Json) -> Json:
    """Only a file that went to a mailbox has a `collection`."""
    listed = {name: value for name, value in file.items() if name != "collection" or value}
    return listed | {"path": printable(from_bytes(file["path"]))} if file.get("path") else listed


def gather(tx: Tx, job: Job, notice_run: Run, url: str) -> Report:
    notice = notice_run.params_as(RunNotice)
    # The last run of a removed target names its step only in its params.
    select = """SELECT r.*, now(), s.name AS target, s.resume_at IS NOT NULL AS will_resume,
                       s.spec @> '{"type": "export"}' AS is_export,
                       (SELECT since FROM outages WHERE step_id = s.id AND since <= r.finished_at)
                FROM runs r JOIN steps s ON s.id = coalesce(r.step_id, (r.params->>'step_id')::bigint)
                WHERE r.id = %s"""
    row = one(tx.execute(select, [notice_run.parent_id]))
    run = Run.from_row(row)
    select = """SELECT *, row_number() OVER (ORDER BY started_at) AS number FROM attempts WHERE run_id = %s
                ORDER BY started_at DESC LIMIT %s"""
    attempts = [parse(ListedAttempt, each) for each in tx.execute(select, [run.id, _ATTEMPTS_LISTED])][::-1]
    values = {
        "run": run.id,
        "step": run.step_id,
        "failed": run.status is Status.FAILED or notice.event == "transfer.held_back",
        "success": notice.event == "transfer.succeeded",
        "only": notice.file_ids,
    }
    listing = _FILES_OF_PER_FILE_STEP if run.kind.is_per_file else _FILES_OF_KIND.get(run.kind)
    files = tx.execute(f"{listing} LIMIT {MOST_LISTED + 1}", values).fetchall() if listing else []
    return Report(
        id=notice_run.params_as(Envelope).id,
        event=notice.event,
        happened_at=notice_run.due_at,
        job=job,
        zone=ZoneInfo(job.timezone),
        run=run,
        target=row["target"],
        is_export=row["is_export"],
        will_resume=row["will_resume"],
        failing_since=row["since"],
        attempts=attempts,
        files=[_listed(file) for file in files[:MOST_LISTED]],
        states={
            state.file_id: state
            for state in file_states.read(tx, [file["id"] for file in files])
            if (state.kind, state.target) == (run.kind.name, row["target"])
        },
        more_files=len(files) > MOST_LISTED,
        repeats=notice.repeats,
        link=f"{url}/#/runs/{run.id}",
    )
