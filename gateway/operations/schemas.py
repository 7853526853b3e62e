from marshmallow import Schema, fields, validate

from shared.bus import QUEUES
from shared.definitions.fields import Id, Line, Whole, choice

LISTED_BY_DEFAULT = 100


def _from_broker(about: str) -> fields.Integer:
    return fields.Integer(allow_none=True, metadata={"description": f"{about} Null while RabbitMQ is away."})


class WaitingWorkSchema(Schema):
    job_id = fields.Integer()
    job = fields.String()
    target = fields.String(allow_none=True, metadata={"description": "Null except for a delivery."})
    file_id = fields.Integer()
    name = fields.String()
    size = fields.Integer()
    sha256 = fields.String()
    arrived_at = fields.DateTime()
    modified_at = fields.DateTime(allow_none=True, metadata={"description": "Its own, or its archive's."})


class ReviewedStepSchema(WaitingWorkSchema):
    step = fields.String(metadata={"description": "The kind of per-file step, or `routing`."})
    status = choice("waiting", "held")


class ReviewedStepListSchema(Schema):
    count = fields.Integer()
    items = fields.List(fields.Nested(ReviewedStepSchema))


class ReviewedNumberSchema(Schema):
    job_id = fields.Integer()
    job = fields.String()
    target = fields.String()
    day = fields.String(allow_none=True, metadata={"description": "Of a daily count.", "format": "date"})
    next_seq = fields.Integer()
    is_set = fields.Boolean(metadata={"description": "Someone has set it since the restore."})


class ReviewedSourceSchema(Schema):
    job_id = fields.Integer()
    job = fields.String()
    active = fields.Boolean(metadata={"description": "A job must be active to be fetched."})
    type = fields.String()
    path = fields.String(allow_none=True)
    after_pickup = fields.String(allow_none=True)
    next_since = fields.DateTime(
        allow_none=True,
        metadata={"description": "Where an export's window begins. Setting its since counts as its fetch."},
    )
    fetch = fields.String(allow_none=True, metadata={"description": "Its run's status, once it is fetched."})
    fetch_error = fields.String(allow_none=True)


class WaitingWorkListSchema(Schema):
    count = fields.Integer()
    items = fields.List(fields.Nested(WaitingWorkSchema))


class ReviewedSourceListSchema(Schema):
    count = fields.Integer()
    items = fields.List(fields.Nested(ReviewedSourceSchema))


class ReviewedEntrySchema(Schema):
    id = fields.Integer(metadata={"description": "For `POST /pause/remove`."})
    connection_id = fields.Integer()
    mailbox = fields.String()
    path = fields.String()
    size = fields.Integer()
    sha256 = fields.String(allow_none=True, metadata={"description": "Of an upload."})
    since = fields.DateTime(metadata={"description": "When it was offered or uploaded."})
    job_id = fields.Integer(allow_none=True, metadata={"description": "Null if no job takes the upload."})
    job = fields.String(allow_none=True)
    target = fields.String(allow_none=True, metadata={"description": "Null for an upload."})
    file_id = fields.Integer(allow_none=True, metadata={"description": "Null for an upload."})


class ReviewedEntryListSchema(Schema):
    count = fields.Integer()
    items = fields.List(fields.Nested(ReviewedEntrySchema))


class ReviewSchema(Schema):
    deliveries = fields.Nested(WaitingWorkListSchema)
    # A schema has its own `loads` and `only`, so these fields go by other names in Python.
    load_list = fields.Nested(WaitingWorkListSchema, data_key="loads", attribute="loads")
    steps = fields.Nested(
        ReviewedStepListSchema, metadata={"description": "Files that wait or are held before the targets."}
    )
    numbers = fields.List(
        fields.Nested(ReviewedNumberSchema),
        metadata={"description": "Every target's count for {seq}. Set each with `PUT /jobs/{id}/next-seq`."},
    )
    offers = fields.Nested(
        ReviewedEntryListSchema, metadata={"description": "Files in mailboxes that wait to be collected."}
    )
    uploads = fields.Nested(
        ReviewedEntryListSchema, metadata={"description": "Uploads in mailboxes that no job has taken."}
    )
    sources = fields.Nested(ReviewedSourceListSchema)
    unfetched = fields.List(
        fields.Nested(ReviewedSourceSchema),
        metadata={"description": "Every source that keeps its files and has not been fetched to its end."},
    )


class ReviewQuery(Schema):
    job_id = Id(load_default=None)
    limit = Whole(1, 100_000, load_default=LISTED_BY_DEFAULT)


class FetchSchema(Schema):
    job_id = Id(load_default=None, load_only=True)
    run_ids = fields.List(fields.Integer(), dump_only=True)


class SkipChoiceSchema(Schema):
    job_id = Id(required=True)
    file_ids = fields.List(Id(), load_default=None, validate=validate.Length(1, 100_000))
    modified_before = fields.AwareDateTime(load_default=None)
    target = Line(load_default=None, metadata={"description": "Only its deliveries, and so no load."})
    kind = choice("deliveries", "loads", "steps", load_default=None, data_key="only", attribute="only")


class SkippedSchema(Schema):
    deliveries = fields.Integer()
    load_count = fields.Integer(data_key="loads", attribute="loads")
    steps = fields.Integer()


class RemovalChoiceSchema(Schema):
    ids = fields.List(Id(), required=True, validate=validate.Length(1, 100_000))


class RemovedSchema(Schema):
    offers = fields.Integer()
    uploads = fields.Integer()


class PauseSchema(Schema):
    paused = fields.Boolean(required=True)
    message = Line(allow_none=True, metadata={"description": "Why, for everyone who is signed in to read."})
    reason = choice("maintenance", "restored", dump_only=True, allow_none=True)
    since = fields.DateTime(dump_only=True, allow_none=True)
    by = fields.String(dump_only=True, allow_none=True)
    running = fields.Integer(
        dump_only=True, metadata={"description": "Attempts at work. After a pause it falls to 0."}
    )
    review = fields.Nested(
        ReviewSchema,
        dump_only=True,
        allow_none=True,
        metadata={"description": "For an admin after a restore: the work that may have been done since."},
    )


class QueueSchema(Schema):
    name = choice(*QUEUES)
    ready = _from_broker("Messages that wait for a worker.")
    running = fields.Integer()
    delayed = fields.Integer(metadata={"description": "Runs whose next attempt lies ahead."})
    dead = _from_broker("Messages in its dead queue.")
    consumers = _from_broker("Workers that have a free slot.")
    oldest_seconds = fields.Float(metadata={"description": "The longest that a due run has waited."})


class QueuesSchema(Schema):
    items = fields.List(fields.Nested(QueueSchema))


class QueuePeriodSchema(Schema):
    at = fields.DateTime(metadata={"description": "When the five minutes began."})
    depths = fields.Dict(
        choice(*QUEUES), fields.Integer(), metadata={"description": "The most runs that waited for a worker."}
    )


class QueueHistorySchema(Schema):
    items = fields.List(fields.Nested(QueuePeriodSchema))


class WorkerSchema(Schema):
    service = fields.String()
    host = fields.String()
    pid = fields.Integer()
    heartbeat_at = fields.DateTime()
    running = fields.Integer()


class WorkersSchema(Schema):
    items = fields.List(fields.Nested(WorkerSchema))


class DeadQuery(Schema):
    limit = Whole(1, 1000, load_default=100)


class DeadMessageSchema(Schema):
    run_id = fields.Integer(allow_none=True, metadata={"description": "Null if the body can't be read."})
    body = fields.String(metadata={"description": "Its first 1,024 bytes."})
    size = fields.Integer()


class DeadMessagesSchema(Schema):
    items = fields.List(fields.Nested(DeadMessageSchema))


class MessageCountSchema(Schema):
    count = fields.Integer()
