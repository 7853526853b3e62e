from marshmallow import Schema, fields, pre_dump, validate

from gateway.api.paging import PageQuery
from gateway.api.reports import ReportQuery
from gateway.api.results import Result
from gateway.runs.waits import REASONS
from shared.definitions import kinds
from shared.definitions.fields import Id, Name, choice
from shared.definitions.parsing import Json
from shared.errors import advice_for

KINDS = kinds.shown_names()
OPEN = ("queued", "running", "retrying")
ENDED = ("succeeded", "failed", "cancelled")
STATUSES = (*OPEN, *ENDED)


class RunErrorSchema(Schema):
    code = fields.String()
    message = fields.String()
    advice = fields.String(allow_none=True, metadata={"description": "What to do about it."})

    @pre_dump
    def _advise(self, error: Json, **_: object) -> Json:
        return _with_advice(error)


class RunResult(Result):
    """The files that it lists as `failed` get their advice too."""

    def _serialize(self, value: Json | None, *_: object, **__: object) -> Json | None:
        if value and "failed" in value:
            value = value | {"failed": [_with_advice(error) for error in value["failed"]]}
        return super()._serialize(value)


def _with_advice(error: Json) -> Json:
    return error | {"advice": advice_for(error["code"])}


class AttemptSchema(Schema):
    started_at = fields.DateTime()
    finished_at = fields.DateTime(allow_none=True)
    worker = fields.String()
    error = fields.Nested(RunErrorSchema, allow_none=True)


class WaitSchema(Schema):
    code = choice(*REASONS)
    message = fields.String()
    until = fields.DateTime(allow_none=True)
    file_id = fields.Integer(allow_none=True, metadata={"description": "The file that it is held behind."})


class ProgressSchema(Schema):
    file = fields.String(allow_none=True, metadata={"description": "The one that was last read or written."})
    bytes = fields.Integer()
    total_bytes = fields.Integer(allow_none=True, metadata={"description": "Null while it is not known."})
    bytes_per_second = fields.Integer(metadata={"description": "The average of this attempt."})


class RunSchema(Schema):
    id = fields.Integer()
    job_id = fields.Integer(allow_none=True)
    job = fields.String(allow_none=True)
    kind = choice(*KINDS)
    target = fields.String(allow_none=True)
    trigger = choice("schedule", "manual", "arrival", "upload", "failure", "success", "resume")
    parent_id = fields.Integer(allow_none=True, metadata={"description": "The run that caused this one."})
    status = choice(*STATUSES)
    due_at = fields.DateTime()
    started_at = fields.DateTime(allow_none=True)
    finished_at = fields.DateTime(allow_none=True)
    next_attempt_at = fields.DateTime(allow_none=True)
    files = fields.Integer()
    bytes = fields.Integer(attribute="bytes_so_far")
    result = RunResult()
    error = fields.Nested(RunErrorSchema, allow_none=True)
    waiting = fields.Nested(WaitSchema, allow_none=True, metadata={"description": "Why no attempt runs."})
    progress = fields.Nested(ProgressSchema, allow_none=True)
    actions = fields.List(
        choice("retry", "force", "cancel"), metadata={"description": "What is possible now."}
    )
    warning = fields.String(allow_none=True, metadata={"description": "What to know before a retry."})
    attempts = fields.List(fields.Nested(AttemptSchema), metadata={"description": "The latest 100."})


class RunQuery(ReportQuery):
    job_id = Id()
    parent_id = Id()
    kind = choice(*KINDS)
    status = choice(*STATUSES)
    target = Name()


class RejectSchema(Schema):
    file_id = fields.Integer()
    file = fields.String()
    line = fields.Integer()
    reason = fields.String()
    text = fields.String(metadata={"description": "The row as the file has it, up to 65,536 characters."})


class RejectQuery(PageQuery):
    format = choice(
        "json", "csv", load_default="json", metadata={"description": "CSV gives them all at once."}
    )


class WaitQuery(Schema):
    wait = fields.Float(
        load_default=0,
        validate=validate.Range(0, 300),
        metadata={"description": "Seconds to wait for the run's end."},
    )


class RetryRunSchema(Schema):
    force = fields.Boolean(load_default=False, metadata={"description": "Run in the blackout. For admins."})


class TriggerSchema(RetryRunSchema):
    target = Name(load_default=None, about="Send this target's waiting files, and leave the source alone.")


class FlowEndpointSchema(Schema):
    flowEndpointId = Id()
