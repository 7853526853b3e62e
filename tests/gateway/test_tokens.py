"""Tokens that expire, and tokens that may only upload to one job."""

import hashlib
import json
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection

import pytest

from tests.support.api import Api
from tests.support.stack import Stack
from tests.support.waiting import eventually

RECEIPT = {"id", "name", "size", "sha256", "arrived_at"}
KEY = {"Idempotency-Key": "monday"}


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("tokens"), *servers, ["gateway"]) as stack:
        yield stack


@pytest.fixture
def job(api, folder):
    return api.job(targets=[folder.target()])


@pytest.fixture
def bearer(stack, api):
    """Makes a token of `api`'s, for uploads if it is given a job, and calls with it."""

    def bearer(job=None, **fields):
        limits = {"scope": "upload", "job_id": job["id"]} if job else {}
        made = api.post(tokens_of(api), {"name": "acme"} | limits | fields)
        client = Api(stack.url, made["token"])
        client.made = made
        return client

    return bearer


def tokens_of(api):
    return f"/users/{api.user['id']}/tokens"


def audited(admin, token):
    return admin.get("/audit", resource="token", resource_id=token["id"])["items"]


def test_partner_uploads_and_is_told_only_of_that_file(api, job, bearer):
    partner = bearer(job)

    receipt = partner.upload(job, "a.csv", b"1,2", headers=KEY)

    [file] = api.files(job)
    assert receipt == {field: file[field] for field in RECEIPT}
    assert receipt["sha256"] == hashlib.sha256(b"1,2").hexdigest()
    assert api.delivery(file)["status"] == "waiting"
    assert partner.upload(job, "a.csv", b"1,2", headers=KEY) == receipt
    clash = partner.upload(job, "b.csv", status=422, headers=KEY)
    assert clash["errors"] == {"Idempotency-Key": ["This key was used for another file."]}
    assert api.names(job) == ["a.csv"]


def test_each_partner_has_its_own_keys_and_keeps_them_with_a_new_token(api, job, bearer):
    senders = (api, bearer(job), bearer(job, name="globex"))

    ids = [sender.upload(job, "a.csv", headers=KEY)["id"] for sender in senders]

    assert len(set(ids)) == 3
    assert bearer(job).upload(job, "a.csv", headers=KEY)["id"] == ids[1]


def test_any_other_job_looks_like_none(api, outsider, job, bearer):
    partner, sibling, paused = bearer(job), api.job(), api.job(active=False)
    api.upload(sibling, "a.csv", headers=KEY)
    others = (sibling, paused, outsider.job(), {"id": 10**9})

    replies = [partner.upload(other, "a.csv", status=404, headers=KEY) for other in others]

    assert all(reply == replies[-1] for reply in replies)
    assert api.names(sibling) == ["a.csv"]


def test_admins_upload_token_has_none_of_the_admins_rights(stack, admin, job):
    own = admin.job()
    path = f"/users/{admin.get('/users/me')['id']}/tokens"
    partner = Api(stack.url, admin.post(path, {"name": "a", "scope": "upload", "job_id": own["id"]})["token"])

    assert partner.upload(own, "a.csv").keys() == RECEIPT
    partner.upload(job, "a.csv", status=404)
    assert f"PUT /api/v1/jobs/{own['id']}/files/NAME" in partner.get("/users", 403)["detail"]


@pytest.mark.parametrize("change", [{"active": False}, {"source": {"type": "agent", "path": "/srv/*"}}])
def test_token_outlasts_a_time_when_the_job_takes_no_files(api, job, bearer, change):
    partner = bearer(job)

    api.edit(job, **change)
    assert "takes no files at present" in partner.upload(job, "a.csv", status=409)["detail"]

    api.edit(job, active=True, source={"type": "upload"})
    partner.upload(job, "a.csv")


def test_full_store_does_not_tell_a_partner_of_its_disk(stack, job, bearer):
    headers = {"Content-Length": str(1 << 60), "Authorization": f"Bearer {bearer(job).token}"}
    with closing(HTTPConnection(stack.url.removeprefix("http://"), timeout=30)) as connection:
        connection.request("PUT", f"/api/v1/jobs/{job['id']}/files/a.csv", headers=headers)
        reply = connection.getresponse()

        assert (reply.status, json.load(reply)["detail"]) == (
            507,
            "There is no room for this file at present.",
        )


def test_token_that_is_revoked_during_an_upload_leaves_no_file(stack, api, job, bearer):
    partner, copies = bearer(job), stack.stored_copies()

    def content():
        yield b"first"
        eventually(lambda: stack.sql("SELECT 1 FROM loose_keys"))
        api.delete(f"{tokens_of(api)}/{partner.made['id']}")
        yield b"last"

    partner.upload(job, "a.csv", content(), status=401)

    assert (api.files(job), stack.stored_copies()) == ([], copies)


def test_deleting_a_job_revokes_its_tokens_only(api, admin, job, bearer):
    partner, other = bearer(job), bearer(api.job())

    api.delete(f"/jobs/{job['id']}")

    partner.upload(job, "a.csv", status=401)
    left = {token["id"] for token in api.get(tokens_of(api))["items"]}
    assert other.made["id"] in left and partner.made["id"] not in left
    assert audited(admin, partner.made)[0]["details"]["reason"] == "The job was deleted."


def test_new_owner_of_a_job_revokes_its_tokens_for_good(api, admin, outsider, bearer):
    job = api.job()
    partner = bearer(job)
    admin.edit(job, name="renamed")
    partner.upload(job, "a.csv")

    admin.edit(job, owner=outsider.user["name"])
    admin.edit(job, owner=api.user["name"])

    partner.upload(job, "b.csv", status=401)
    assert audited(admin, partner.made)[0]["details"]["reason"] == "The job has a new owner."


def test_partner_goes_on_uploading_when_the_owner_becomes_a_monitor(api, admin, job, bearer):
    partner = bearer(job)

    admin.patch(f"/users/{api.user['id']}", {"role": "monitor"})

    partner.upload(job, "a.csv")
    refusal = api.post(tokens_of(api), {"name": "a", "scope": "upload", "job_id": job["id"]}, 422)
    assert list(refusal["errors"]) == ["scope"]


def test_list_and_audit_trail_show_the_job_and_the_expiry(api, admin, job, bearer):
    made = bearer(job, expires_at="2999-01-01T00:00:00Z").made

    [listed] = api.get(tokens_of(api), job_id=job["id"])["items"]

    assert listed | {"token": made["token"]} == made and "token" not in listed
    assert (listed["job_id"], listed["job"], listed["expired"]) == (job["id"], job["name"], False)
    [entry] = audited(admin, made)
    limits = {field: listed[field] for field in ("scope", "job", "job_id", "expires_at")}
    assert (entry["action"], entry["details"]) == ("create", limits | {"user": api.user["name"]})


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2999-06-30", "2999-06-30T23:59:59Z"),
        ("2999-06-30T06:00", "2999-06-30T06:00:00Z"),
        ("2999-06-30T06:00:00-05:00", "2999-06-30T11:00:00Z"),
    ],
)
def test_expiry_is_in_utc_unless_it_has_an_offset(bearer, typed, meant):
    assert datetime.fromisoformat(bearer(expires_at=typed).made["expires_at"]) == datetime.fromisoformat(
        meant
    )


def test_token_of_any_scope_works_until_it_expires_and_then_says_so(api, job, bearer):
    soon = datetime.now(UTC) + timedelta(seconds=3)
    script, agent, partner = (
        bearer(expires_at=soon.isoformat(), **limits) for limits in ({}, {"scope": "agent"}, {"job": job})
    )

    def call_with_each():
        return [
            script.http.get("/users/me"),
            agent.http.post("/agent/check-in", json={"os_user": "dana", "host": "till"}),
            partner.http.put(f"/jobs/{job['id']}/files/a.csv", content=b"1"),
        ]

    assert [reply.status_code for reply in call_with_each()] == [200, 200, 201]
    eventually(lambda: sum(token["expired"] for token in api.get(tokens_of(api))["items"]) == 3)

    said = f"The token expired on {soon:%Y-%m-%d at %H:%M:%S} UTC."
    assert [(reply.status_code, reply.json()["detail"]) for reply in call_with_each()] == [(401, said)] * 3


def test_token_that_could_never_work_is_refused(api, admin, outsider, job):
    deleted, by_agent = api.job(), api.job({"type": "agent", "path": "/srv/*"})
    api.delete(f"/jobs/{deleted['id']}")
    before = api.get(tokens_of(api))
    not_theirs = (outsider.job()["id"], deleted["id"], 10**9)
    cases = [
        ({"expires_at": "2020-01-01T00:00:00Z"}, "expires_at: Must be in the future"),
        ({"expires_at": "soon"}, "expires_at: Not a time"),
        ({"expires_at": ""}, "expires_at: Not a time"),
        ({"expires_at": "9999-12-31T23:59:59-12:00"}, "expires_at: The year"),
        ({"scope": "upload"}, "job_id: An upload token needs the job"),
        ({"job_id": job["id"]}, "job_id: Only a token whose scope is upload"),
        ({"scope": "agent", "job_id": job["id"]}, "job_id: Only a token whose scope is upload"),
        ({"scope": "upload", "job_id": by_agent["id"]}, "job_id: The job's source is not of type upload"),
        *(({"scope": "upload", "job_id": id}, f"job_id: {api.user['name']} has no job") for id in not_theirs),
    ]

    for maker in (api, admin):
        for fields, said in cases:
            assert maker.post(tokens_of(api), {"name": "a"} | fields, 422)["detail"].startswith(said)

    assert api.get(tokens_of(api)) == before
