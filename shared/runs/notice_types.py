"""What each sort of notice holds. It is stored in its run's `params`."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, kw_only=True)
class RunNotice:
    """About a run, which is the parent of the notice's own run."""

    event: str
    file_ids: list[int] | None = None
    """If it is about only some of the run's files."""
    step_id: int | None = None
    """For a failure's mail, which the step's next outcome may replace."""
    repeats: int = 0
    """How many failures like this one have gone unmailed."""


@dataclass(frozen=True, kw_only=True)
class DeadlineNotice:
    event: str
    due_at: datetime
    last_arrival: datetime | None = None
    pause: str | None = None
    """In words, if the job's source is paused."""


@dataclass(frozen=True, kw_only=True)
class KeyNotice:
    event: str
    key: str
    expires_at: datetime
    jobs: list[str]


@dataclass(frozen=True, kw_only=True)
class UncollectedFile:
    id: int
    name: str
    path: str
    collection: str


@dataclass(frozen=True, kw_only=True)
class CollectionNotice:
    """About files that a partner has not collected from its mailbox in time."""

    event: str = "transfer.uncollected"
    target: str
    due_at: datetime
    files: list[UncollectedFile]


@dataclass(frozen=True, kw_only=True)
class HeldFile:
    id: int
    name: str
    size: int
    sha256: str
    code: str
    message: str


@dataclass(frozen=True, kw_only=True)
class HoldNotice:
    event: str = "file.held"
    files: list[HeldFile]
    holds_back: list[str]
    """The ordered targets whose later files wait behind these."""


@dataclass(frozen=True, kw_only=True)
class AnsweredFile:
    id: int
    name: str
    path: str
    """As it was delivered."""
    due_at: str
    answer_id: int | None
    answer: str | None
    answered_at: str | None
    also_sent_as: list[str]
    """Its other deliveries to the target, but for those that were rejected."""
    resend_withdrawn: bool


@dataclass(frozen=True, kw_only=True)
class AcknowledgementNotice:
    """About deliveries that a partner has accepted, rejected, or not answered in time."""

    event: str
    target: str
    files: list[AnsweredFile]


@dataclass(frozen=True, kw_only=True)
class DigestLine:
    """What one step's successes add up to."""

    job_id: int
    job: str
    what: str
    times: int
    files: int
    skipped: int
    rows_rejected: int


@dataclass(frozen=True, kw_only=True)
class DigestNotice:
    event: str = "digest"
    owner_id: int | None = None
    owner: str | None = None
    """None for an address that jobs name in `notify_also`."""
    since: datetime
    jobs: int
    lines: list[DigestLine]
    more_lines: int


Notice = (
    RunNotice
    | DeadlineNotice
    | KeyNotice
    | CollectionNotice
    | HoldNotice
    | AcknowledgementNotice
    | DigestNotice
)


@dataclass(frozen=True)
class Envelope:
    """Stored beside the notice's own fields, in its run's `params`."""

    id: str
    """It stays the same when the notice is sent again."""
    address: str | None = None
    """None for a webhook, which is the run's connection."""
