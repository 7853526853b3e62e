from datetime import UTC, datetime, timedelta
from typing import Any

from marshmallow import Schema, fields, post_load, validate, validates_schema

from gateway.api.definitions import OwnedQuery
from gateway.api.problems import invalid
from gateway.api.schemas import Document, nested
from gateway.jobs.checks import MOST_CHECKS, FileCheckSchema, require_distinct
from gateway.jobs.dates import Moment
from gateway.jobs.source_schemas import SourceSchema
from gateway.jobs.step_fields import step_fields
from gateway.jobs.target_schemas import TargetSchema
from gateway.jobs.timing import (
    BlackoutSchema,
    ExpectSchema,
    HolidaysSchema,
    RetrySchema,
    SourceSchedule,
    attempt_limit,
)
from shared.definitions.fields import (
    Days,
    Email,
    Id,
    Line,
    Name,
    Text,
    Whole,
    Zone,
    flag,
    labelled_choice,
    list_of,
)
from shared.definitions.parsing import Json, parse
from shared.definitions.steps import names_one_kept_file
from shared.scheduling import schedule
from shared.scheduling.rules import Calendar, Schedule

MOST_TARGETS = 100


class OsUser(Line):
    def clean(self, text: str) -> str:
        return text.strip() and super().clean(text)


class JobSchema(Document):
    class Meta:
        include = step_fields()

    id = fields.Integer(dump_only=True)
    name = Name(required=True, about="It heads each mail.", examples=["acme-orders"])
    active = flag("While this is off, nothing of the job starts.", load_default=True)
    owner = Name(load_default=None, about="Gets the mail.")
    source = nested(SourceSchema, "Where the job starts.", required=True)
    schedule = nested(SourceSchedule, "When it starts by itself.", load_default={"type": "manual"})
    timezone = Zone(load_default="UTC", about="For all of the job's times.")
    starts_at = Moment(
        load_default=None, about="Nothing starts by itself before this.", examples=["2027-03-01"]
    )
    ends_at = Moment(
        load_default=None,
        about="Nothing starts by itself after this. A bare date means the end of that day.",
        examples=["2027-06-30"],
    )
    starts_at_utc = fields.DateTime(dump_only=True, allow_none=True)
    ends_at_utc = fields.DateTime(dump_only=True, allow_none=True)
    allowed_days = Days(
        validate=validate.Length(min=1, error="Leaves no day to run on."),
        about="The days on which its schedules, and its targets', may start a run.",
    )
    blackout = nested(BlackoutSchema, "For admins only.", load_default=None)
    holidays = fields.Nested(HolidaysSchema, load_default=None)
    expect = nested(ExpectSchema, "Tells the owner when no new file has come.", load_default=None)
    checks = list_of(
        fields.Nested(FileCheckSchema),
        most=MOST_CHECKS,
        about="Each file must pass these, in order, before it goes on. One that is refused is held.",
    )
    targets = list_of(
        fields.Nested(TargetSchema),
        most=MOST_TARGETS,
        about="Each target gets its own copy, and retries on its own.",
    )
    import_ = Name(
        load_default=None, data_key="import", attribute="import", about="Loads each file into a table."
    )
    counter = Name(load_default=None, about="The counter that the query sets.")
    retry = fields.Nested(RetrySchema, load_default=RetrySchema().load({}))
    notify = labelled_choice(
        {
            "always": "Successes and failures",
            "digest": "Failures, and a daily digest",
            "on_error": "Only failures",
            "never": "Nothing",
        },
        load_default="always",
        about="A run that is retrying sends nothing.",
    )
    notify_also = list_of(Email(), most=50, about="Addresses that get the owner's mail too.")
    webhooks = list_of(Name(), most=20, about="They get every event.")
    run_on_failure = Name(load_default=None, about="A job to run when this one has finally failed.")
    run_on_success = Name(
        load_default=None, about="A job to run once a pickup's files have been delivered and imported."
    )
    os_user = OsUser(load_default=None, about="While it is blank, the first agent to check in fills it.")
    exit_on_os_user_mismatch = flag(
        "An agent that runs as someone else then runs nothing, and exits.", load_default=False
    )
    next_run_at = fields.DateTime(dump_only=True, allow_none=True)
    derived = fields.List(
        fields.String(),
        dump_only=True,
        metadata={"description": "The fields that are not set, whose values here follow from others."},
    )

    @validates_schema
    def _check_parts(self, data: Json, **_: Any) -> None:
        names = [target["name"] for target in data["targets"]]
        for position, name in enumerate(names):
            if name in names[:position]:
                raise invalid(f"targets.{position}.name", "Another target has this name.")
        require_distinct(data["checks"])
        is_uploaded = data["source"]["type"] in ("upload", "mailbox")
        if is_uploaded and schedule.runs_by_itself(parse(Schedule, data["schedule"])):
            raise invalid("schedule", "Uploads come when they come. Put the schedule on a target.")

    @validates_schema
    def _check_counting(self, data: Json, **_: Any) -> None:
        source = data["source"]
        counts = source["type"] == "query" or source.get("query")
        if bool(counts) != bool(data["counter"]):
            raise invalid(
                "counter",
                "A query needs a counter to set."
                if counts
                else "Only a query sets a counter. Clear this, or give a query.",
            )
        for field in ("expect", "checks", "targets", "import", *self.Meta.include):
            if data[field] not in (None, []) and only_counts(source):
                raise invalid(field, "A query brings no files.")

    @post_load
    def _normalise(self, data: Json, **_: Any) -> Json:
        return data | {"os_user": data["os_user"] or None}

    @post_load(pass_original=True)
    def _leave_derived_unset(self, data: Json, original: Json, **_: Any) -> Json:
        """A reply that is sent back sets no value that would follow from its other fields anyway."""
        derived = original["derived"] if isinstance(original.get("derived"), list) else []
        retry, source = data["retry"], data["source"]
        if "retry.max_attempts" in derived and retry.get("max_attempts") == attempt_limit(
            retry | {"max_attempts": None}
        ):
            del retry["max_attempts"]
        if (
            "source.required" in derived
            and source.get("path")
            and source.get("required") == names_one_kept_file(source["path"], source["after_pickup"])
        ):
            del source["required"]
        return data


def only_counts(source: Json) -> bool:
    return source["type"] == "query" or (source["type"] == "agent" and not source["path"])


def check_calendar(job: Json) -> None:
    """Refuse rules that leave a schedule no moment between the job's start and end, past or not."""
    calendar = parse(Calendar, job)
    if calendar.starts_at and calendar.ends_at and calendar.ends_at <= calendar.starts_at:
        raise invalid("ends_at", "The job would end before it starts.")
    outset = (calendar.starts_at or datetime(1970, 1, 9, tzinfo=UTC)) - timedelta(microseconds=1)
    plans = {"schedule": job["schedule"]} | {
        f"targets.{n}.schedule": t["schedule"] for n, t in enumerate(job["targets"])
    }
    if job["expect"] and job["expect"]["by"]:
        plans["expect.by"] = job["expect"]["by"]
    for field, spec in plans.items():
        plan = parse(Schedule, spec)
        if schedule.runs_by_itself(plan) and not schedule.next_run(plan, calendar, outset, None):
            raise invalid(field, "Never falls on an allowed day between the job's start and its end.")


class JobQuery(OwnedQuery):
    active = fields.Boolean()
    search = Text(about="Part of a name, in any case.")
    connection = Name(about="Its source, a check, a target, its import or a webhook uses this connection.")


class UpcomingQuery(Schema):
    count = Whole(1, 1000, load_default=10)
    after = Moment()
    target = Name(about="Ask about this target's schedule, not the source's.")


class ForecastQuery(Schema):
    job_id = Id(about="The job that is being edited, whose last run then counts.")


class UpcomingSchema(Schema):
    items = fields.List(fields.DateTime())
