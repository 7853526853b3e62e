"""What a mailbox's jobs make of it: the folders that it always has, and which job takes which upload."""

from dataclasses import dataclass, field
from datetime import date, datetime
from string import Formatter

from shared.db.accounts import may_use_connection
from shared.db.pool import Tx
from shared.definitions.parsing import parse
from shared.definitions.steps import MailboxSource
from shared.definitions.templates import marker_for
from shared.endpoints.paths import tidy
from shared.mailboxes.entries import folder_of, with_ancestors
from shared.pickup import globs
from shared.pickup.selection import Selection, moments_of_run
from shared.runs import pauses

_STEPS = f"""
    SELECT s.id, s.job_id, s.kind, s.spec, j.active, j.spec->>'timezone' AS timezone, now(),
           {may_use_connection("s.connection_id", "u.id", "u.role")} AS is_allowed,
           EXISTS (SELECT FROM connections c WHERE id = s.connection_id AND {pauses.is_on("c")}) AS is_paused
    FROM steps s JOIN jobs j ON j.id = s.job_id JOIN users u ON u.id = j.owner_id
    WHERE s.connection_id = %s AND s.removed_at IS NULL ORDER BY s.id"""


@dataclass
class Taker:
    """A job whose source is the mailbox."""

    step_id: int
    job_id: int
    source: MailboxSource
    timezone: str
    is_active: bool
    is_allowed: bool
    """Whether its owner may still use the mailbox."""
    now: datetime
    is_paused: bool = False
    """Whether the mailbox is."""
    _selections: dict[tuple[date, ...], Selection] = field(default_factory=dict, init=False)

    @property
    def folder(self) -> str:
        return globs.folder_of(self.source.as_search().path)

    @property
    def has_one_marker(self) -> bool:
        """For all the files of a folder, such as READY."""
        return bool(self.source.ready_marker) and "{" not in str(self.source.ready_marker)

    def wants(self, path: str, uploaded_at: datetime) -> bool:
        moments = moments_of_run(uploaded_at, self.now, self.timezone)
        if (days := (moments[0].date(), moments[-1].date())) not in self._selections:
            self._selections[days] = Selection(self.source.as_search(), moments)
        return self._selections[days].takes(path)

    def marker_of(self, path: str) -> str | None:
        return marker_for(self.source.ready_marker, path) if self.source.ready_marker else None


@dataclass(frozen=True)
class Layout:
    takers: list[Taker]
    """Those that may take files now come first."""
    delivery_folders: list[str]

    @property
    def folders(self) -> set[str]:
        named = [*(taker.folder for taker in self.takers), *self.delivery_folders]
        return {"", *(each for folder in named for each in with_ancestors(folder))}

    def taker_of(self, path: str, uploaded_at: datetime | None = None) -> Taker | None:
        return next((taker for taker in self.takers if taker.wants(path, uploaded_at or taker.now)), None)


def read(tx: Tx, mailbox_id: int) -> Layout:
    steps = tx.execute(_STEPS, [mailbox_id]).fetchall()
    takers = [
        Taker(
            step["id"],
            step["job_id"],
            parse(MailboxSource, step["spec"]),
            step["timezone"],
            step["active"],
            step["is_allowed"],
            step["now"],
            step["is_paused"],
        )
        for step in steps
        if step["kind"] == "pickup"
    ]
    takers.sort(key=lambda taker: not (taker.is_active and taker.is_allowed))
    return Layout(
        takers, [fixed_folder(step["spec"]["path"]) for step in steps if step["kind"] == "delivery"]
    )


def fixed_folder(template: str) -> str:
    """The folder that all of a target's paths lie in."""
    start = ""
    for literal, name, _, _ in Formatter().parse(template):
        start += literal
        if name:
            break
    return tidy(folder_of(start)).lstrip("/")
