"""`notify: digest`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from scheduler import digests
from tests.flows.test_notices import BAD, GOOD, text
from tests.support.api import unique
from tests.support.waiting import eventually

A_DAY_PASSES = "UPDATE digest_clock SET made_at = now() - interval '24 hours'"


def end_the_day(stack):
    stack.sql(A_DAY_PASSES)
    eventually(lambda: stack.sql("SELECT FROM digest_clock WHERE made_at > now() - interval '1 hour'"))
    eventually(
        lambda: not stack.sql("SELECT FROM runs WHERE params->>'event' = 'digest' AND finished_at IS NULL")
    )


def digests_to(stack, address):
    return [text(mail) for mail in stack.mail.to(address) if "Daily digest" in mail["Subject"]]


def upload(api, job, *names):
    for name in names:
        api.upload(job, name, GOOD)
        api.settle(job)


def test_successes_make_one_mail_and_failures_go_at_once(stack, api, folder, orders_import):
    also, own = f"{unique('also')}@example.com", api.user["email"]
    sending = api.job(notify="digest", targets=[folder.target()], notify_also=[also, own.upper()])
    loading = api.job(notify="digest", **{"import": orders_import})
    upload(api, sending, "a", "b")
    upload(api, loading, "good.csv")
    api.upload(loading, "bad.csv", BAD)
    api.settle(loading)
    assert (stack.subjects(sending), stack.subjects(loading)) == ([], ["import failed"])

    end_the_day(stack)
    end_the_day(stack)

    [owners], [others] = digests_to(stack, own), digests_to(stack, also)
    assert digests_to(stack, own.upper()) == []
    assert f"{sending['name']} (job {sending['id']}), delivery to bank: 2 files" in owners
    assert f"{loading['name']} (job {loading['id']}), import: 1 file" in owners
    assert sending["name"] in others and loading["name"] not in others


def test_an_edit_a_deletion_and_a_hand_over_lose_nothing(stack, api, outsider):
    team = stack.team(api, outsider)
    edited, deleted, given = jobs = [api.job(notify="digest") for _ in range(3)]
    for job in jobs:
        upload(api, job, "a")

    api.edit(edited, notify="on_error")
    api.delete(f"/jobs/{deleted['id']}")
    api.edit(given, owner=team["name"])
    end_the_day(stack)

    def named(user):
        mails = digests_to(stack, user.user["email"])
        return sorted([job["id"] for job in jobs if job["name"] in mail] for mail in mails)

    assert named(api) == [[edited["id"], deleted["id"]], [given["id"]]]
    assert named(outsider) == [[given["id"]]]


def test_a_digest_has_a_bounded_size(stack, api):
    fill = """INSERT INTO digest_entries (job_id, what, files, skipped, rows_rejected)
              SELECT %s, 'delivery to ' || n, 1000000, 0, (n = 600)::int FROM generate_series(1, 600) n"""
    stack.sql(fill, api.job()["id"])

    end_the_day(stack)

    [mail] = digests_to(stack, api.user["email"])
    assert mail.count("1,000,000 files") == digests.MOST_LINES
    assert "100 more lines" in mail and "1 row rejected" in mail


def test_schedulers_that_die_or_race_tell_each_success_once(stack, api, monkeypatch):
    upload(api, api.job(notify="digest"), "a")

    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(digests, "_TAKE_TURN", "UPDATE digest_clock SET made_at = now()")
        patch.setattr(digests.notices, "mail_user", die)
        digests.send(stack.database)
    stack.sql(A_DAY_PASSES)
    with ThreadPoolExecutor() as pool:
        list(pool.map(digests.send, [stack.database] * 4))
    end_the_day(stack)

    [mail] = digests_to(stack, api.user["email"])
    assert "pickup: 1 file" in mail
