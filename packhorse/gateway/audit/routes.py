from packhorse.gateway.api.access import allow
from packhorse.gateway.api.context import transaction
from packhorse.gateway.api.paging import page_of
from packhorse.gateway.api.parsing import Blueprint
from packhorse.gateway.audit import queries
from packhorse.gateway.audit.schemas import AuditEntrySchema, AuditQuery
from packhorse.shared.model import Json

blueprint = Blueprint("audit", __name__)


@blueprint.route("/audit")
@allow("admin")
@blueprint.arguments(AuditQuery, location="query")
@blueprint.response(200, page_of(AuditEntrySchema))
def index(query: Json) -> Json:
    """List who changed what."""
    with transaction() as tx:
        return queries.list_entries(tx, query)
