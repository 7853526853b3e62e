from typing import Any

from marshmallow import fields, validates_schema

from gateway.api.problems import invalid
from gateway.api.schemas import Document, nested
from gateway.jobs.layer_schemas import MOST_LAYERS, PackSchema
from gateway.jobs.source_schemas import SourceGlob
from gateway.jobs.timing import (
    RetryOverride,
    TargetSchedule,
)
from shared.definitions import braces
from shared.definitions.fields import (
    Duration,
    Marker,
    Name,
    Template,
    flag,
    labelled_choice,
    list_of,
)
from shared.definitions.parsing import Json
from shared.definitions.templates import NAME_FIELDS, check_template


class MatchGlob(SourceGlob):
    def clean(self, text: str) -> str:
        glob = super().clean(text)
        if braces.has_date(glob):
            raise ValueError("May not hold a date. Write * or ? in its place.")
        if glob.endswith("/"):
            raise ValueError(f"Names a folder. For all the files below it, write {glob}**")
        return glob


class AnswerName(Name):
    def clean(self, text: str) -> str:
        check_template(text, NAME_FIELDS)
        return super().clean(text)


class AcknowledgementSchema(Document):
    job = Name(required=True, about="The job that picks up the partner's answers.")
    name = AnswerName(
        load_default="{stem}.ack",
        about="The answer that accepts a file. {name}, {stem} and {ext} are of the name that it was "
        "delivered under, and * stands for any text.",
    )
    rejected_name = AnswerName(
        load_default=None, about="The answer that rejects a file.", examples=["{stem}.nack"]
    )
    within = Duration(
        least="1s", most="90d", load_default="1d", about="The owner is told if no answer has come by then."
    )

    @validates_schema
    def _tells_the_two_apart(self, data: Json, **_: Any) -> None:
        if data["name"].lower() == (data["rejected_name"] or "").lower():
            raise invalid("rejected_name", "Is the same as name, so every answer would be a rejection.")


class TargetSchema(Document):
    name = Name(
        required=True,
        about="A renamed target keeps its files and history, unless its connection or path changes too.",
        examples=["bank"],
    )
    connection = Name(required=True, about="Admins make connections, and lend them.")
    path = Template(
        required=True,
        about="A folder ending in /, or a template with {name}, {stem}, {ext}, {path}, {job}, {file_id} "
        "and {date:%Y%m%d}.",
        examples=["inbox/"],
    )
    match = list_of(
        MatchGlob(),
        about="It gets only the files that fit one of these globs. With none, it gets all.",
        examples=[["*.xml", "eu/**"]],
    )
    schedule = nested(TargetSchedule, "When it starts by itself.", load_default={"type": "on_arrival"})
    if_exists = labelled_choice(
        {
            "fail": "Fail, and try again",
            "overwrite": "Overwrite it",
            "rename": "Add a number",
            "skip": "Skip the file",
        },
        load_default="fail",
        about="What to do if the destination has a file of that name.",
    )
    ordered = flag("A file that fails, or is held, holds back those behind it.", load_default=False)
    ready_marker = Marker(
        load_default=None, about="An empty file that is written after each file.", examples=["{name}.done"]
    )
    pack = list_of(
        fields.Nested(PackSchema), most=MOST_LAYERS, about="Each layer adds .pgp, .zip or .gz to the name."
    )
    collect_within = Duration(
        least="1s",
        load_default=None,
        about="In a mailbox: tell the owner of a file that the partner has not collected by then.",
    )
    after_collection = labelled_choice(
        {"keep": "Keep it there", "remove": "Remove it"},
        load_default="keep",
        about="In a mailbox: what becomes of a file once the partner has read all of it.",
    )
    acknowledgement = nested(
        AcknowledgementSchema, "Matches each delivery with the partner's answer.", load_default=None
    )
    retry = nested(RetryOverride, "What it leaves out is as the job's.", load_default=None)
    endpoint_id = fields.Integer(dump_only=True)
    next_run_at = fields.DateTime(dump_only=True, allow_none=True)
