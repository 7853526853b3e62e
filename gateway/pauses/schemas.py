from marshmallow import Schema, fields

from gateway.pauses.fields import Pausable
from shared.definitions.fields import Name


class TargetPauseSchema(Pausable):
    target = Name(required=True)


class TouchedJobSchema(Schema):
    id = fields.Integer()
    name = fields.String()
    owner = fields.String()
    uses = fields.List(
        fields.String(), metadata={"examples": [["source", "target bank, through acme", "webhook"]]}
    )


class ConnectionPauseSchema(Pausable):
    jobs = fields.List(
        fields.Nested(TouchedJobSchema),
        dump_only=True,
        metadata={"description": "The first 1000 that a pause touches, of those that the caller sees."},
    )
    more_jobs = fields.Integer(dump_only=True, metadata={"description": "How many others it touches."})
    running = fields.Integer(dump_only=True, metadata={"description": "The attempts that are using it."})


class StepPauseSchema(Schema):
    connection_id = fields.Integer(allow_none=True)
    connection = fields.String(allow_none=True, metadata={"description": "Null if the target is paused."})
    since = fields.DateTime()
    until = fields.DateTime(allow_none=True)
    message = fields.String()
