"""A zip layer's password, as a secret of its job."""

import pytest

from tests.support.seven_zip import opened_by_7zip, zipped_by_7zip

PASSWORD, OTHER = "first-sesame", "second-sesame"
ZIP = {"type": "zip"}
LOCKED = ZIP | {"password": PASSWORD}


@pytest.fixture
def job(api, folder):
    return api.job(targets=[folder.target(pack=[LOCKED])])


@pytest.fixture
def opens_with(api, folder, tmp_path):
    def check(job, password):
        file = api.upload(job, "a.csv", b"1,2\n")
        api.settle(job)
        return opened_by_7zip(tmp_path, folder.contents()[api.delivery(file)["path"]], password) == b"1,2\n"

    return check


def apply(api, job, status=200):
    return api.post("/apply", {"jobs": [job]}, status)


def test_password_is_in_no_reply_and_in_no_table_unsealed(stack, api, folder):
    job = api.job(folder.source(unpack=[LOCKED]), targets=[folder.target(pack=[LOCKED])])
    changed = {"source": {"unpack": [ZIP | {"password": OTHER}]}}
    preview = api.wait(api.post(f"/jobs/{job['id']}/preview", changed, 202))
    replies = [job, preview, api.edit(job, **changed), api.edit(job, targets=[]), api.get("/export")]

    tables = stack.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [stack.sql(f"SELECT t::text FROM {table['tablename']} t") for table in tables]
    assert "sesame" not in str([replies, rows]) and b"sesame".hex() not in str(rows)
    assert job["targets"][0]["pack"] == [{"type": "zip", "suffix": None, "has_password": True}]
    audited = stack.sql("SELECT changes FROM audit WHERE name = %s ORDER BY id", job["name"])
    assert {"source.unpack.0.password": {"secret": True}} in [each["changes"] for each in audited]


@pytest.mark.parametrize(
    "edit",
    [
        lambda job, folder: {"notify": "never"},
        lambda job, folder: {"targets": job["targets"]},
        lambda job, folder: {"targets": [folder.target(name="renamed", pack=[ZIP])]},
        lambda job, folder: {"targets": [folder.target(path="other/", pack=[{"type": "text"}, ZIP])]},
    ],
    ids=["elsewhere", "reply sent back", "renamed", "layer added"],
)
def test_edit_that_does_not_mention_the_password_keeps_it(api, job, folder, opens_with, edit):
    api.edit(job, **edit(job, folder))

    assert opens_with(job, PASSWORD)


def test_password_stays_with_its_target_when_another_comes_before_it(api, job, folder):
    edited = api.edit(job, targets=[folder.target(name="new", pack=[ZIP]), folder.target(pack=[ZIP])])

    assert [target["pack"][0]["has_password"] for target in edited["targets"]] == [False, True]


@pytest.mark.parametrize("removal", [{"password": None, "has_password": True}, {"has_password": False}])
def test_password_is_removed_on_request(stack, api, job, folder, removal):
    edited = api.edit(job, targets=[folder.target(pack=[ZIP | removal])])

    assert edited["targets"][0]["pack"][0]["has_password"] is False
    assert not stack.sql("SELECT FROM zip_passwords WHERE job_id = %s", job["id"])


def test_edit_that_leaves_open_whose_the_password_is_is_refused(api, job, folder):
    problem = api.edit(job, 422, targets=[folder.target(pack=[ZIP, ZIP])])

    assert "unclear" in problem["errors"]["targets.0.pack.0.password"][0]


def test_apply_sees_only_a_changed_password(api, job, opens_with):
    [exported] = api.get("/export")["jobs"]

    def result(**password):
        target = exported["targets"][0] | {"pack": [ZIP | password]}
        [item] = apply(api, exported | {"targets": [target]})["items"]
        return item["result"], item["changes"]

    assert apply(api, exported)["items"][0]["result"] == "unchanged"
    assert result() == result(password=PASSWORD) == ("unchanged", {})
    assert result(password=OTHER) == ("changed", {"targets.0.pack.0.password": {"secret": True}})
    assert result(password=OTHER) == ("unchanged", {})
    assert opens_with(job, OTHER)


def test_exported_job_is_not_made_anew_without_its_password(api, job):
    [exported] = api.get("/export")["jobs"]

    problem = apply(api, exported | {"name": "copy"}, 422)

    assert "No password is stored" in problem["errors"]["jobs.0.targets.0.pack.0.password"][0]


def test_deleted_job_leaves_no_password(stack, api, job):
    api.delete(f"/jobs/{job['id']}")

    assert not stack.sql("SELECT FROM zip_passwords WHERE job_id = %s", job["id"])


def test_zip_is_unpacked_once_the_wrong_password_is_put_right(api, folder, tmp_path):
    job = api.job({"type": "upload", "unpack": [LOCKED]}, targets=[folder.target()])
    file = api.upload(job, "a.zip", zipped_by_7zip(tmp_path, {"a.csv": b"1"}, f"-p{OTHER}", "-mem=AES256"))
    error = api.last(job, "unpack")["error"]
    assert (error["code"], error["message"]) == ("wrong_key", "The zip layer's password does not open a.zip.")

    api.edit(job, source={"unpack": [ZIP | {"password": OTHER}]})
    api.post(f"/files/{file['id']}/unpack", status=202)
    api.settle(job)

    assert folder.contents() == {"in/a.csv": b"1"}
