import json
from decimal import Decimal


def query(database, sql="select count(*) from orders", **options):
    return {"type": "query", "connection": database.name, "sql": sql} | options


def counting(api, source, status=201, **fields):
    """A job that sets the `counter` fixture, and tries once."""
    return api.job(source, status, **{"counter": "orders", "retry": {"max_attempts": 1}} | fields)


def value(api, counter):
    return json.loads(api.http.get(f"/counters/{counter['id']}").text, parse_float=Decimal)["value"]


def history(api, counter):
    """Newest first."""
    page = json.loads(api.http.get(f"/counters/{counter['id']}/history").text, parse_float=Decimal)
    return [entry["value"] for entry in page["items"]]
