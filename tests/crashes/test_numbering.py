"""A worker dies or freezes at each step of a numbered, signed delivery, to a partner that sweeps."""

import pytest

from tests.crashes.test_dying_workers import replace, strike, thaw
from tests.names.signing import SIGNED
from tests.support import sftp_stub
from tests.support.waiting import eventually

FILE_POINTS = ("before_write", "after_write", "after_stage", "before_publish", "after_publish")
RECORD_POINTS = ("before_record", "after_record")
SIGNATURE_POINTS = ("after_signature_write", "after_signature_stage", "after_signature_publish")
SIGNALS = ("SIGKILL", "SIGSTOP")
IN_ORDER = [("in/1", b"a"), ("in/2", b"b"), ("in/3", b"c")]


@pytest.fixture
def bank(new_place):
    """It takes each file away as it gets its name, into `haul`, so that a second one would be seen."""

    class Sweeping(sftp_stub.Files):
        def rename(self, path, to):
            super().rename(path, to)
            haul.append((f"in/{self.path(to).name}", self.path(to).read_bytes()))
            self.path(to).unlink()

    haul, bank = [], new_place("stub", Sweeping)
    bank.haul = haul
    return bank


def upload_three(api, target):
    job = api.job(targets=[target])
    return job, [api.upload(job, name, name.encode()) for name in "abc"]


def deliver_despite(stack, api, job, step, signal_name):
    """The worker is struck at the second file. If it only froze, it wakes once all have gone."""
    victim = replace(stack, "transfer-worker", f"{step}:2", signal_name)
    run = api.last(job, "delivery")
    assert run["attempts"][0]["error"]["code"] == "worker_lost"
    if signal_name == "SIGSTOP":
        thaw(stack, victim, run)


def next_seq(api, job):
    return api.get(f"/jobs/{job['id']}")["targets"][0]["next_seq"]


@pytest.mark.parametrize("signal_name", SIGNALS)
@pytest.mark.parametrize("step", [*FILE_POINTS, *RECORD_POINTS])
def test_each_number_arrives_once_and_in_order(stack, api, bank, step, signal_name):
    job, files = upload_three(api, bank.target("in/{seq}"))

    deliver_despite(stack, api, job, step, signal_name)

    assert (bank.haul, bank.contents()) == (IN_ORDER, {})
    assert ([api.delivery(file)["seq"] for file in files], next_seq(api, job)) == ([1, 2, 3], 4)


@pytest.mark.parametrize("signal_name", SIGNALS)
@pytest.mark.parametrize(
    "step", ["after_write", "before_publish", "after_publish", *SIGNATURE_POINTS, "after_marker_stage"]
)
def test_each_signature_arrives_once_after_its_file_and_before_its_marker(
    stack, api, bank, keys, verify, step, signal_name
):
    job, files = upload_three(api, bank.target("in/{seq}", pack=SIGNED, ready_marker="{name}.ok"))

    deliver_despite(stack, api, job, step, signal_name)

    doubt = {"after_publish": "reply_lost", "after_signature_publish": "signature_reply_lost"}.get(step)
    expected = [f"in/{seq}{ending}" for seq in (1, 2, 3) for ending in ("", ".sig", ".ok")]
    # What may not have arrived gets no marker.
    assert [path for path, _ in bank.haul] == [path for path in expected if not doubt or path != "in/2.ok"]
    assert [(path, verify(dict(bank.haul), path)) for path, _ in IN_ORDER] == IN_ORDER
    assert ((api.delivery(files[1])["unconfirmed"] or {}).get("code"), bank.contents()) == (doubt, {})


@pytest.mark.parametrize("step", ["after_stage", "after_publish", *SIGNATURE_POINTS])
def test_bucket_gets_each_number_and_signature_once(stack, api, bucket, bucket_place, keys, step):
    haul = bucket.sweep()
    job, _ = upload_three(api, bucket_place.target("in/{seq}", pack=SIGNED))

    deliver_despite(stack, api, job, step, "SIGKILL")

    assert [path for path, _ in haul] == [f"in/{seq}{ending}" for seq in (1, 2, 3) for ending in ("", ".sig")]
    assert (haul[::2], bucket.unfinished()) == (IN_ORDER, [])


@pytest.mark.parametrize("step", RECORD_POINTS)
def test_mailbox_gets_each_number_and_signature_once(stack, api, mailbox, keys, step):
    job, files = upload_three(api, mailbox.target("in/{seq}", pack=SIGNED))

    deliver_despite(stack, api, job, step, "SIGKILL")

    assert set(mailbox.entries()) == {f"in/{seq}{ending}" for seq in (1, 2, 3) for ending in ("", ".sig")}
    assert [api.delivery(file)["seq"] for file in files] == [1, 2, 3]


@pytest.mark.parametrize(
    ("step", "expected"), [("before_publish", [("in/1", b"a"), ("in/2", b"c")]), ("after_publish", IN_ORDER)]
)
def test_skip_of_a_file_in_doubt_gives_its_number_on_only_if_it_never_arrived(
    stack, api, bank, step, expected
):
    job, files = upload_three(api, bank.target("in/{seq}"))
    victim = strike(stack, f"{step}:2", "SIGSTOP")
    skip = f"/files/{files[1]['id']}/skip"
    eventually(lambda: api.http.post(skip, json={"target": "bank"}).status_code == 200)

    stack.start("transfer-worker")
    api.settle(job)
    thaw(stack, victim, api.runs(job, kind="delivery")[0])

    assert bank.haul == expected


def test_number_of_a_skipped_upload_that_might_still_land_goes_to_no_other_file(stack, api, bucket_place):
    job, files = upload_three(api, bucket_place.target("in/{seq}"))
    strike(stack, "before_publish:2")
    skip = f"/files/{files[1]['id']}/skip"
    eventually(lambda: api.http.post(skip, json={"target": "bank"}).status_code == 200)
    stack.start("transfer-worker")
    api.settle(job)
    assert bucket_place.contents() == {"in/1": b"a", "in/3": b"c"}

    api.post(f"/files/{files[1]['id']}/resend", {"target": "bank"}, 202)
    api.settle(job)

    assert bucket_place.contents() == dict(IN_ORDER)


def test_file_that_was_written_under_its_final_name_keeps_that_name(stack, api, new_place):
    bank = new_place("stub", settings={"temp_names": False})
    job, _ = upload_three(api, bank.target("in/{seq}-{sent:%H%M%S%f}"))
    strike(stack, "after_write:2")
    taken = next(bank.root.glob("in/2-*"))
    taken.unlink()

    stack.start("transfer-worker")
    api.settle(job)

    assert [(path[:4], content) for path, content in sorted(bank.contents().items())] == IN_ORDER
    assert taken.exists()


def test_part_is_resumed_under_the_same_time_of_sending(stack, api, partner, keys):
    job = api.job(targets=[partner.target("{sent:%H%M%S%f}-{seq}", pack=SIGNED)])
    file = api.upload(job, "a", bytes(40 << 20))
    strike(stack, "after_delivery_checkpoint")
    path = api.delivery(file)["path"]

    stack.start("transfer-worker")
    api.settle(job)

    assert (api.delivery(file)["resumed"], set(partner.contents())) == (True, {path, f"{path}.sig"})


@pytest.mark.parametrize("has_agent", [False, True])
def test_new_file_never_lies_beside_the_old_signature(stack, api, folder, site, keys, verify, has_agent):
    place = site.inbox() if has_agent else folder
    for name in ("a", "a.sig"):
        place.put(f"in/{name}", b"old")
    job = api.job(targets=[place.target(pack=SIGNED, if_exists="overwrite")])
    api.upload(job, "a", b"new")
    if has_agent:
        site.start()

    strike(stack, "after_publish")
    assert place.contents("in") == {"a": b"new"} | ({"a.sig": b""} if has_agent else {})
    stack.start("transfer-worker")
    api.settle(job)

    assert (verify(place.contents("in"), "a"), len(place.contents())) == (b"new", 2)


def test_frozen_worker_does_not_remove_its_successors_signature(stack, api, folder, keys, verify):
    folder.put("in/a.sig", b"old")
    job = api.job(targets=[folder.target(pack=SIGNED, if_exists="overwrite")])
    api.upload(job, "a", b"new")
    victim = replace(stack, "transfer-worker", "before_signature_removal", "SIGSTOP")

    thaw(stack, victim, api.last(job, "delivery"))

    assert verify(folder.contents("in"), "a") == b"new"
