from marshmallow import fields

from gateway.api.access import caller
from shared.definitions.parsing import Json


class Result(fields.Dict):
    """What a run or a load came to. An auditor does not get the lines of the file that it quotes."""

    def _serialize(self, value: Json | None, *_: object, **__: object) -> Json | None:
        if value and "skipped_lines" in value and caller().only_reads:
            return {key: each for key, each in value.items() if key != "skipped_lines"}
        return value
