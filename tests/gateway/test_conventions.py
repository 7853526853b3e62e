import pytest

from tests.support.api import unique

UPLOAD = '"source": {"type": "upload"}'


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        (b"{", 400, "body"),
        (b"\xff\xfe\xfd", 400, "body"),
        (b"[" * 100_000, 400, "body"),
        (b'{"name": %s}' % (b"9" * 5000), 400, "body"),
        (b"[]", 422, "body"),
        (b"", 422, "name"),
        (b'{"name": "%s"}' % (b"x" * 2**20), 413, "body"),
        (iter([b" " * 2**19] * 3), 413, "body"),
        (f'{{"name": "a\\u0000", {UPLOAD}}}', 422, "name"),
        (f'{{"name": "a\\ud800", {UPLOAD}}}', 422, "name"),
        (f'{{"name": "a\\nb", {UPLOAD}}}', 422, "name"),
        (f'{{"name": "a", "colour": 1, {UPLOAD}}}', 422, "colour"),
        (f'{{"name": "a", "retry": {{"backoff": NaN}}, {UPLOAD}}}', 422, "retry.backoff"),
        (f'{{"name": "a", "retry": {{"max_attempts": 1e999}}, {UPLOAD}}}', 422, "retry.max_attempts"),
        ('{"name": "a", "source": {"type": ["pull"]}}', 422, "source.type"),
        ('{"name": "a", "source": "upload"}', 422, "source"),
        (f'{{"name": "a", "targets": [null], {UPLOAD}}}', 422, "targets.0"),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, str | bytes | int) else "chunked",
)
def test_bad_body_gets_a_problem_document_that_names_the_field(api, body, status, field):
    reply = api.http.post("/jobs", content=body)

    assert (reply.status_code, reply.headers["Content-Type"]) == (status, "application/problem+json")
    assert reply.json()["status"] == status and field in reply.json()["errors"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/nothing", 404),
        ("/jobs/" + "9" * 19, 404),
        ("/jobs/" + "9" * 5000, 414),
        ("/jobs?limit=0", 422),
        ("/jobs?cursor=x", 422),
        ("/jobs?colour=red", 422),
        ("/files?name=%00", 422),
        ("/runs?job_id=" + "9" * 30, 422),
        ("/runs/1?wait=nan", 422),
        ("/runs/1/cancel", 405),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_address_is_refused(api, path, status):
    assert api.get(path, status)["status"] == status


def test_lists_come_newest_first_by_cursor_and_filter(api):
    jobs = [api.job(active=number != 1) for number in range(5)]

    first = api.get("/jobs", limit=3)
    second = api.get("/jobs", limit=3, cursor=first["next"])

    assert (first["items"] + second["items"], second["next"]) == (jobs[::-1], None)
    assert (
        api.get("/jobs", active=False)["items"]
        == api.get("/jobs", name=jobs[1]["name"])["items"]
        == [jobs[1]]
    )


def test_if_match_refuses_a_change_to_what_has_changed(api):
    path = f"/jobs/{api.job()['id']}"
    read = {"If-Match": api.http.get(path).headers["ETag"]}

    api.patch(path, {"notify": "never"}, headers=read)

    api.patch(path, {"notify": "always"}, 412, headers=read)
    api.call("DELETE", path, 412, headers=read)


def test_patch_merges_replaces_on_a_new_type_and_validates_the_whole(api, folder):
    job = api.job(folder.source(take="all"), schedule={"type": "weekly", "day": "mon", "at": "06:00"})

    merged = api.edit(job, schedule={"at": "07:00"}, source={"path": "in/*"})
    assert merged["schedule"] == {"type": "weekly", "day": "mon", "at": "07:00"}
    assert (merged["source"]["path"], merged["source"]["take"]) == ("in/*", "all")

    assert api.edit(job, schedule={"type": "manual"})["schedule"] == {"type": "manual"}
    assert "source.move_to" in api.edit(job, 422, source={"after_pickup": "move"})["errors"]


def test_reply_can_be_sent_back_as_it_came(admin, api, partner):
    job = api.job(partner.source(), targets=[partner.target()], starts_at="2030-01-01")

    assert api.patch(f"/jobs/{job['id']}", job) == job
    assert admin.patch(f"/connections/{partner.connection['id']}", partner.connection) == partner.connection


def test_names_are_unique_per_owner_and_references_survive_a_rename(admin, api, outsider, folder):
    job = api.job(folder.source())
    api.job(name=job["name"], status=409)
    outsider.job(name=job["name"])

    renamed = admin.patch(f"/connections/{folder.connection['id']}", {"name": unique("new")})

    assert api.get(f"/jobs/{job['id']}")["source"]["connection"] == renamed["name"]


def test_openapi_document_covers_the_api_and_needs_no_token(stack, api):
    del api.http.headers["Authorization"]

    document = api.get("/openapi.json")

    assert {"/api/v1/jobs/{id}/runs", "/api/Flow/runFlowEndpointNow", "/readyz"} <= document["paths"].keys()
    assert len(document["components"]["schemas"]["SourceSchedule"]["oneOf"]) == 6
    assert document["components"]["schemas"]["SftpConnection"]["properties"]["password"]["writeOnly"]
    assert api.get(f"{stack.url}/healthz") == api.get(f"{stack.url}/readyz") == {"status": "ok"}
