"""Writes ready markers. A second one could have a file processed twice, so each is staged as a file is."""

import io
from collections.abc import Mapping, Sequence

from shared.definitions.connections.base import FileConnection
from shared.definitions.steps import Target
from shared.definitions.templates import marker_for
from shared.endpoints.endpoint import Entry, Remove, Write
from shared.endpoints.lookup import NoEntry, look
from shared.endpoints.staging import Publish, StagingEndpoint
from shared.errors import Code
from transfer_worker.delivery import publishing
from transfer_worker.delivery.companions import Companions
from transfer_worker.delivery.model import Delivery
from transfer_worker.delivery.recorder import Recorder


class Markers:
    def __init__(
        self, target: Target, connection: FileConnection, endpoint: StagingEndpoint, recorder: Recorder
    ) -> None:
        self._template, self._endpoint, self._recorder = target.ready_marker, endpoint, recorder
        # A look may fail to see a file, so only a target that overwrites anyway relies on it alone.
        self._overwrite = target.if_exists == "overwrite"
        self._location = connection.location
        self._companions = Companions("marker", connection, endpoint, recorder)

    def write(self, placed: Sequence[Delivery]) -> None:
        owed = self._owed(placed)
        staged = {delivery: path for delivery, path in owed.items() if delivery.rename_unknown}
        self._endpoint.discard(
            [Remove(d.temp_path) for d in placed if d.was_placed and not d.is_direct and d not in staged]
        )
        unwritten = {delivery: path for delivery, path in owed.items() if delivery not in staged}
        # A marker's name may hold a real file, such as the source's own marker, which must not be emptied.
        held = look(self._endpoint, unwritten.values())
        unwritten = {
            delivery: path for delivery, path in unwritten.items() if not isinstance(held[path], Entry)
        }
        goes_directly = self._companions.goes_directly
        self._write_directly({d: path for d, path in unwritten.items() if goes_directly(d)})
        written = self._companions.stage(
            {d: (path, b"") for d, path in unwritten.items() if not goes_directly(d)}
        )
        self._publish(staged | {delivery: owed[delivery] for delivery in written})

    def _owed(self, placed: Sequence[Delivery]) -> dict[Delivery, str]:
        """A marker without its file would mislead the partner."""
        if not self._template:
            return {}
        wanted = [
            delivery for delivery in placed if delivery.evidence != "inferred" and not delivery.withdraw
        ]
        moved = [delivery for delivery in wanted if delivery.location != self._location]
        finals = look(self._endpoint, [delivery.path for delivery in moved])
        for delivery in moved:
            if not publishing.is_ours(delivery, finals[delivery.path]):
                delivery.mark_inferred("marker_reply_lost")
        return {d: marker_for(self._template, d.path) for d in wanted if d.evidence != "inferred"}

    def _write_directly(self, markers: Mapping[Delivery, str]) -> None:
        """An earlier attempt may have written it too. If the partner has taken the file, none is needed."""
        finals = look(self._endpoint, [delivery.path for delivery in markers if delivery.was_placed])
        needed = {d: path for d, path in markers.items() if finals.get(d.path) is not NoEntry.ABSENT}
        for delivery in needed:
            delivery.may_be_repeated |= delivery.was_placed
        self._recorder.save(list(needed))
        writes = {path: Write(path, io.BytesIO, 0, self._overwrite) for path in needed.values()}
        self._endpoint.run(list(writes.values()))
        for delivery, path in needed.items():
            if (error := writes[path].error) and error.code is not Code.NAME_TAKEN:
                delivery.failure = error

    def _publish(self, staged: Mapping[Delivery, str]) -> None:
        tried_before = {delivery for delivery in staged if delivery.rename_unknown}
        ops = {
            d: Publish(d.temp_path, path, self._overwrite and d not in tried_before)
            for d, path in staged.items()
        }
        for delivery in staged:
            delivery.rename_unknown = True
        self._endpoint.publish(list(ops.values()))
        errors = {delivery: op.error for delivery, op in ops.items() if op.error}
        temps = self._endpoint.look_staged([delivery.temp_path for delivery in errors])
        looks = look(self._endpoint, [path for d in errors for path in (d.path, staged[d])])
        for delivery, error in errors.items():
            if error.code is Code.NAME_TAKEN or isinstance(looks[staged[delivery]], Entry):
                self._endpoint.discard([Remove(delivery.temp_path)])
            elif delivery not in tried_before or not publishing.is_gone(temps[delivery.temp_path], error):
                delivery.failure = self._endpoint.explain_refusal(error)
                delivery.rename_unknown = delivery in tried_before or not publishing.is_refusal(error)
            elif looks[delivery.path] is not NoEntry.ABSENT:
                # The file is still there, and its marker was either taken or never given its name.
                delivery.mark_inferred("marker_reply_lost")
