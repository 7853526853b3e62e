"""Puts a detached signature beside its file, by the same steps as the file, and so only once."""

import io
import posixpath
from collections.abc import Sequence
from functools import partial
from hashlib import sha256

from shared.definitions.connections.base import FileConnection
from shared.endpoints.endpoint import Entry, Remove, Write
from shared.endpoints.lookup import Look, NoEntry, look
from shared.endpoints.paths import OWN_PREFIX, to_bytes
from shared.endpoints.staging import Publish, StagingEndpoint
from shared.errors import Code, FileFailure
from shared.process import crash_points
from transfer_worker.delivery import publishing
from transfer_worker.delivery.companions import Companions
from transfer_worker.delivery.model import Delivery
from transfer_worker.delivery.recorder import Recorder


class Signatures:
    """A file that has got its name has its signature's too, so a signature replaces whatever is there."""

    def __init__(self, connection: FileConnection, endpoint: StagingEndpoint, recorder: Recorder) -> None:
        self._endpoint, self._recorder, self._location = endpoint, recorder, connection.location
        self._companions = Companions("signature", connection, endpoint, recorder)

    def remove_stale(self, deliveries: Sequence[Delivery]) -> None:
        """Call it just before these files appear. Each that overwrites must not get the old one's."""
        signed = [delivery for delivery in deliveries if delivery.signature and delivery.overwrites]
        looks = look(self._endpoint, [delivery.signature_path for delivery in signed])
        removals = {
            delivery: Remove(delivery.signature_path, only_if=_if_versioned(there))
            for delivery in signed
            if (there := looks[delivery.signature_path]) is not NoEntry.ABSENT
        }
        if not removals:
            return
        crash_points.reach("before_signature_removal")
        self._recorder.save(list(removals))  # Raises if the lease is lost: this may be its new holder's.
        self._endpoint.run(list(removals.values()))
        for delivery, removal in removals.items():
            error = removal.error
            if error and error.code is Code.PERMISSION_DENIED and delivery.phase == "staged":
                error = error if self._endpoint.stages_in_place else self._empty_stale(delivery)
            if error and error.code is not Code.NOT_FOUND:
                delivery.failure = error

    def _empty_stale(self, delivery: Delivery) -> FileFailure | None:
        """A site agent may replace a file, but not remove one."""
        # Each attempt at this staged file uses the same name, so a crash leaves none behind.
        token = sha256(to_bytes(delivery.temp_path)).hexdigest()[:24]
        temp = posixpath.join(posixpath.dirname(delivery.temp_path), f"{OWN_PREFIX}{token}.part")
        self._endpoint.run([write := Write(temp, io.BytesIO, 0, overwrite=True)])
        if write.error:
            return write.error
        self._endpoint.publish([publish := Publish(temp, delivery.signature_path, overwrite=True)])
        if publish.error:
            self._endpoint.discard([Remove(temp)])
        return publish.error

    def write(self, placed: Sequence[Delivery]) -> None:
        """Afterwards, each that still has a `signature` has failed, or is to go without."""
        if not (owed := self._owed(placed)):
            return
        staged = [delivery for delivery in owed if delivery.rename_unknown]
        unwritten = [delivery for delivery in owed if not delivery.rename_unknown]
        self._endpoint.discard([Remove(d.temp_path) for d in unwritten if d.was_placed and not d.is_direct])
        goes_directly = self._companions.goes_directly
        self._write_directly([delivery for delivery in unwritten if goes_directly(delivery)])
        staged += self._companions.stage(
            {d: (d.signature_path, d.signature) for d in unwritten if not goes_directly(d)}
        )
        self._publish(staged)
        crash_points.reach("after_signature_publish")
        self._recorder.save(owed)

    def _owed(self, placed: Sequence[Delivery]) -> list[Delivery]:
        """A file that is merely unconfirmed gets its own: the partner most likely has it, and needs that."""
        wanted = [d for d in placed if d.signature and not d.withdraw and d.unconfirmed != "taken_early"]
        moved = [delivery for delivery in wanted if delivery.location != self._location]
        finals = look(self._endpoint, [delivery.path for delivery in moved])
        lost = [delivery for delivery in moved if not publishing.is_ours(delivery, finals[delivery.path])]
        for delivery in lost:
            _mark_in_doubt(delivery)
        return [delivery for delivery in wanted if delivery not in lost]

    def _write_directly(self, deliveries: Sequence[Delivery]) -> None:
        begun = [delivery for delivery in deliveries if delivery.was_placed]
        looks = look(self._endpoint, [delivery.signature_path for delivery in begun])
        for delivery in begun:
            if _is_whole(delivery, looks[delivery.signature_path]):
                delivery.mark_signed()
            else:
                delivery.may_be_repeated = True
        writes = {
            d: Write(d.signature_path, partial(io.BytesIO, d.signature), len(d.signature), overwrite=True)
            for d in deliveries
            if d.signature
        }
        self._recorder.save(list(writes))
        self._endpoint.run(list(writes.values()))
        for delivery, write in writes.items():
            delivery.failure = write.error
            if not write.error:
                delivery.mark_signed()

    def _publish(self, staged: Sequence[Delivery]) -> None:
        tried_before = {delivery for delivery in staged if delivery.rename_unknown}
        ops = {d: Publish(d.temp_path, d.signature_path, overwrite=True) for d in staged}
        for delivery in staged:
            delivery.rename_unknown = True
        self._endpoint.publish(list(ops.values()))
        refused = [op for op in ops.values() if op.error]
        temps = self._endpoint.look_staged([op.path for op in refused])
        finals = look(self._endpoint, [op.to for op in refused])
        for delivery, op in ops.items():
            error = op.error
            is_taken = error and error.code is Code.NAME_TAKEN and temps[op.path] is not NoEntry.ABSENT
            if is_taken and not (error := self._endpoint.publish_by_swap(op)):
                self._endpoint.remove_set_aside([op.path])
            if error is None:
                delivery.mark_signed()
            elif not publishing.is_gone(temps[op.path], error):
                delivery.failure = self._endpoint.explain_refusal(error)
                delivery.rename_unknown = delivery in tried_before or not publishing.is_refusal(error)
            elif _is_whole(delivery, finals[op.to]):
                delivery.mark_signed()
            else:
                _mark_in_doubt(delivery)


def _if_versioned(there: Look) -> Entry | None:
    return there if isinstance(there, Entry) and there.version else None


def _is_whole(delivery: Delivery, there: Look) -> bool:
    return isinstance(there, Entry) and there.size == len(delivery.signature)


def _mark_in_doubt(delivery: Delivery) -> None:
    delivery.mark_inferred(delivery.unconfirmed or "signature_reply_lost")
    delivery.mark_signed()
