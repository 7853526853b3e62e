from marshmallow import Schema, fields

from gateway.files.schemas import HoldSchema, UnconfirmedSchema
from gateway.overview.job_states import NOT_DUE
from gateway.overview.troubles import STATUSES
from gateway.pauses.schemas import StepPauseSchema
from gateway.runs.schemas import RunErrorSchema
from shared.definitions import kinds
from shared.definitions.fields import Id, choice, list_of


class _Step(Schema):
    job_id = fields.Integer()
    job = fields.String()
    kind = choice(*kinds.step_names())
    target = fields.String(allow_none=True)
    since = fields.DateTime()


class FailingStepSchema(_Step):
    status = choice("failed", "retrying")
    run_id = fields.Integer(allow_none=True, metadata={"description": "Null once retention has removed it."})
    error = fields.Nested(RunErrorSchema, allow_none=True)


class LateStepSchema(_Step):
    run_id = fields.Integer(allow_none=True)
    reason = fields.String()


class WaitingStepSchema(_Step):
    files = fields.Integer()


class UnconfirmedFileSchema(_Step):
    file_id = fields.Integer()
    file = fields.String()
    unconfirmed = fields.Nested(UnconfirmedSchema)


class UnsentNoticesSchema(Schema):
    job_id = fields.Integer(allow_none=True, metadata={"description": "Null for a digest, or a key's mail."})
    job = fields.String(allow_none=True)
    channel = choice("mail", "webhook")
    to = fields.String(metadata={"description": "The address, or the name of the webhook's connection."})
    status = choice("waiting", "retrying", "failed")
    notices = fields.Integer()
    since = fields.DateTime()
    error = fields.Nested(RunErrorSchema, allow_none=True, metadata={"description": "The latest."})


class CurrentPauseSchema(Schema):
    reason = choice("maintenance", "restored")
    message = fields.String()
    since = fields.DateTime()


class HourSchema(Schema):
    hour = fields.DateTime()
    taken = fields.Integer()
    delivered = fields.Integer()
    bytes = fields.Integer(metadata={"description": "Of the files taken."})


class TroubleSchema(Schema):
    status = choice(*STATUSES)
    cause = fields.String(metadata={"description": "A word for programs, such as outage or failed_files."})
    since = fields.DateTime(
        allow_none=True, metadata={"description": "Null for a service that is long gone."}
    )
    message = fields.String()
    advice = fields.String(allow_none=True)
    job_id = fields.Integer(
        allow_none=True, metadata={"description": "Null if it is the installation's, or a mailbox's."}
    )
    job = fields.String(allow_none=True)
    kind = choice(*kinds.step_names(), allow_none=True)
    target = fields.String(allow_none=True)
    run_id = fields.Integer(allow_none=True)
    error = fields.Nested(RunErrorSchema, allow_none=True, metadata={"description": "The latest."})
    hold = fields.Nested(HoldSchema, allow_none=True, metadata={"description": "The oldest held file's."})
    next_try_at = fields.DateTime(allow_none=True)
    files = fields.Integer(allow_none=True)
    file_id = fields.Integer(allow_none=True, metadata={"description": "The oldest of the files."})
    file = fields.String(allow_none=True)
    connection_id = fields.Integer(allow_none=True, metadata={"description": "The mailbox that it is in."})
    connection = fields.String(allow_none=True)


class FirstStepsSchema(Schema):
    connection_id = fields.Integer(allow_none=True, metadata={"description": "One that the caller may use."})
    is_tested = fields.Boolean(metadata={"description": "A connection's check has passed."})
    job_id = fields.Integer(allow_none=True, metadata={"description": "With a target, import or counter."})
    has_file = fields.Boolean()


class OverviewSchema(Schema):
    jobs = fields.Integer()
    attention = fields.List(
        fields.Nested(TroubleSchema), metadata={"description": "The most urgent first; 100 of each status."}
    )
    totals = fields.Dict(choice(*STATUSES), fields.Integer(), metadata={"description": "Troubles by status."})
    waiting_files = fields.Integer()
    first_steps = fields.Nested(
        FirstStepsSchema,
        allow_none=True,
        metadata={"description": "Null once a file has been delivered or loaded, or a counter set."},
    )
    pause = fields.Nested(
        CurrentPauseSchema, allow_none=True, metadata={"description": "Of the installation."}
    )
    failing = fields.List(fields.Nested(FailingStepSchema), metadata={"description": "The latest 100."})
    late = fields.List(fields.Nested(LateStepSchema), metadata={"description": "The oldest 100."})
    waiting = fields.List(fields.Nested(WaitingStepSchema), metadata={"description": "The oldest 100."})
    unconfirmed = fields.List(
        fields.Nested(UnconfirmedFileSchema), metadata={"description": "The oldest 100."}
    )
    unsent_notices = fields.List(
        fields.Nested(UnsentNoticesSchema), metadata={"description": "The oldest 100."}
    )
    activity = fields.List(fields.Nested(HourSchema), metadata={"description": "24 hours, oldest first."})


class JobStateQuery(Schema):
    id = list_of(Id(), metadata={"description": "Repeat it for each job."})


class LastRunSchema(Schema):
    id = fields.Integer()
    at = fields.DateTime()


class NotDueSchema(Schema):
    code = choice(*NOT_DUE)
    message = fields.String()


class _State(Schema):
    state = choice(
        *(status for status in STATUSES if status != "down"), "partly_paused", "running", "ok", "new"
    )
    last_run = fields.Nested(
        LastRunSchema, allow_none=True, metadata={"description": "A job's is its source's."}
    )
    not_due = fields.Nested(
        NotDueSchema, allow_none=True, metadata={"description": "Why its schedule starts no run for now."}
    )
    waiting_files = fields.Integer()


class StepStateSchema(_State):
    kind = choice(*kinds.step_names())
    target = fields.String(allow_none=True)
    connection_id = fields.Integer(allow_none=True)
    offered_files = fields.Integer(metadata={"description": "In a mailbox, and not collected yet."})
    pause = fields.Nested(
        StepPauseSchema,
        allow_none=True,
        metadata={"description": "Its own, or that of a connection that it needs."},
    )
    actions = fields.List(choice("send"))


class JobStateSchema(_State):
    job_id = fields.Integer()
    attention = fields.List(fields.Nested(TroubleSchema))
    actions = fields.List(choice("run", "upload", "preview", "pause", "resume"))
    steps = fields.List(fields.Nested(StepStateSchema), metadata={"description": "In a file's order."})


class JobStatesSchema(Schema):
    items = fields.List(fields.Nested(JobStateSchema))
