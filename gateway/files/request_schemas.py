"""What a request may say: the filters of the list, and the choices of each action."""

from marshmallow import Schema, ValidationError, fields, validates_schema

from gateway.api.periods import PeriodQuery
from gateway.api.reports import ReportQuery
from shared.definitions import kinds
from shared.definitions.checks import HoldCode
from shared.definitions.fields import Id, Line, Name, Text, choice
from shared.definitions.parsing import Json
from shared.runs.file_states import STATUSES

_PER_FILE = [kind.name for kind in kinds.per_file()]


class FileFilter(PeriodQuery):
    job_id = Id()
    run_id = Id()
    parent_id = Id()
    handled_by = Id(metadata={"description": "A run of any kind. `run_id` is the one that brought the file."})
    status = choice(*STATUSES, metadata={"description": "At any step, or with `target`, at that target."})
    acknowledgement = choice(
        "awaited", "overdue", "rejected", metadata={"description": "Unless it was resent or dismissed."}
    )
    target = Name()
    name = Text()
    search = Text(about="Part of a name, in any case.")


class FileQuery(ReportQuery, FileFilter):
    pass


class SeenSchema(Schema):
    seen = Text(about="From the file's `actions`. If the file has since changed at this step, it is a 409.")


class DiscardSchema(SeenSchema):
    reason = Line(about="It goes in the file's trail and the audit log.")


class ReleaseSchema(DiscardSchema):
    code = choice(
        *(code.value for code in HoldCode), about="The hold that you mean. If it is another, it is a 409."
    )
    target = Name(about="For a file that no target takes: send it to this one.")


class TargetChoiceSchema(SeenSchema):
    target = Name(required=True)


class DismissSchema(TargetChoiceSchema):
    reason = Line(about="It goes in the audit log.")


class ResendSchema(TargetChoiceSchema):
    if_exists = choice(
        "fail", "overwrite", "rename", "skip", metadata={"description": "In place of the target's own."}
    )
    new_seq = fields.Boolean(metadata={"description": "Give it the target's next number, and not its own."})


class SkipSchema(SeenSchema):
    target = Name()
    step = choice(*_PER_FILE, kinds.IMPORT.name, metadata={"description": "In place of a target."})

    @validates_schema
    def _names_one(self, choice: Json, **_: object) -> None:
        if ("target" in choice) == ("step" in choice):
            raise ValidationError({"target": ["Name either a target or a step."]})
