import time

import pytest

from tests.protocols.helpers import noise
from tests.support.relay import Relay
from tests.support.waiting import eventually

PROTOCOLS = ("sftp", "ftp", "ftpes", "ftps")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_job_pulls_from_each_protocol_and_delivers_to_each(api, new_place, protocol):
    files = {"empty": b"", "lines [1] 100%.csv": b"a\r\nb\nc\r", "café.bin": noise(1_500_000)}
    source, banks = new_place(protocol), {kind: new_place(kind) for kind in PROTOCOLS}
    for name, content in files.items():
        source.put(f"out/{name}", content)
    targets = [bank.target("in/today/", kind) for kind, bank in banks.items()]
    job = api.job(source.source(after_pickup="delete"), targets=targets)

    api.run(job)

    assert {(run["status"], len(run["attempts"])) for run in api.runs(job)} == {("succeeded", 1)}
    assert source.contents() == {}
    for bank in banks.values():
        assert bank.contents("in/today") == files


def test_kept_ftp_file_is_taken_again_only_when_it_is_rewritten(api, new_place):
    source = new_place("ftpes")
    job = api.job(source.source())
    for content, age in (b"old", 3600), (b"new", 3598):
        source.put("out/a.txt", content, age)
        assert [api.run(job)["files"] for _ in range(2)] == [1, 0]


def test_if_exists_means_the_same_on_ftp(api, new_place):
    bank, modes = new_place("ftpes"), ("fail", "overwrite", "rename", "skip")
    for mode in modes:
        bank.put(f"{mode}/a.txt", b"old")
    targets = [bank.target(f"{mode}/", mode, if_exists=mode) for mode in modes]
    job = api.job(targets=targets, retry={"max_attempts": 1})

    api.upload(job, "a.txt", b"new")
    api.settle(job)

    new = {"overwrite/a.txt": b"new", "rename/a-1.txt": b"new"}
    assert bank.contents() == {f"{mode}/a.txt": b"old" for mode in modes} | new


@pytest.fixture(params=["sftp", "ftpes"])
def slow_partner(request, new_place, admin, exits):
    """One with which a file of `LARGE` bytes takes much longer than a cancellation."""
    if request.param == "ftpes":
        return new_place("ftpes", config="anon_max_rate=1000000")
    partner = new_place("sftp")
    relay = exits.enter_context(Relay(partner.server.port, round_trip=0.3))
    admin.patch(f"/connections/{partner.connection['id']}", {"port": relay.port})
    return partner


LARGE = 64 << 20


def cancel_in_mid_file(api, run):
    api.reach(run, lambda run: run["bytes"] > 0)
    asked = time.monotonic()
    api.post(f"/runs/{run['id']}/cancel", status=202)
    assert api.wait(run)["status"] == "cancelled"
    assert time.monotonic() - asked < 15


def test_cancel_stops_a_delivery_in_mid_file_and_leaves_no_temporary_file(api, slow_partner):
    job = api.job(targets=[slow_partner.target()])
    file = api.upload(job, "large", bytes(LARGE))
    eventually(lambda: any(path.stat().st_size for path in slow_partner.root.glob("in/.*")))

    cancel_in_mid_file(api, api.runs(job, kind="delivery")[0])

    assert (slow_partner.contents(), api.delivery(file)["status"]) == ({}, "waiting")


def test_cancel_stops_a_pickup_in_mid_file_and_keeps_the_source(api, slow_partner):
    with slow_partner.put("out/large").open("wb") as file:
        file.truncate(16 * LARGE)
    job = api.job(slow_partner.source(after_pickup="delete"))

    cancel_in_mid_file(api, api.trigger(job))

    assert (api.files(job), [path.name for path in slow_partner.root.glob("out/*")]) == ([], ["large"])
