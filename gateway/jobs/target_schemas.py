from typing import Any

from marshmallow import fields, post_load, validates_schema

from gateway.api.problems import invalid
from gateway.api.schemas import Document, nested
from gateway.jobs.layer_schemas import MOST_LAYERS, PackSchema
from gateway.jobs.numbers import TOO_WIDE
from gateway.jobs.source_schemas import SourceGlob
from gateway.jobs.timing import (
    RetryOverride,
    TargetSchedule,
)
from gateway.pauses.fields import Pausable
from shared.definitions import braces, layer_names
from shared.definitions.fields import (
    Duration,
    Marker,
    Name,
    Template,
    Whole,
    flag,
    labelled_choice,
    list_of,
)
from shared.definitions.layers import LayerSpec
from shared.definitions.parsing import Json, parse
from shared.definitions.steps import Numbering
from shared.definitions.templates import (
    NAME_FIELDS,
    TARGET_FIELDS,
    check_template,
    fields_in,
    fits,
    marker_for,
    tells_the_day,
)

LARGEST_SEQ = 10**15 - 1
NO_RENAMING = "A numbered file must have exactly its name, so it can't be given another."


class TargetPath(Template):
    known = TARGET_FIELDS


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
        name = super().clean(text)
        check_template(name, (*NAME_FIELDS, "seq"))
        return name


class AcknowledgementSchema(Document):
    job = Name(required=True, about="The job that picks up the partner's answers.")
    name = AnswerName(
        load_default="{stem}.ack",
        about="The answer that accepts a file. {name}, {stem} and {ext} are of the name that it was "
        "delivered under, {seq} is its number, and * stands for any text.",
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


class SequenceSchema(Document):
    start = Whole(
        0,
        LARGEST_SEQ,
        load_default=1,
        about="The first number, or each day's first. With no reset, the count goes on from a new start.",
    )
    reset = labelled_choice(
        {"never": "Never", "daily": "Each day"},
        load_default="never",
        about="When the count goes back to its start, in the job's time zone.",
    )


class TargetSchema(Pausable):
    name = Name(
        required=True,
        about="A renamed target keeps its files and history, unless its connection or path changes too.",
        examples=["bank"],
    )
    connection = Name(required=True, about="Admins make connections, and lend them.")
    path = TargetPath(
        required=True,
        about="A folder ending in /, or a template with {name}, {stem}, {ext}, {path}, {job}, {file_id}, "
        "{seq:04}, {date:%Y%m%d} and {sent:%Y%m%d}.",
        examples=["inbox/"],
    )
    sequence = nested(SequenceSchema, "How {seq} in the path counts.", load_default=None)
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
    ordered = flag(
        "A file that fails, or is held, holds back those behind it. It is always on with {seq}.",
        load_default=False,
    )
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
    next_seq = fields.Integer(
        dump_only=True, allow_none=True, metadata={"description": "The next number, if the path has {seq}."}
    )

    @validates_schema
    def _check_numbers(self, data: Json, **_: Any) -> None:
        if "seq" in fields_in(data["path"]):
            _check_numbered(data)
            return
        if data["sequence"]:
            raise invalid("sequence", "The path has no {seq}. Put one there, or clear this.")
        for field in ("name", "rejected_name"):
            if "seq" in fields_in((data["acknowledgement"] or {}).get(field) or ""):
                raise invalid(f"acknowledgement.{field}", "The target's path has no {seq}.")

    @validates_schema
    def _check_signature(self, data: Json, **_: Any) -> None:
        layers = (
            LayerSpec(type="pgp", suffix=layer["suffix"], detached=True)
            for layer in data["pack"]
            if layer.get("detached")
        )
        suffix, marker = layer_names.signature_suffix(layers), data["ready_marker"]
        if suffix and marker and marker_for(marker, "a.b") == f"a.b{suffix}":
            raise invalid("ready_marker", "The detached signature has this name.")

    @post_load
    def _keep_numbers_in_order(self, data: Json, **_: Any) -> Json:
        return data | {"ordered": data["ordered"] or "seq" in fields_in(data["path"])}


def _check_numbered(target: Json) -> None:
    path, used = target["path"], fields_in(target["path"])
    numbering = parse(Numbering, target["sequence"] or {})
    if target["if_exists"] == "rename":
        raise invalid("if_exists", NO_RENAMING)
    if target["if_exists"] == "skip" and not used & {"name", "stem", "path", "file_id"}:
        raise invalid(
            "if_exists",
            "A skipped file leaves its number, and so its name, to the next, which would be skipped too.",
        )
    if not fits(path, numbering.start):
        raise invalid("sequence.start", TOO_WIDE)
    dates = used & {"date", "sent"}
    if numbering.reset == "daily" and dates and not any(tells_the_day(path, name) for name in dates):
        raise invalid(
            "path",
            "With a daily count, these names would repeat. Show the day, like {sent:%Y%m%d}.",
        )
