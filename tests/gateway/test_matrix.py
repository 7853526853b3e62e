"""Every route of the OpenAPI document, for every kind of caller."""

import pytest

from tests.gateway.belongings import AGENT, Belongings, operations
from tests.support.api import Api
from tests.support.stack import Stack

# The last is in a team to which the owner's things have been handed over.
CALLERS = (
    "nobody",
    "disabled admin",
    "monitor",
    "auditor",
    "uploader",
    "agent",
    "admin's agent",
    "outsider",
    "owner",
    "admin",
    "teammate",
)
YES = "let in"
# fmt: off
ANSWERS = {
    #                 nobody    monitor   uploader  a's agent owner     teammate
    #                      disabled  auditor   agent     outsider  admin
    "public":        (YES, YES, YES, YES, YES, YES, YES, YES, YES, YES, YES),
    "users":         (401, 401, YES, YES, 403, 403, 403, YES, YES, YES, YES),
    "read oneself":  (401, 401, 404, YES, 403, 403, 403, 404, YES, YES, 404),
    "oneself":       (401, 401, 404, 404, 403, 403, 403, 404, YES, YES, 404),
    "own uses":      (401, 401, 403, YES, 403, 403, 403, 404, YES, YES, 404),
    "giver":         (401, 401, 403, 403, 403, 403, 403, 404, YES, YES, 404),
    "team's giver":  (401, 401, 403, 403, 403, 403, 403, 404, 403, YES, 403),
    "lists":         (401, 401, 403, YES, 403, 403, 403, YES, YES, YES, YES),
    "summary":       (401, 401, 403, YES, 403, 403, 403, YES, YES, YES, YES),
    "members":       (401, 401, 403, 403, 403, 403, 403, YES, YES, YES, YES),
    "read own":      (401, 401, 403, YES, 403, 403, 403, 404, YES, YES, YES),
    "owner":         (401, 401, 403, 403, 403, 403, 403, 404, YES, YES, YES),
    "upload":        (401, 401, 403, 403, YES, 403, 403, 404, YES, YES, YES),
    "agents":        (401, 401, 403, 403, 403, YES, YES, YES, YES, YES, YES),
    "lease":         (401, 401, 403, 403, 403, YES, 404, 404, YES, 404, 404),
    "watchers":      (401, 401, YES, 403, 403, 403, 403, 403, 403, YES, 403),
    "auditors":      (401, 401, 403, YES, 403, 403, 403, 403, 403, YES, 403),
    "admins":        (401, 401, 403, 403, 403, 403, 403, 403, 403, YES, 403),
}
# fmt: on
OWNED = ("import", "counter", "key", "job")
LEASE = "/agent/runs/{id}/{token}"
ROUTES = {
    "public": ["GET /healthz", "GET /readyz", "GET POST DELETE /session", "POST /session/sign-on"],
    "users": ["GET /users", "GET /users/me", "GET /pause"],
    "read oneself": ["GET /users/{id}", "GET /users/{id}/tokens"],
    "oneself": [
        "POST /users/{id}/tokens",
        "DELETE /users/{id}/tokens/{token_id}",
        "PUT /users/{id}/password",
    ],
    "own uses": ["GET /users/{id}/uses"],
    "giver": ["POST /users/{id}/hand-over"],
    "team's giver": ["POST /teams/{id}/hand-over"],
    "lists": [f"GET /{kind}s" for kind in (*OWNED, "connection", "team", "run", "file", "agent")],
    "summary": [
        "GET /connection-types",
        "GET /sftp-server",
        "GET /overview",
        "GET /overview/jobs",
        "GET /export",
    ],
    "members": [
        *(f"POST /{kind}s" for kind in OWNED),
        "POST /upcoming",
        "POST /job-defaults",
        "POST /apply",
        "POST /files/resend",
        "POST /files/skip",
    ],
    "read own": [
        *(f"GET /{kind}s/{{id}}{more}" for kind in (*OWNED, "connection", "team") for more in ("", "/uses")),
        "GET /teams/{id}/tokens",
        "GET /connections/{id}/mailbox",
        "GET /connections/{id}/entries",
        "GET /connections/{id}/logins",
        "GET /connections/{id}/pause",
        "GET /counters/{id}/history",
        "GET /jobs/{id}/upcoming",
        "GET /runs/{id}",
        "GET /files/{id}",
    ],
    "owner": [
        *(f"PATCH DELETE /{kind}s/{{id}}" for kind in OWNED),
        "POST /teams/{id}/tokens",
        "DELETE /teams/{id}/tokens/{token_id}",
        "POST /connections/{id}/check",
        "POST /connections/{id}/check/plan",
        "GET /connections/{id}/entries/{entry_id}/content",
        "DELETE /connections/{id}/entries/{entry_id}",
        "POST /imports/{id}/preview",
        "PUT /imports/{id}/preview/{name}",
        "POST /jobs/{id}/preview",
        "PUT /jobs/{id}/next-seq",
        "PUT /jobs/{id}/target-pause",
        "POST /jobs/{id}/runs",
        "POST /api/Flow/runFlowEndpointNow",
        "GET /runs/{id}/rejects",
        "POST /runs/{id}/cancel",
        "POST /runs/{id}/retry",
        "GET /files/{id}/content",
        *(f"POST /files/{{id}}/{action}" for action in ("resend", "skip", "confirm", "reimport", "unpack")),
        *(f"POST /files/{{id}}/{action}" for action in ("release", "discard", "recheck", "dismiss")),
    ],
    "upload": ["PUT /jobs/{id}/files/{name}"],
    "agents": ["POST /agent/check-in", "POST /agent/claims", "POST /agent/calls"],
    "lease": [
        f"GET POST {LEASE}/memory",
        f"PUT {LEASE}/copies/{{key}}",
        f"POST {LEASE}/copies/{{key}}/salvage",
        *(
            f"POST {LEASE}/{action}"
            for action in (
                "heartbeat",
                "copies",
                "commit",
                "discard",
                "lost",
                "settings",
                "screening",
                "finish",
            )
        ),
    ],
    "watchers": ["GET /queues", "GET /queues/history", "GET /workers", "GET /metrics"],
    "auditors": ["GET /audit"],
    "admins": [
        "POST /users",
        "PATCH DELETE /users/{id}",
        "POST /connections",
        "PATCH DELETE /connections/{id}",
        "POST /teams",
        "PATCH DELETE /teams/{id}",
        "PUT /connections/{id}/pause",
        "PUT /pause",
        "POST /pause/fetch",
        "POST /pause/skip",
        "POST /pause/remove",
        "GET DELETE /queues/{name}/dead",
        "POST /queues/{name}/dead/replay",
    ],
}
CLASS_OF = {
    (method, line.split()[-1]): kind
    for kind, lines in ROUTES.items()
    for line in lines
    for method in line.split()[:-1]
}


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), *servers, ["gateway"], lease="10m") as stack:
        yield stack


@pytest.fixture(scope="module")
def paths(stack):
    """By route as it is written above, the document's own path."""
    found = operations(stack.admin.get("/openapi.json"))
    return {(method, path.removeprefix("/api/v1")): path for method, path in found}


@pytest.fixture(scope="module")
def strangers(stack):
    nobody = Api(stack.url, "")
    del nobody.http.headers["Authorization"]
    disabled = stack.user("admin")
    stack.admin.patch(f"/users/{disabled.user['id']}", {"active": False})
    return {
        "nobody": nobody,
        "disabled admin": disabled,
        "auditor": stack.user("auditor"),
        "monitor": stack.user("monitor"),
        "admin's agent": stack.user("admin", "agent"),
        "outsider": stack.user(),
        "admin": stack.admin,
    }


def body(things, path):
    """One that is valid, where the body is read before the caller's right to the thing."""
    return {
        "tokens": {"name": "t", "scope": "agent"},
        "hand-over": {
            "to": things.team["name"] if "/users/" in path else things.owner.user["name"],
            "dry_run": True,
        },
        "password": {"password": "long enough to pass"},
        "resend": {"target": "bank"},
        "skip": {"target": "bank"},
        "confirm": {"target": "bank"},
        "target-pause": {"target": "bank", "paused": False},
        "next-seq": {"target": "bank", "next_seq": 1},
        "preview": {"file_id": things.file["id"]} if "/imports/" in path else {},
        "settings": {"source": {}},
        "runFlowEndpointNow": {"flowEndpointId": things.job["source"]["endpoint_id"]},
        "check-in": AGENT,
        "claims": AGENT,
        "calls": {"agent": AGENT, "listener": "0" * 32},
        "copies": {"batch": 1},
        "commit": {"taken": []},
        "dismiss": {"target": "bank"},
        "discard": {"keys": []} if "/agent/" in path else {},
        "lost": {"keys": []},
    }.get(path.rpartition("/")[2], {})


def test_every_route_is_classified(paths):
    assert set(paths) == set(CLASS_OF)


@pytest.mark.parametrize("route", CLASS_OF, ids=" ".join)
def test_route_lets_in_only_its_callers(stack, paths, strangers, route):
    method, path, answers, things = route[0], paths[route], {}, None
    for name in CALLERS:
        if things is None:
            owner = stack.user()
            token = owner.post(f"/users/{owner.user['id']}/tokens", {"name": "a", "scope": "agent"})["token"]
            things, callers = Belongings(stack, owner), {"owner": owner, "agent": Api(stack.url, token)}
            upload = {"name": "u", "scope": "upload", "job_id": things.job["id"]}
            callers["uploader"] = Api(
                stack.url, owner.post(f"/users/{owner.user['id']}/tokens", upload)["token"]
            )
        if name == "teammate":
            callers[name] = things.share_with_team()
        url = stack.url + path.format(**things.parameters(path))

        reply = (strangers | callers)[name].http.request(method, url, json=body(things, path))

        assert reply.status_code < 500, reply.text
        answers[name] = reply.status_code if reply.status_code in (401, 403, 404) else YES
        if method == "DELETE" and reply.is_success:
            things = None

    assert answers == dict(zip(CALLERS, ANSWERS[CLASS_OF[route]], strict=True))


def test_lists_hold_nothing_of_another_members(stack, api, outsider):
    things = Belongings(stack, api)
    api.post("/agent/check-in", AGENT, 200)
    check = api.post(f"/connections/{things.ids['connections']}/check", status=202)
    check = api.post(f"/runs/{check['id']}/cancel", status=202)

    for path in (path for (method, path), kind in CLASS_OF.items() if (method, kind) == ("GET", "lists")):
        assert api.get(path)["items"] != []
        assert outsider.get(path)["items"] == []
    for path in ("/runs", "/files"):
        assert outsider.get(path, job_id=things.job["id"])["items"] == []
    assert check in api.get("/runs", kind="check")["items"]
    outsider.get(f"/runs/{check['id']}", 404)
    assert outsider.get("/users")["items"] == [outsider.user]
