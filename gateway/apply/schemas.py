from marshmallow import Schema, fields

from gateway.api.definitions import ForceQuery
from gateway.apply.kinds import KINDS
from shared.definitions.fields import Name, choice, list_of

LARGEST_SETUP = 16 << 20

_NOUNS = [kind.noun for kind in KINDS.values()]

_Lists = Schema.from_dict(
    {
        plural: list_of(
            fields.Dict(), most=10_000, metadata={"description": f"Documents as for `POST /{plural}`."}
        )
        for plural in KINDS
    }
)
SetupSchema = _Lists.from_dict(
    {"project": Name(load_default=None, about="Names this set of definitions, for `prune`.")}, name="Setup"
)
ExportedSchema = _Lists.from_dict(
    {
        "secret_variables": fields.List(
            fields.String(), metadata={"description": "With `variables`: their names."}
        )
    },
    name="Exported",
)


class ExportQuery(Schema):
    job = list_of(Name(), most=1000, about="These jobs, and all that they refer to.")
    connection = list_of(Name(), most=1000, about="These connections.")
    kind = list_of(choice(*_NOUNS), about="All of these kinds.")
    owner = list_of(Name(), most=1000, about="Only what these users and teams own.")
    without = list_of(choice(*_NOUNS), about="None of these kinds, even if they are referred to.")
    variables = fields.Boolean(
        load_default=False,
        metadata={
            "description": "As a file for the command `packhorse apply`, with `${NAME}` for each secret."
        },
    )


class ApplyQuery(ForceQuery):
    dry_run = fields.Boolean(load_default=False, metadata={"description": "Answer, but change nothing."})
    create_only = fields.Boolean(
        load_default=False, metadata={"description": "Refuse it all if any of them exists already."}
    )
    paused = fields.Boolean(load_default=False, metadata={"description": "Create new jobs paused."})
    prune = fields.Boolean(
        load_default=False, metadata={"description": "Delete what the `project` once had, and has no more."}
    )
    confirm = fields.String(
        load_default=None,
        metadata={"description": "From a dry run: refuse it all if other things would be deleted."},
    )


class OutcomeSchema(Schema):
    kind = choice(*_NOUNS)
    name = fields.String()
    owner = fields.String(allow_none=True)
    result = choice("created", "changed", "unchanged", "deleted")
    changes = fields.Dict(metadata={"description": "By field: `from` and `to`, or only `secret`."})


class AppliedSchema(Schema):
    dry_run = fields.Boolean()
    items = fields.List(fields.Nested(OutcomeSchema))
    warnings = fields.List(fields.String(), metadata={"description": "Of the jobs that this stops."})
    confirm = fields.String(metadata={"description": "With `prune`: a digest of what is deleted."})
