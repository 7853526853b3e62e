"""Delivering a detached signature beside its file."""

import gzip

import pytest

from tests.names.signing import SIGNED
from tests.support import sftp_stub
from tests.support.waiting import eventually

ONCE = {"max_attempts": 1}

pytestmark = pytest.mark.usefixtures("keys")


def deliver(api, job, name="a", content=b"content"):
    file = api.upload(job, name, content)
    api.settle(job)
    return api.delivery(file)


@pytest.mark.parametrize("kind", ["local", "sftp", "ftp", "smb"])
def test_signature_of_the_packed_file_replaces_the_old_ones(api, new_place, verify, kind):
    bank = new_place(kind)
    pack = [{"type": "gzip"}, SIGNED[0] | {"suffix": ".asc", "armor": True}]
    job = api.job(targets=[bank.target(pack=pack, if_exists="overwrite", ready_marker="{name}.ok")])

    deliveries = [deliver(api, job, content=content) for content in (b"old", b"new")]

    assert set(bank.contents()) == {"in/a.gz", "in/a.gz.asc", "in/a.gz.ok"}
    assert gzip.decompress(verify(bank.contents(), "in/a.gz", ".asc")) == b"new"
    assert {each["evidence"] for each in deliveries} == {"confirmed"}


def test_bucket_gets_the_signature(api, bucket_place, verify):
    job = api.job(targets=[bucket_place.target(pack=SIGNED, if_exists="overwrite")])

    for content in (b"old", b"new"):
        deliver(api, job, content=content)

    assert (verify(bucket_place.contents(), "in/a"), len(bucket_place.contents())) == (b"new", 2)


def test_agent_and_a_partner_without_temporary_names_get_the_signature(api, site, new_place, verify):
    places = [site.inbox(), new_place("sftp", settings={"temp_names": False})]
    options = {"pack": SIGNED, "if_exists": "overwrite"}
    job = api.job(targets=[place.target(name=str(n), **options) for n, place in enumerate(places)])
    site.start()

    for content in (b"old", b"new"):
        deliver(api, job, content=content)

    assert [verify(place.contents("in"), "a") for place in places] == [b"new", b"new"]
    assert [set(place.contents()) for place in places] == [{"in/a", "in/a.sig"}] * 2


def test_signature_comes_between_the_file_and_its_marker_and_needs_no_copy(stack, api, new_place):
    class Noting(sftp_stub.Files):
        def rename(self, path, to, *more):
            named.append(to.rpartition(b"/")[2])
            return super().rename(path, to, *more)

    named, bank = [], new_place("stub", Noting)
    job = api.job(targets=[bank.target(pack=SIGNED, ready_marker="{name}.ok")])
    file = api.upload(job, "a")
    api.settle(job)

    assert named == [b"a", b"a.sig", b"a.ok"]
    select = "SELECT packed_key, signature FROM deliveries WHERE file_id = %s"
    assert stack.sql(select, file["id"]) == [{"packed_key": None, "signature": None}]


@pytest.mark.parametrize("if_exists", ["fail", "skip"])
def test_file_does_not_go_beside_another_files_signature(api, folder, if_exists):
    folder.put("in/a.sig", b"stale")
    job = api.job(targets=[folder.target(pack=SIGNED, if_exists=if_exists)], retry=ONCE)

    assert deliver(api, job)["error"]["message"] == "in/a.sig exists already."
    assert folder.contents() == {"in/a.sig": b"stale"}


def test_renamed_file_gets_a_name_whose_signature_is_free_too(api, folder, verify):
    for name in ("a.sig", "a-1.sig"):
        folder.put(f"in/{name}", b"stale")
    job = api.job(targets=[folder.target(pack=SIGNED, if_exists="rename")])

    assert deliver(api, job)["path"] == "in/a-2"
    assert (verify(folder.contents(), "in/a-2"), len(folder.contents())) == (b"content", 4)


def test_signature_does_not_replace_a_file_of_the_same_run(api, folder):
    job = api.job(targets=[folder.target(pack=SIGNED, schedule={"type": "manual"})], retry=ONCE)
    api.upload(job, "a.sig", b"the sender's own")
    api.upload(job, "a")

    assert api.run(job, target="bank")["error"]["code"] == "name_taken"
    assert folder.contents()["in/a.sig"] == b"the sender's own"


def test_file_whose_signature_cannot_be_made_is_not_sent(api, folder, gpg):
    api.post("/keys", {"name": "old", "armored": gpg.private("old")})
    job = api.job(targets=[folder.target(pack=[SIGNED[0] | {"sign": "old"}])], retry=ONCE)

    assert (deliver(api, job)["status"], folder.contents()) == ("waiting", {})


def test_marker_waits_for_a_signature_that_was_refused(api, new_place, verify):
    class Refusing(sftp_stub.Files):
        def rename(self, path, to, *more):
            if to.endswith(b".sig") and not allowed:
                return sftp_stub.status(sftp_stub.DENIED)
            return super().rename(path, to, *more)

    allowed, bank = False, new_place("stub", Refusing)
    job = api.job(targets=[bank.target(pack=SIGNED, ready_marker="{name}.ok")], retry=ONCE)
    assert deliver(api, job)["status"] == "waiting" and "in/a.ok" not in bank.contents()

    allowed = True
    api.run(job, target="bank")

    assert set(bank.contents()) == {"in/a", "in/a.sig", "in/a.ok"} and verify(bank.contents(), "in/a")


def test_mailbox_keeps_the_signature_until_it_has_been_read_too(api, mailbox, verify):
    job = api.job(targets=[mailbox.target(pack=SIGNED, if_exists="overwrite", after_collection="remove")])
    for content in (b"old", b"new"):
        deliver(api, job, content=content)

    fetched = {"a": mailbox.get("out/a")}
    eventually(lambda: list(mailbox.entries()) == ["out/a.sig"])
    fetched["a.sig"] = mailbox.get("out/a.sig")

    assert verify(fetched, "a") == b"new"
    eventually(lambda: not mailbox.entries())


def test_reading_only_the_signature_collects_nothing(api, mailbox):
    job = api.job(targets=[mailbox.target(pack=SIGNED, after_collection="remove")])
    deliver(api, job)

    mailbox.get("out/a.sig")
    mailbox.wait_until_quiet()
    assert (len(mailbox.entries()), api.files(job)[0]["collection"]) == (2, "offered")

    mailbox.get("out/a")
    eventually(lambda: not mailbox.entries())
