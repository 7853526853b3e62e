"""What the tests of checks, routes and answers share."""

from tests.support.waiting import eventually


def look(api, file):
    return api.get(f"/files/{file['id']}")


def reach(api, file, **wanted):
    """The file, once these of its fields have these values."""
    return eventually(lambda: (now := look(api, file)) and wanted.items() <= now.items() and now)


def act(api, action, file, status=200, **body):
    return api.post(f"/files/{file['id']}/{action}", body, status)


def offered(file):
    return [action["action"] for action in file["actions"] if action["action"] not in ("download", "preview")]


def troubles(api, job):
    [state] = api.get("/overview/jobs", id=job["id"])["items"]
    return [(each["status"], each["cause"], each["files"]) for each in state["attention"]]


def outcomes(file):
    return [(each["type"], each["status"]) for each in file["checks"]]
