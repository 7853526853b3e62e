from flask import Response

from gateway.api.access import allow
from gateway.api.context import transaction
from gateway.api.paging import page_of
from gateway.api.parsing import Blueprint
from gateway.api.reports import CSV_REPLY
from gateway.audit import queries
from gateway.audit.schemas import AuditEntrySchema, AuditQuery
from shared.definitions.parsing import Json

blueprint = Blueprint("audit", __name__)


@blueprint.route("/audit")
@allow("admin", "auditor")
@blueprint.doc(responses=CSV_REPLY)
@blueprint.arguments(AuditQuery, location="query")
@blueprint.response(200, page_of(AuditEntrySchema))
def index(query: Json) -> Json | Response:
    """List who changed or downloaded what."""
    if query["format"] == "csv":
        return queries.REPORT.respond(query)
    with transaction() as tx:
        return queries.list_entries(tx, query)
