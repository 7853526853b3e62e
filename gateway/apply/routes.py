from flask import request
from psycopg import Rollback

from gateway.api.context import transaction
from gateway.api.parsing import Blueprint, json_body
from gateway.apply import applying, exporting, queries
from gateway.apply.schemas import (
    LARGEST_SETUP,
    AppliedSchema,
    ApplyQuery,
    ExportedSchema,
    ExportQuery,
    SetupSchema,
)
from shared.definitions.parsing import Json, parse

blueprint = Blueprint("apply", __name__)


@blueprint.route("/apply", methods=["POST"])
@blueprint.doc(requestBody={"content": {"application/json": {"schema": SetupSchema}}})
@blueprint.arguments(ApplyQuery, location="query")
@blueprint.response(200, AppliedSchema)
def apply(query: Json) -> Json:
    """Create or change many definitions, all or nothing.

    A field that is left out goes back to its default, but for secrets, `active`, pauses, `os_user`, `role`,
    `members`, and a trusted host key or certificate.
    Without `prune`, definitions that are not named are left alone.
    """
    request.max_content_length = LARGEST_SETUP + 1
    setup = SetupSchema().load(json_body())
    with transaction() as tx, tx.transaction():
        applied = applying.apply(tx, setup, parse(applying.Options, query))
        if query["dry_run"]:
            raise Rollback
    return applied | {"dry_run": query["dry_run"]}


@blueprint.route("/export")
@blueprint.arguments(ExportQuery, location="query")
@blueprint.response(200, ExportedSchema)
def export(query: Json) -> Json:
    """Read the definitions that the caller may write, as `POST /apply` takes them.

    Secrets and defaults are left out. An auditor gets what an admin does.
    """
    with transaction() as tx:
        queries.use_one_snapshot(tx)
        return exporting.export(tx, parse(exporting.Selection, query), query["variables"])
