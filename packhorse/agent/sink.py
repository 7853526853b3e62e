"""A pickup's sink, at the other end of HTTP."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from http import HTTPStatus
from itertools import count

from packhorse.agent.gateway import Refusal
from packhorse.agent.lease import Lease
from packhorse.agent.upload import Upload
from packhorse.shared.errors import Code, FileFailure
from packhorse.shared.files import wire
from packhorse.shared.files.endpoint import Writable
from packhorse.shared.files.sink import Copy, Digest, Found, Memory, Sighting, Taken


class RemoteSink:
    reads_from_the_start = True  # Reading is cheap here, and the hash then covers the part that is not sent.

    def __init__(self, lease: Lease) -> None:
        self._lease, self._batches = lease, count()
        self.run_id: int = lease.claim["run_id"]

    def recall(self) -> Memory:
        memory = self._lease.call("memory", method="GET")
        unfinished = [
            Copy(c["key"], wire.found_from_json(c["found"]), c["size"], c["sha256"])
            for c in memory["unfinished"]
        ]
        return Memory(wire.sightings_from_json(memory["sightings"]), memory["surveyed"], unfinished)

    def begin(self, files: Sequence[Found]) -> list[Copy]:
        batch = {"batch": next(self._batches), "files": list(map(wire.found_as_json, files))}
        return list(map(Copy, self._lease.call("copies", batch)["keys"], files))

    @contextmanager
    def open(self, copy: Copy) -> Iterator[Writable]:
        upload = Upload(
            self._lease,
            f"{self._lease.path}/copies/{copy.key}" + (f"?base={copy.base.key}" if copy.base else ""),
        )
        digest = Digest(_From(copy.offset, upload))
        try:
            yield digest
            arrived = upload.finish()
        except Refusal as refusal:
            if refusal.status == HTTPStatus.CONFLICT:
                raise FileFailure(Code.REFUSED, refusal.message) from refusal
            raise
        finally:
            upload.abandon()
        if arrived["sha256"] != digest.sha256:
            raise FileFailure(Code.SIZE_MISMATCH, f"{copy.found.path} arrived with another SHA-256.")
        copy.size, copy.sha256 = digest.size, digest.sha256

    def salvage(self, copy: Copy) -> bool:
        try:
            whole = self._lease.call(f"copies/{copy.key}/salvage")
        except Refusal as refusal:
            if refusal.status == HTTPStatus.GONE:
                return False
            raise
        copy.size, copy.sha256 = whole["size"], whole["sha256"]
        return True

    def commit(self, taken: Sequence[Taken]) -> None:
        listed = [
            {
                "key": t.copy.key,
                "size": t.copy.size,
                "sha256": t.copy.sha256,
                "below": t.below,
                "is_new": t.is_new,
            }
            | {"sightings": wire.sightings_as_json(t.sightings)}
            for t in taken
        ]
        for each, answer in zip(taken, self._lease.call("commit", {"taken": listed})["taken"], strict=True):
            each.sightings = wire.sightings_from_json(answer["sightings"])
        self._lease.bytes_in_flight = 0

    def discard(self, copies: Sequence[Copy]) -> None:
        self._send_lists("discard", keys=[copy.key for copy in copies])

    def report_lost(self, copy: Copy) -> None:
        self._lease.call("lost", {"keys": [copy.key]})

    def note(
        self,
        remember: Mapping[str, Sighting] | None = None,
        forget: Collection[str] = (),
        missing: Collection[str] = (),
        back: Collection[str] = (),
        surveyed: bool = False,
    ) -> None:
        remembered = wire.sightings_as_json(remember or {})
        self._send_lists(
            "memory", forget=list(forget), remember=remembered, missing=list(missing), back=list(back)
        )
        if surveyed:
            self._lease.call("memory", {"surveyed": True})

    def sleep(self, duration: timedelta) -> None:
        self._lease.sleep(duration)

    def tick(self) -> None:
        self._lease.tick()

    def _send_lists(self, action: str, **lists: Sequence[object]) -> None:
        for name, items in lists.items():
            for start in range(0, len(items), wire.MOST_NOTED):
                self._lease.call(action, {name: items[start : start + wire.MOST_NOTED]})


class _From:
    """Passes on the bytes from `offset`."""

    def __init__(self, offset: int, destination: Writable) -> None:
        self._left, self._destination = offset, destination

    def write(self, data: bytes, /) -> None:
        data, self._left = data[self._left :], max(0, self._left - len(data))
        if data:
            self._destination.write(data)
