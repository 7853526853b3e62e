"""Checks an agent's requests, and passes them to the same `Intake` that a worker's pickup uses.

Any call may come twice, since an agent repeats one whose reply was lost. And an agent is trusted only with
its own source's copies: each key is looked up among those, and each hash is the gateway's own.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

from gateway.agents import queries
from gateway.api.context import services
from gateway.api.problems import Problem, not_found
from shared.agent_protocol.messages import Batch, StoredCopy, TakenCopy
from shared.pickup import seen_files
from shared.pickup.intake import Intake
from shared.pickup.sink import Copy, Taken
from shared.runs.attempt import Attempt
from shared.runs.claims import Claim


class AgentSink:
    def __init__(self, claim: Claim) -> None:
        # The agent's heartbeats keep the lease, and each transaction checks it.
        self._attempt = Attempt(claim, services().database, services().vault, timedelta.max)
        self._step_id = self._attempt.step.id
        self.intake = Intake(self._attempt, services().store)

    def begin(self, batch: Batch) -> list[str]:
        seeds = (f"{self._attempt.claim.token} {batch.number} {index}" for index in range(len(batch.files)))
        keys = [hashlib.sha256(seed.encode()).hexdigest()[:32] for seed in seeds]
        with self._attempt.transaction() as tx:
            # A try that was held up may come after the commit. A key that is loose again would be discarded.
            if not queries.committed_files(tx, self._attempt.run_id, keys):
                seen_files.begin_copies(tx, self._step_id, list(zip(keys, batch.files, strict=True)))
        return keys

    def receive(self, key: str, base: str | None, body: Iterable[bytes]) -> StoredCopy:
        copy = self._copy(key)
        copy.base = self._copy(base) if base else None
        if services().store.size(key) is not None or (copy.base and copy.offset < 0):
            raise Problem(409, "This copy has been begun already, or its base is too short to go on from.")
        with self.intake.open(copy) as writer:
            for piece in body:
                writer.write(piece)
        return self._record_hash(copy)

    def salvage(self, key: str) -> StoredCopy:
        copy = self._copy(key)
        if not self.intake.salvage(copy):
            raise Problem(410, "The copy is not whole.")
        return self._record_hash(copy)

    def commit(self, listed: list[TakenCopy]) -> list[TakenCopy]:
        """Return the same list, with each file's id and time of arrival in its `seen_files`."""
        keys = [each.key for each in listed]
        copies = self.copies(keys)
        with self._attempt.unfenced_transaction() as tx:
            committed = queries.committed_files(tx, self._attempt.run_id, keys)
        taken, stamped = [], {}
        for each in listed:
            if file := committed.get(each.key):
                stamped[each.key] = {
                    path: replace(seen, file_id=file["id"], arrived_at=file["arrived_at"])
                    for path, seen in each.seen_files.items()
                }
            elif (
                (copy := copies.pop(each.key, None))
                and (copy.size, copy.sha256) == (each.size, each.sha256)
                and copy.size == copy.found.entry.size
            ):
                taken.append(Taken(copy, each.relative_path, each.is_new, each.seen_files))
            elif each.is_new:
                message = f"What arrived of {each.relative_path!r} does not have its size and SHA-256."
                raise Problem(409, message)
        self.intake.commit(taken)
        self.intake.discard([each.copy for each in taken if not each.is_new])
        stamped |= {each.copy.key: each.seen_files for each in taken}
        return [replace(each, seen_files=stamped.get(each.key, each.seen_files)) for each in listed]

    def copies(self, keys: list[str]) -> dict[str, Copy]:
        with self._attempt.unfenced_transaction() as tx:
            return {copy.key: copy for copy in seen_files.unfinished_copies(tx, self._step_id, keys)}

    def _copy(self, key: str) -> Copy:
        if copy := self.copies([key]).get(key):
            return copy
        raise not_found("copy")

    def _record_hash(self, copy: Copy) -> StoredCopy:
        with self._attempt.transaction() as tx:
            seen_files.checkpoint(tx, copy)
        return StoredCopy(copy.key, copy.size, copy.sha256)
