"""Pausing through its own routes, and from the command line."""

import pytest

from tests.pauses.helpers import pause, pause_target


def test_a_member_sees_only_own_jobs_among_those_touched(admin, api, folder):
    own = api.job(folder.source(), targets=[folder.target()])
    admin.job(targets=[folder.target("admin/")])

    seen = api.get(f"/connections/{folder.connection['id']}/pause")

    assert [(job["name"], job["uses"]) for job in seen["jobs"]] == [(own["name"], ["source", "target bank"])]
    assert (seen["paused"], seen["more_jobs"]) == (False, 1)


def test_mistakes_pause_nothing(admin, api, folder):
    job = api.job(targets=[folder.target()])

    assert "paused_until" in pause(admin, folder.connection, 422, paused_until="2001-01-01")["errors"]
    assert "target" in pause_target(api, job, 422, target="nobody", paused=True)["errors"]
    assert "paused" in pause_target(api, job, 422)["errors"]
    assert api.get(f"/jobs/{job['id']}") == job


def test_a_connection_is_paused_and_resumed_with_its_jobs_listed(packhorse, admin, api, folder):
    job, which = api.job(targets=[folder.target()]), ("--connection", folder.name)

    said = packhorse("pause", *which, "--dry-run")
    assert "is not paused" in said and job["name"] in said
    packhorse("pause", *which, status=4)
    said = packhorse("pause", *which, "--until", "2h", user=admin)
    assert "is paused until" in said and "target bank" in said
    assert "paused until" in packhorse("connections")
    assert "partly paused" in packhorse("jobs")
    assert "is not paused" in packhorse("resume", *which, user=admin)

    entries = admin.get("/audit", resource="connection", resource_id=folder.connection["id"])["items"]
    assert [each["action"] for each in entries] == ["resume", "pause", "create"]


def test_a_target_is_paused_and_resumed(packhorse, api, folder):
    name = api.job(targets=[folder.target()])["name"]

    reply = packhorse("pause", name, "--target", "bank", "--until", "2999-01-01T06:00Z", "--json")

    assert reply == {"target": "bank", "paused": True, "paused_until": "2999-01-01T06:00:00+00:00"}
    assert "is not paused" in packhorse("resume", name, "--target", "bank")


@pytest.mark.parametrize(
    "arguments",
    ["", "a --connection b", "--target t", "a --until 2h", "a --target t --until soon", "a --dry-run"],
)
def test_options_that_do_not_fit_are_refused(packhorse, arguments):
    assert "Usage:" in packhorse("pause", *arguments.split(), status=2)
