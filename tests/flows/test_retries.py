from datetime import datetime
from itertools import pairwise

import pytest

from tests.support.sshd import keygen


def gaps(run):
    """Seconds from each attempt's end to the next one's start."""
    moment = datetime.fromisoformat
    return [
        (moment(b["started_at"]) - moment(a["finished_at"])).total_seconds()
        for a, b in pairwise(run["attempts"])
    ]


def codes(run):
    return [attempt["error"] and attempt["error"]["code"] for attempt in run["attempts"]]


def test_partner_that_returns_on_the_third_attempt_is_one_run_and_no_failure_mail(stack, api, partner):
    partner.put("out/a.txt")
    partner.server.stop()
    job = api.job(partner.source(), retry={"delay": "250ms", "backoff": 16})

    waiting = api.reach(
        api.trigger(job), lambda run: run["status"] == "retrying" and len(run["attempts"]) == 2
    )
    assert waiting["next_attempt_at"] and not stack.mails(job)
    partner.server.start()

    [run] = api.settle(job)
    assert (run["status"], run["error"], codes(run)) == (
        "succeeded",
        None,
        ["unreachable", "unreachable", None],
    )
    assert stack.subjects(job) == ["pickup succeeded"]


def test_partner_that_stays_down_gets_five_attempts_and_one_mail(stack, api, partner):
    partner.server.stop()
    job = api.job(partner.source(), retry={"delay": "250ms", "max_delay": "1s"})

    run = api.run(job)

    assert (run["status"], codes(run)) == ("failed", ["unreachable"] * 5)
    assert all(gap >= least for gap, least in zip(gaps(run), [0.25, 0.5, 1, 1], strict=True))
    assert stack.subjects(job) == ["pickup failed"]


def test_wrong_host_key_is_final_at_once(stack, api, new_place, tmp_path):
    partner = new_place("stub", settings={"host_keys": [keygen(tmp_path / "other", "ecdsa")]})
    job = api.job(partner.source())

    assert codes(api.run(job)) == ["host_key_mismatch"]
    assert partner.server.logins == []
    assert stack.subjects(job) == ["pickup failed"]


def test_wrong_password_is_final_at_once_and_stays_secret(stack, api, new_place):
    partner = new_place("stub", settings={"password": "hunter-two"})
    job = api.job(partner.source())

    run = api.run(job)

    assert codes(run) == ["login_refused"]
    assert partner.server.logins == ["password"]
    assert "hunter-two" not in f"{run} {stack.mails(job)[0]} {stack.log()} {stack.sql('TABLE connections')}"


@pytest.mark.parametrize("retry", [{"max_attempts": "unlimited"}, {"give_up_after": "1h"}])
def test_unlimited_run_goes_on_until_it_is_cancelled(stack, api, folder, retry):
    job = api.job(folder.source("missing/*"), retry=retry | {"delay": "100ms", "backoff": 1})
    assert job["retry"]["max_attempts"] == "unlimited"

    run = api.reach(api.trigger(job), lambda run: len(run["attempts"]) > 6)
    api.post(f"/runs/{run['id']}/cancel", status=202)

    assert api.wait(run)["status"] == "cancelled"
    assert not stack.mails(job)


def test_last_attempt_is_made_at_the_give_up_time(api, folder):
    run = api.run(api.job(folder.source("missing/*"), retry={"delay": "1h", "give_up_after": "2s"}))

    assert (run["status"], codes(run)) == ("failed", ["not_found"] * 2)
    assert 1.5 < gaps(run)[0] < 30


def test_trigger_brings_a_retry_forward(api, folder):
    job = api.job(folder.source(), retry={"delay": "2h", "max_delay": "2h"})
    waiting = api.reach(api.trigger(job), lambda run: run["status"] == "retrying")
    folder.put("out/a.txt")

    run = api.run(job)

    assert (run["id"], codes(run), run["files"]) == (waiting["id"], ["not_found", None], 1)


def test_target_overrides_the_retry_policy_field_by_field(api, partner):
    partner.server.stop()
    job = api.job(targets=[partner.target(retry={"max_attempts": 2})])

    api.upload(job, "a.txt")

    assert codes(api.last(job, "delivery")) == ["unreachable"] * 2
