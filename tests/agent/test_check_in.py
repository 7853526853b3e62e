import os
import pwd
import socket
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import pytest

from shared.agent_protocol import calls
from shared.agent_protocol.messages import Batch
from shared.endpoints.endpoint import Entry
from shared.pickup.sink import Found

ME = pwd.getpwuid(os.geteuid()).pw_name
SOURCE = {"type": "agent", "path": "C:\\exports\\*.csv"}


def check_in(api, **agent):
    return api.post("/agent/check-in", {"os_user": "dana", "host": "CLINIC"} | agent, 200)["items"]


def test_agent_gets_its_users_active_jobs_inside_their_dates(api, outsider):
    outsider.job(SOURCE)
    for barred in ({"active": False}, {"starts_at": "2999-01-01"}, {"ends_at": "2020-01-01"}):
        api.job(SOURCE, **barred)
    api.job()
    api.job(SOURCE | {"host": "elsewhere"})
    expected = [
        api.job(SOURCE, starts_at="2020-01-01", ends_at="2999-01-01"),
        api.job(SOURCE | {"host": "clinic"}),
    ]

    assert check_in(api) == [job | {"os_user": "dana"} for job in expected]


def test_one_of_two_racing_agents_fills_a_blank_os_user(api, site):
    job = api.job(site.source(), exit_on_os_user_mismatch=True)
    as_user = "import agent.main as m; m._os_user = lambda: '{}'\n"
    as_user += "from packhorse.main import main; main()"

    agents = {name: site.start("--once", python=("-c", as_user.format(name))) for name in ("ann", "bob")}

    statuses = {agent.wait(60): name for name, agent in agents.items()}
    assert statuses.keys() == {0, 3} and api.get(f"/jobs/{job['id']}")["os_user"] == statuses[0]


def test_every_racing_check_in_sees_the_same_os_user(api):
    api.job(SOURCE)

    with ThreadPoolExecutor(8) as pool:
        seen = pool.map(lambda n: check_in(api, os_user=f"user{n}")[0]["os_user"], range(8))

    assert len(set(seen)) == 1


def test_wrong_os_user_runs_nothing_until_the_owner_blanks_it(api, outsider, site):
    site.put("a.txt")
    locked, other = (
        api.job(site.source(), os_user="someone", exit_on_os_user_mismatch=True),
        api.job(site.source()),
    )
    runs = [api.trigger(locked), api.trigger(other)]

    assert site.once() == 3 and f"locked to the OS user someone, and this is {ME}" in site.log()
    assert api.get("/runs", status="queued")["items"] == runs[::-1]

    assert api.edit(locked, os_user="")["os_user"] is None
    assert site.once() == 0 and api.get(f"/jobs/{locked['id']}")["os_user"] == ME
    [agent] = api.get("/agents")["items"]
    assert (agent["host"], agent["os_user"], agent["version"]) == (
        socket.gethostname(),
        ME,
        version("packhorse"),
    )
    assert outsider.get("/agents")["items"] == []


@pytest.mark.parametrize(
    ("windows", "strict", "status"), [(True, True, 200), (False, True, 204), (False, False, 200)]
)
def test_windows_names_compare_without_case(api, windows, strict, status):
    api.trigger(api.job(SOURCE, os_user="Dana", exit_on_os_user_mismatch=strict))

    api.post("/agent/claims", {"os_user": "DANA", "host": "clinic", "windows": windows}, status)


def test_run_whose_claim_raises_fails_alone(stack):
    api = stack.user()  # Not the fixture, which allows no traceback in the log.
    broken, sound = (api.job(SOURCE, retry={"max_attempts": 1}) for _ in range(2))
    failing, following = api.trigger(broken), api.trigger(sound)
    stack.sql("""UPDATE steps SET spec = spec || '{"take": "?"}' WHERE job_id = %s""", broken["id"])

    claim = api.post("/agent/claims", {"os_user": "dana", "host": "clinic"}, 200)

    assert claim["run_id"] == following["id"]
    assert api.wait(failing)["error"]["message"].startswith("The run could not start.")


def test_lease_opens_only_its_own_run_and_copies(stack, api, outsider):
    api.trigger(api.job(SOURCE))
    theirs = outsider.upload(outsider.job(), "a.txt")
    [stored] = stack.sql("SELECT store_key AS key, size, sha256 FROM files WHERE id = %s", theirs["id"])
    claim = api.post("/agent/claims", {"os_user": "dana", "host": "clinic"}, 200)
    path = f"/agent/runs/{claim['run_id']}/{claim['token']}"

    outsider.get(f"{path}/memory", 404)
    api.get(f"/agent/runs/{claim['run_id']}/00000000-0000-0000-0000-000000000000/memory", 412)
    api.post(f"{path}/commit", {"taken": [stored | {"below": "a.txt", "is_new": True}]}, 409)
    api.post(f"{path}/discard", {"keys": [stored["key"]]}, 204)

    assert stored["key"] in stack.stored_copies()


def test_request_for_keys_that_comes_after_their_commit_costs_no_copy(stack, api):
    api.trigger(api.job(SOURCE))
    claim = api.post("/agent/claims", {"os_user": "dana", "host": "clinic"}, 200)
    path = f"/agent/runs/{claim['run_id']}/{claim['token']}"
    begin = calls.BEGIN.request().dump(Batch(1, [Found("a.csv", "a.csv", Entry("file", 3, 1.0))]))
    [key] = api.post(f"{path}/copies", begin, 200)["keys"]
    stored = api.http.put(f"{path}/copies/{key}", content=b"a,b").json()
    api.post(f"{path}/commit", {"taken": [stored | {"below": "a.csv", "is_new": True}]}, 200)

    api.post(f"{path}/copies", begin, 200)  # The first try, which a proxy or a frozen gateway held up.
    unfinished = api.get(f"{path}/memory")["unfinished"]
    api.post(f"{path}/discard", {"keys": [key]}, 204)  # As the next pickup does with what is unfinished.

    assert (unfinished, key in stack.stored_copies()) == ([], True)


def test_bad_token_ends_the_agent(site):
    site.configure(token="ph_wrong")

    assert site.start().wait(30) == 1 and "unknown or has been revoked" in site.log()
