"""Jobs, steps, runs and connections, as they stood when their rows were read.

Stored JSON is parsed when it is first asked for. That keeps claims quick, and lets a job whose spec can't be
parsed still be locked, failed and reported.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal, Self, TypeVar, cast

from shared.db.pool import Row
from shared.definitions import kinds
from shared.definitions.kinds import Kind
from shared.definitions.parsing import Json, parse
from shared.errors import Code
from shared.scheduling.retry import policy_of
from shared.scheduling.rules import Calendar, Retry, Schedule

T = TypeVar("T")
Notify = Literal["always", "digest", "on_error", "never"]


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    RETRYING = "retrying"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Trigger(StrEnum):
    SCHEDULE = "schedule"
    MANUAL = "manual"
    ARRIVAL = "arrival"
    UPLOAD = "upload"
    FAILURE = "failure"
    """Another job failed, and names this one as its `run_on_failure`."""
    SUCCESS = "success"
    """Another job's files have gone through, and it names this one as its `run_on_success`."""
    RESUME = "resume"
    """Another try at the files that a failed run left waiting."""
    EVENT = "event"


@dataclass(frozen=True)
class Job:
    id: int
    name: str
    owner_id: int | None
    active: bool
    import_id: int | None
    counter_id: int | None
    failure_job_id: int | None
    success_job_id: int | None
    deleted_at: datetime | None
    spec: Json

    @classmethod
    def from_row(cls, row: Row) -> Self:
        return cls(**_columns(cls, row))

    @cached_property
    def calendar(self) -> Calendar:
        return parse(Calendar, self.spec)

    @property
    def timezone(self) -> str:
        return str(self.spec["timezone"])

    @property
    def notify(self) -> Notify:
        return cast(Notify, self.spec["notify"])

    @property
    def notify_also(self) -> list[str]:
        return list(self.spec["notify_also"])

    @property
    def required_os_user(self) -> str | None:
        """The only user of the operating system whose agent may do the job, if there is such a rule."""
        return self.spec["os_user"] if self.spec["exit_on_os_user_mismatch"] else None

    def retry_policy(self, step: "Step") -> Retry:
        return policy_of(self.spec, step.spec)


@dataclass(frozen=True)
class Step:
    id: int
    job_id: int
    kind: Kind
    name: str | None
    """Only a target has one."""
    connection_id: int | None
    spec: Json
    """In a claim, an import step has its import's spec and connection. Elsewhere it has neither."""
    schedule_spec: Json
    next_run_at: datetime | None
    last_started_at: datetime | None
    surveyed: bool
    failing_code: str | None
    failure_mailed_at: datetime | None
    failures_folded: int
    resume_at: datetime | None
    resume_up_to: int | None

    @classmethod
    def from_row(cls, row: Row) -> Self:
        """The row may have come as JSON, where times are text."""
        times = {
            name: datetime.fromisoformat(row[name])
            for name in ("next_run_at", "last_started_at", "failure_mailed_at", "resume_at")
            if isinstance(row[name], str)
        }
        converted = {"kind": kinds.BY_NAME[row["kind"]], "schedule_spec": row["schedule"], **times}
        return cls(**_columns(cls, row | converted))

    @cached_property
    def definition(self) -> object:
        return parse(cast(type, self.kind.definition), self.spec)

    def definition_as(self, expected: type[T]) -> T:
        assert isinstance(self.definition, expected), f"This {self.kind.name} is no {expected.__name__}."
        return self.definition

    @cached_property
    def schedule(self) -> Schedule:
        return parse(Schedule, self.schedule_spec)

    @property
    def runs_on_arrival(self) -> bool:
        return bool(self.schedule_spec["type"] == "on_arrival")

    @property
    def takes_existing_files(self) -> bool:
        return self.spec.get("existing") == "take"

    @property
    def stored_layers(self) -> list[Json]:
        """Its `pack` or `unpack` exactly as stored, to tell whether that has changed."""
        return self.spec.get("pack") or self.spec.get("unpack") or []


@dataclass(frozen=True)
class RunError:
    code: str
    message: str

    @property
    def may_pass(self) -> bool:
        return Code(self.code).retry


@dataclass(frozen=True)
class Run:
    id: int
    kind: Kind
    job_id: int | None
    step_id: int | None
    connection_id: int | None
    parent_id: int | None
    trigger: Trigger
    params: Json
    status: Status
    asked_by: list[int] | None
    forced: bool
    cancel_requested: bool
    follow_up: bool
    has_arrivals: bool
    due_at: datetime
    started_at: datetime
    """For a run that has not begun, `now`."""
    finished_at: datetime | None
    backoff_until: datetime | None
    settle_cutoff: datetime | None
    lease_expires_at: datetime | None
    attempts_spent: int
    paused_for: timedelta
    """How long it has waited for paused connections and targets, since it began."""
    files: int
    bytes: int
    result: Json
    error: RunError | None
    now: datetime
    """When the row was read, by the database's clock."""

    @classmethod
    def from_row(cls, row: Row) -> Self:
        converted = {
            "kind": kinds.BY_NAME[row["kind"]],
            "trigger": Trigger(row["trigger"]),
            "status": Status(row["status"]),
            "started_at": row["started_at"] or row["now"],
            "error": row["error"] and parse(RunError, row["error"]),
        }
        return cls(**_columns(cls, row) | converted)

    def params_as(self, request: type[T]) -> T:
        """What a run that has no step is asked to do."""
        return parse(request, self.params)

    @property
    def waits_for_files_to_settle(self) -> bool:
        return self.status is Status.RETRYING and self.error is None


@dataclass(frozen=True)
class StoredConnection:
    """A connection with its secrets still sealed. `Attempt.unseal` opens it."""

    id: int
    name: str
    type: str
    spec: Json
    secrets: bytes = field(repr=False)
    version: int
    is_silent: bool
    login_refusal: str | None
    via_id: int | None

    @classmethod
    def from_row(cls, row: Row) -> Self:
        return cls(**_columns(cls, row))

    @property
    def max_connections(self) -> int | None:
        return self.spec.get("max_connections")


def _columns(record: Any, row: Row) -> Row:
    return {name: row[name] for name in record.__dataclass_fields__}
