from gateway.api.history import newest
from gateway.api.paging import filters_of, find_page, matching
from gateway.api.periods import Period
from gateway.api.reports import Report
from gateway.audit.schemas import ACTIONS
from shared.db.pool import Tx
from shared.definitions.parsing import Json

_ENTRIES = 'SELECT *, user_name AS "user", at AS at_utc FROM audit'
_ACTIONS = f"SELECT unnest(ARRAY{list(ACTIONS)}) AS taken"


def list_entries(tx: Tx, query: Json) -> Json:
    period = Period.of(query)
    belongs = " AND ".join(["action = s.taken", *matching(filters_of(query))]) + period.and_holds("t.at")
    among = [newest(f"({_ENTRIES})", _ACTIONS, belongs)] if "resource_id" in query else []
    visible = f"{_ENTRIES} WHERE true{period.and_holds_row('audit', 'at')}"
    return find_page(tx, visible, query, among, **period.values(tx, "audit", "at"))


REPORT = Report(
    "audit",
    ("id", "at_utc", "user", "action", "resource", "resource_id", "name", "changes", "details"),
    list_entries,
)
