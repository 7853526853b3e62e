from marshmallow import Schema, fields, validate, validates_schema

from gateway.api.problems import invalid
from gateway.files.request_schemas import FileFilter, ResendSchema, SkipSchema
from shared.definitions.fields import Id, Text, at_most, choice, flag
from shared.definitions.parsing import Json

MOST_FILES = 1000


class _Selection(Schema):
    ids = fields.List(
        Id(), validate=validate.Length(1, MOST_FILES, error="Must have from {min} to {max} entries.")
    )
    filter = fields.Nested(FileFilter, metadata={"description": "In place of `ids`: as for `GET /files`."})
    dry_run = flag("Change nothing, and tell what would be done.", load_default=False)
    seen = fields.Dict(
        Id(),
        Text(),
        validate=at_most(MOST_FILES),
        metadata={"description": "From the dry run. Only its files are touched, unless they have changed."},
    )

    @validates_schema
    def _is_bounded(self, asked: Json, **_: object) -> None:
        if ("ids" in asked) == ("filter" in asked):
            raise invalid("ids", "Give either ids or a filter.")
        if "filter" in asked:
            _check_filter(asked["filter"], asked.get("target"))
        needs_look = "filter" in asked or asked.get("even_if_delivered")
        if needs_look and not asked["dry_run"] and "seen" not in asked:
            raise invalid("seen", "Ask with dry_run first, and send back the seen of its reply.")


def _check_filter(filters: Json, target: str | None) -> None:
    if not any(str(value).strip() for name, value in filters.items() if name != "target"):
        raise invalid("filter", "Narrow it by more than the target: by a status, a job or a time, say.")
    if target and filters.get("target", target) != target:
        raise invalid("filter.target", "Must be the target that is acted on, or be left out.")


class BulkResendSchema(_Selection, ResendSchema):  # type: ignore[misc]
    class Meta:
        exclude = ("new_seq",)

    even_if_delivered = flag("Also resend what the target has had, or may have had.", load_default=False)


class BulkSkipSchema(_Selection, SkipSchema):  # type: ignore[misc]
    pass


class BulkItemSchema(Schema):
    id = fields.Integer()
    name = fields.String(allow_none=True)
    job = fields.String(allow_none=True)
    outcome = choice("resend", "skip", "leave", metadata={"description": "What was done, or would be."})
    reason = fields.String(allow_none=True, metadata={"description": "Why it is left as it is."})
    warning = fields.String(allow_none=True)
    repeats = fields.Boolean(metadata={"description": "A resend of it needs `even_if_delivered`."})


class BulkReplySchema(Schema):
    dry_run = fields.Boolean()
    chosen = fields.Integer(metadata={"description": "How many were resent or skipped, or would be."})
    left = fields.Integer(metadata={"description": "How many are left as they are."})
    items = fields.List(fields.Nested(BulkItemSchema), metadata={"description": "Oldest first."})
    seen = fields.Dict(
        fields.String(), fields.String(), metadata={"description": "Of a dry run: send it back to go ahead."}
    )
