"""A job's source, of each type."""

import re
from datetime import UTC, datetime
from typing import Any

from marshmallow import Schema, fields, validates_schema

from gateway.api.problems import invalid
from gateway.api.schemas import Document, Tagged, by_tag, tag
from gateway.jobs.export_schemas import ExportSource
from gateway.jobs.layer_schemas import MOST_LAYERS, UnpackSchema
from shared.definitions import braces
from shared.definitions.fields import (
    Duration,
    LongText,
    Marker,
    Name,
    Path,
    Template,
    flag,
    labelled_choice,
    list_of,
)
from shared.definitions.layer_names import signature_suffix
from shared.definitions.layers import LayerSpec
from shared.definitions.parsing import Json
from shared.endpoints.paths import tidy
from shared.pickup.globs import Glob
from shared.pickup.selection import DEFAULT_EXCLUDES

_SOME_DAY = datetime(2001, 2, 3, tzinfo=UTC)


class SourceGlob(Path):
    def clean(self, text: str) -> str:
        glob = super().clean(text)
        for plain in braces.expand(glob, [_SOME_DAY]):
            tidy(plain)
            if not plain or plain.startswith("/") != glob.startswith("/"):
                raise ValueError("An alternative may not leave the path empty, or start it with a slash.")
        return glob


def _require_file_names(glob: str) -> None:
    if glob.rpartition("/")[2] == ".":
        raise invalid("path", "Names no file. For all of a folder's files, end it with *")


def _matches_pairs(path: str, ending: str) -> bool:
    """Whether a name that the glob takes may have a signature that it takes too."""
    glob = Glob(path.replace("\\", "/"), ignore_case=True, moments=[_SOME_DAY])
    examples = [re.sub(r"\*+|\?", "x", pattern) for pattern in glob.patterns]
    return any(glob.matches(example + ending) for example in examples)


def _count_mode() -> fields.String:
    modes = {"auto": "By the statement", "value": "Its first value", "rows": "Its number of rows"}
    about = "A statement with COUNT, SUM and the like gives its value, unless this says otherwise."
    return labelled_choice(modes, load_default="auto", about=about)


class _Source(Document):
    endpoint_id = fields.Integer(dump_only=True)


class _FileSource(_Source):
    unpack = list_of(fields.Nested(UnpackSchema), most=MOST_LAYERS, about="The outermost layer first.")


class UploadSource(_FileSource):
    type = tag("upload", "Uploads to the API")


class _MatchedSource(_FileSource):
    exclude_ = list_of(SourceGlob(), data_key="exclude", attribute="exclude", about="Globs to leave alone.")
    default_excludes = flag(f"Leave alone {', '.join(DEFAULT_EXCLUDES)}.", load_default=True)
    ignore_case = flag("Then *.csv also matches ORDERS.CSV.", load_default=False)
    ready_marker = Marker(
        load_default=None, about="Take a file only once this exists beside it.", examples=["{name}.done"]
    )

    @validates_schema
    def _takes_signatures(self, data: Json, **_: Any) -> None:
        detached = [each for each in data["unpack"] if each.get("detached")]
        ending = signature_suffix(
            LayerSpec(type="pgp", detached=True, suffix=each["suffix"]) for each in detached
        )
        if ending and data["ready_marker"] == "{name}" + ending:
            raise invalid(
                "ready_marker", "A file waits for its signature anyway, and a marker is never taken."
            )
        if ending and data["path"] and not _matches_pairs(data["path"], ending):
            example = f"{data['path']}{{,{ending}}}"
            raise invalid("path", f"Must match the files and their signatures too, like {example}")


class MailboxSource(_MatchedSource):
    type = tag("mailbox", "A partner uploads to its mailbox")
    connection = Name(required=True, about="A mailbox. Admins make them, and lend them.")
    path = SourceGlob(
        required=True,
        about="The names to take: a glob with *, ?, **, {csv,xml} and {date:%Y%m%d}.",
        examples=["in/*.csv"],
    )

    @validates_schema
    def _names_files(self, data: Json, **_: Any) -> None:
        _require_file_names(data["path"])


class _SearchedSource(_MatchedSource):
    settle = Duration(
        or_word="auto",
        load_default="auto",
        about="How long a file's size and time must stay the same. auto chooses, from 10s to 3m.",
    )
    take = labelled_choice(
        {"new": "Each version once", "all": "Every file, on every run"},
        load_default="new",
        about="Of files that stay at the source.",
    )
    existing = labelled_choice(
        {"take": "Take them", "skip": "Only record them"},
        load_default="take",
        about="The files that the first run finds.",
    )
    after_pickup = labelled_choice(
        {"keep": "Keep it there", "delete": "Delete it", "move": "Move it"},
        load_default="keep",
        about="Done only once the file is safely stored.",
    )
    move_to = Template(
        load_default=None, about="A template, like a target's path.", examples=["archive/{date:%Y}/"]
    )
    required = flag("Whether a run fails if no file matches. By default, only for a single kept file.")

    @validates_schema
    def _move_needs_a_place(self, data: Json, **_: Any) -> None:
        if data["after_pickup"] == "move" and not data["move_to"]:
            raise invalid("move_to", "Say where to move the files.")


class PullSource(_SearchedSource):
    type = tag("pull", "Fetch from a connection")
    connection = Name(required=True, about="Admins make connections, and lend them.")
    path = SourceGlob(
        required=True,
        about="One file, or a glob with *, ?, **, {csv,xml} and {date:%Y%m%d}.",
        examples=["outbox/*.csv"],
    )

    @validates_schema
    def _names_files(self, data: Json, **_: Any) -> None:
        _require_file_names(data["path"])


class QuerySource(_Source):
    type = tag("query", "A SQL query, as a number")
    connection = Name(required=True, about="Admins make connections, and lend them.")
    sql = LongText(required=True, about="One statement that only reads.")
    mode = _count_mode()
    timeout = Duration(least="1s", most="1d", load_default="5m", about="How long the statement may take.")


class AgentSource(_SearchedSource):
    type = tag("agent", "A site agent")
    path = SourceGlob(
        load_default=None,
        about="One file or a glob, as an absolute path on the agent's machine.",
        examples=["C:\\exports\\*.csv"],
    )
    query = Name(load_default=None, about="The name of a query in the agent's file.")
    mode = _count_mode()
    host = Name(
        load_default=None, about="Only the agent on the machine of this name does the job.", blank="any"
    )

    @validates_schema
    def _has_work(self, data: Json, **_: Any) -> None:
        if not (data["path"] or data["query"]):
            raise invalid("path", "Give a path, a query, or both.")
        if data["unpack"] and not data["path"]:
            raise invalid("unpack", "A query brings no files.")
        if data["path"] and not re.match(r"/|\\\\|[A-Za-z]:[/\\]", data["path"]):
            raise invalid("path", "Must be absolute, like /srv/out/*.csv or C:\\exports\\*.csv.")


class SourceSchema(Tagged):
    variants = by_tag(PullSource, MailboxSource, UploadSource, AgentSource, ExportSource, QuerySource)


class OnlySourceSchema(Schema):
    source = fields.Nested(SourceSchema)


class PreviewSchema(Schema):
    source = fields.Dict(load_default=dict, metadata={"description": "Changes to try, as for an edit."})
