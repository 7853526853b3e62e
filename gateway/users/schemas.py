from datetime import time
from typing import Any

from marshmallow import Schema, fields, validate, validates_schema

from gateway.api.access import ROLES
from gateway.api.definitions import NameQuery
from gateway.api.paging import PageQuery
from gateway.api.problems import invalid
from gateway.api.schemas import Document
from gateway.jobs.dates import Moment, in_zone
from shared.definitions.fields import Email, Id, Name, choice, flag, labelled_choice, list_of
from shared.definitions.parsing import Json


class UserSchema(Document):
    id = fields.Integer(dump_only=True)
    name = Name(required=True, about="For signing in.")
    email = Email(load_default=None, about="Where the notices of this user's jobs go.")
    role = choice(
        *ROLES,
        labels={
            "admin": "Admin: everything",
            "member": "Member: what they and their teams own",
            "auditor": "Auditor: reads everything but files' content",
            "monitor": "Monitor: queues and metrics",
        },
        load_default="member",
        about="What they may see and do.",
    )
    active = flag("Turning this off ends their sessions and tokens. Their jobs go on.", load_default=True)
    teams = fields.List(fields.String(), dump_only=True)


class UserQuery(NameQuery):
    role = choice(*ROLES)
    active = fields.Boolean()


class TeamSchema(Document):
    id = fields.Integer(dump_only=True)
    name = Name(required=True, about="It may stand wherever an owner or a connection's user does.")
    email = Email(load_default=None, about="Where its jobs' mail goes. With none, each member gets it.")
    members = list_of(Name(), most=1000, about="They see and change all that the team owns.")


class HandOverSchema(Schema):
    to = Name(required=True, about="A user or a team.")
    jobs = fields.List(
        Name(),
        validate=validate.Length(1, 1000),
        metadata={"description": "Only these, with all that they refer to and all that refers to that."},
    )
    dry_run = flag("Answer, but change nothing.", load_default=False)


class MovedSchema(Schema):
    kind = choice("job", "import", "counter", "key", "token")
    id = fields.Integer()
    name = fields.String()


class HandedOverSchema(Schema):
    to = fields.String()
    dry_run = fields.Boolean()
    items = fields.List(fields.Nested(MovedSchema))
    lent = fields.List(
        fields.String(), metadata={"description": "The connections that were lent to the new owner for them."}
    )
    warnings = fields.List(fields.String())


class Expiry(Moment):
    """Typed as a job's dates are, and loaded as an instant."""

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        return in_zone(super()._deserialize(value, attr, data, **options), "UTC", time(23, 59, 59))

    def _serialize(self, value: Any, attr: str | None, obj: Any, **options: Any) -> str | None:
        return value.isoformat() if value else None


class TokenSchema(Document):
    id = fields.Integer(dump_only=True)
    name = Name(required=True, about="Who or what will use it.")
    scope = labelled_choice(
        {"api": "The API", "agent": "A site agent", "upload": "Uploads to one job"},
        load_default="api",
        about="An agent's can do only what an agent needs. One for uploads can only add files to its job.",
    )
    job_id = Id(load_default=None, about="For uploads: a job of the same owner, whose source is an upload.")
    job = fields.String(dump_only=True, allow_none=True, metadata={"description": "That job's name."})
    expires_at = Expiry(
        load_default=None,
        blank="Never",
        about="A time, or the last day on which it works, like 2031-06-30. In UTC, unless it has an offset.",
    )
    expired = flag("Whether that time has passed.", dump_only=True)
    created_at = fields.DateTime(dump_only=True)
    made_by = fields.String(
        dump_only=True,
        allow_none=True,
        metadata={"description": "Who made it, and so has seen it, if known."},
    )
    token = fields.String(dump_only=True, metadata={"description": "Shown once, when the token is made."})

    @validates_schema
    def _check_job(self, token: Json, **_: Any) -> None:
        if token["scope"] == "upload" and not token["job_id"]:
            raise invalid("job_id", "An upload token needs the job that it may upload to.")
        if token["scope"] != "upload" and token["job_id"]:
            raise invalid("job_id", "Only a token whose scope is upload is limited to a job.")


class TokenQuery(PageQuery):
    job_id = Id()
