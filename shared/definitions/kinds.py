"""The kinds of step, and of the runs that have no step. Each is declared here once.

The queues, the ledger, the notices and the API ask a kind what it is like, so a new per-file step needs only
its line here, its definition and its handler.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from types import UnionType
from typing import Literal

from shared.definitions import steps
from shared.definitions.checks import Checks
from shared.definitions.exports import Export


class Input(Enum):
    """What a kind works on. A file passes the last three in this order."""

    REQUEST = auto()
    """The run's own parameters. Such a run has no step."""
    SOURCE = auto()
    """Something outside Packhorse."""
    ARRIVED_FILES = auto()
    """Each file as it arrived. No later step gets the file before this one has finished with it."""
    UNPACKED_FILES = auto()
    """Likewise, but after the unpacking, if the job has one."""
    READY_FILES = auto()
    """The files that have passed every per-file step."""


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    """As it is stored."""
    queue: Literal["transfer", "import", "notify"]
    input: Input
    definition: type | UnionType | None = None
    """The class that a step's spec is read as."""
    events: str | None = None
    """The first word of its events, as in transfer.failed, if that is not its name."""
    yields_files: bool = False
    """Whether it puts new files in the ledger. They go on in place of its input."""
    table: str = "file_steps"
    """Where files wait for it, if it takes files."""

    @property
    def is_per_file(self) -> bool:
        return self.input in (Input.ARRIVED_FILES, Input.UNPACKED_FILES)

    @property
    def takes_files(self) -> bool:
        return self.is_per_file or self.input is Input.READY_FILES

    def event(self, outcome: str) -> str:
        return f"{self.events or self.name}.{outcome}"


BY_NAME: dict[str, Kind] = {}


def register(kind: Kind) -> Kind:
    if BY_NAME.setdefault(kind.name, kind) is not kind:
        raise ValueError(f"There is a kind named {kind.name} already.")
    return kind


PICKUP = register(
    Kind(
        "pickup",
        "transfer",
        Input.SOURCE,
        steps.Source | steps.Upload | steps.MailboxSource | Export,
        events="transfer",
        yields_files=True,
    )
)
UNPACK = register(Kind("unpack", "transfer", Input.ARRIVED_FILES, steps.Unpacking, yields_files=True))
FILE_CHECKS = register(Kind("checks", "transfer", Input.UNPACKED_FILES, Checks))
DELIVERY = register(
    Kind("delivery", "transfer", Input.READY_FILES, steps.Target, events="transfer", table="deliveries")
)
IMPORT = register(Kind("import", "import", Input.READY_FILES, steps.Import, table="loads"))
QUERY = register(Kind("query", "transfer", Input.SOURCE, steps.Query | steps.AgentQuery))
CHECK = register(Kind("check", "transfer", Input.REQUEST))
IMPORT_PREVIEW = register(Kind("trial", "import", Input.REQUEST))
NOTICE = register(Kind("notice", "notify", Input.REQUEST))

# No kind of step, but where a file's trail says that no target took it.
ROUTING = "routing"


def names_in(queue: str) -> list[str]:
    return [kind.name for kind in BY_NAME.values() if kind.queue == queue]


def step_names() -> list[str]:
    return [kind.name for kind in BY_NAME.values() if kind.input is not Input.REQUEST]


def shown_names() -> list[str]:
    """The kinds of run that users see. To them an import's preview is a check."""
    return [*step_names(), CHECK.name]


def as_sql(chosen: Iterable[Kind]) -> str:
    """For `kind IN ...`."""
    return "(" + ", ".join(f"'{kind.name}'" for kind in chosen) + ")"


def per_file() -> list[Kind]:
    """In the order in which a file passes them. One that yields files is the last to see its input."""
    chosen = [kind for kind in BY_NAME.values() if kind.is_per_file]
    return sorted(chosen, key=lambda kind: (kind.input.value, kind.yields_files))
