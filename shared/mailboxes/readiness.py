"""Sorts a mailbox's uploads into those that a job takes now, and those that wait. Pure."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal

from shared.mailboxes.entries import Entry, State
from shared.mailboxes.layout import Layout, Taker

Wait = Literal["job", "resume", "pause", "permission", "marker"]

# Clients that send several files at once may finish a marker before its file.
_MARKER_MAY_LEAD_BY = timedelta(hours=1)


def vouches(taker: Taker, marker: Entry, upload: Entry) -> bool:
    """A marker that was left over from earlier says nothing of a new file."""
    lead = timedelta() if taker.has_one_marker else _MARKER_MAY_LEAD_BY
    return marker.state is State.UPLOADED and marker.changed_at + lead >= upload.changed_at


class Plan:
    """`uploads` are the whole ones and the partial ones, oldest first."""

    def __init__(self, layout: Layout, uploads: Sequence[Entry]) -> None:
        self._free = {each.path: each for each in uploads if each.is_listed and not _is_busy(each)}
        wanted = [(each, layout.taker_of(each.path, each.changed_at)) for each in uploads]
        markers = {taker.marker_of(each.path): taker for each, taker in wanted if taker}
        # The files that share a marker go together, or not at all.
        self._blocked = {
            taker.marker_of(each.path)
            for each, taker in wanted
            if taker and each.path not in markers and (_is_busy(each) or not self._is_marked(taker, each))
        }
        self.waiting: dict[tuple[Wait, int | None], list[int]] = defaultdict(list)
        ready: dict[int, list[Entry]] = defaultdict(list)
        for upload, taker in wanted:
            if _is_busy(upload):
                continue
            if owner := markers.get(upload.path):
                self.waiting[_obstacle(owner) or "marker", owner.step_id].append(upload.id)
            elif taker is None:
                self.waiting["job", None].append(upload.id)
            elif reason := _obstacle(taker) or self._lacks_marker(taker, upload):
                self.waiting[reason, taker.step_id].append(upload.id)
            else:
                ready[taker.step_id].append(upload)
        self.ready = [(taker, ready[taker.step_id]) for taker in layout.takers if taker.step_id in ready]

    def spent_markers(self, taker: Taker, taken: Sequence[Entry]) -> set[int]:
        paths = {taker.marker_of(upload.path) for upload in taken} - self._blocked
        return {self._free[path].id for path in paths if path in self._free}

    def _is_marked(self, taker: Taker, upload: Entry) -> bool:
        path = taker.marker_of(upload.path)
        if path is None or _had_its_own_marker(taker, upload):
            return True
        return path in self._free and vouches(taker, self._free[path], upload)

    def _lacks_marker(self, taker: Taker, upload: Entry) -> Wait | None:
        path = taker.marker_of(upload.path)
        return "marker" if path and path in self._blocked and not _had_its_own_marker(taker, upload) else None


def _is_busy(upload: Entry) -> bool:
    return upload.is_held or upload.state is State.PARTIAL


def _had_its_own_marker(taker: Taker, upload: Entry) -> bool:
    """An upload is unlisted only if it was ready."""
    return not upload.is_listed and not taker.has_one_marker


def _obstacle(taker: Taker) -> Wait | None:
    if not taker.is_active:
        return "resume"
    if not taker.is_allowed:
        return "permission"
    return "pause" if taker.is_paused else None
