"""What a job's steps are told to do. The gateway's schemas own the defaults and the validation."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from shared.definitions.braces import has_alternatives
from shared.definitions.formats import Format
from shared.definitions.layers import LayerSpec
from shared.definitions.templates import fields_in

CounterMode = Literal["auto", "value", "rows"]


def names_one_kept_file(path: str, after_pickup: str) -> bool:
    is_glob = {"*", "?"} & set(path) or path.endswith(("/", "\\"))
    return not is_glob and not has_alternatives(path) and after_pickup == "keep"


@dataclass(frozen=True, kw_only=True)
class Source:
    """A source that is searched for files."""

    path: str
    exclude: tuple[str, ...]
    default_excludes: bool
    settle: timedelta | Literal["auto"]
    ready_marker: str | None
    take: Literal["new", "all"]
    existing: Literal["take", "skip"]
    after_pickup: Literal["keep", "delete", "move"]
    move_to: str | None
    required: bool | None = None
    ignore_case: bool = False

    @property
    def needs_a_file(self) -> bool:
        if self.required is not None:
            return self.required
        return names_one_kept_file(self.path, self.after_pickup)

    @property
    def minds_writers(self) -> bool:
        """Only a copy that leaves the file in place, and is told not to wait, may be of an open file."""
        return bool(self.settle) or self.after_pickup != "keep"

    @property
    def takes_only_changes(self) -> bool:
        """Whether a pickup leaves out files that are at the source, because an earlier one took them."""
        return self.take == "new" and self.after_pickup == "keep"


@dataclass(frozen=True)
class Upload:
    """A source whose files are sent to the API."""


@dataclass(frozen=True, kw_only=True)
class MailboxSource:
    """A source whose files a partner uploads to its mailbox."""

    type: Literal["mailbox"]
    path: str
    exclude: tuple[str, ...]
    default_excludes: bool
    ignore_case: bool
    ready_marker: str | None

    def as_search(self) -> Source:
        """The source that would take the same files from a folder."""
        return Source(
            path=self.path.lstrip("/") or "*",
            exclude=self.exclude,
            default_excludes=self.default_excludes,
            ignore_case=self.ignore_case,
            ready_marker=self.ready_marker,
            settle=timedelta(),
            take="new",
            existing="take",
            after_pickup="delete",
            move_to=None,
        )


@dataclass(frozen=True, kw_only=True)
class AgentQuery:
    """A source that sets a counter by a query that is named in an agent's file."""

    query: str
    mode: CounterMode


@dataclass(frozen=True, kw_only=True)
class Query:
    """A source that sets a counter."""

    sql: str
    mode: CounterMode
    timeout: timedelta


@dataclass(frozen=True, kw_only=True)
class Unpacking:
    unpack: tuple[LayerSpec, ...]
    """The outermost layer first."""


@dataclass(frozen=True, kw_only=True)
class Acknowledgement:
    """How a partner answers a delivery."""

    job: int
    """The job that brings the answers."""
    name: str
    rejected_name: str | None
    within: timedelta


@dataclass(frozen=True, kw_only=True)
class Numbering:
    """How a target counts for `{seq}`."""

    start: int = 1
    reset: Literal["never", "daily"] = "never"


@dataclass(frozen=True, kw_only=True)
class Target:
    path: str
    if_exists: Literal["fail", "overwrite", "rename", "skip"]
    ordered: bool
    ready_marker: str | None
    match: tuple[str, ...] = ()
    sequence: Numbering | None = None
    acknowledgement: Acknowledgement | None = None
    pack: tuple[LayerSpec, ...] = ()
    collect_within: timedelta | None = None
    after_collection: Literal["keep", "remove"] = "keep"

    @property
    def is_numbered(self) -> bool:
        return "seq" in fields_in(self.path)

    @property
    def numbering(self) -> Numbering:
        return self.sequence or Numbering()


@dataclass(frozen=True, kw_only=True)
class Import:
    table: str
    mode: Literal["append", "upsert", "replace", "replace_batch"]
    key: tuple[str, ...]
    columns: dict[str, str]
    optional_columns: tuple[str, ...]
    format: Format
    max_rejects: int
