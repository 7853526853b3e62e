"""A source whose files come with detached signatures."""

import gzip
from datetime import timedelta

import pytest

from scheduler import retention
from shared.store import Store
from tests.support.gnupg import GnuPG
from tests.support.waiting import eventually

DETACHED = {"type": "pgp", "verify": "bank", "detached": True}
DAYS = {"1": b"monday\n", "2": b"tuesday\n"}


@pytest.fixture(scope="module")
def gpg(tmp_path_factory):
    with GnuPG(tmp_path_factory.mktemp("gpg")) as gpg:
        gpg.generate("bank")
        gpg.generate("other")
        yield gpg


@pytest.fixture
def key(api, gpg):
    return api.post("/keys", {"name": "bank", "armored": gpg.public("bank")})


@pytest.fixture
def job(api, key, folder):
    return api.job(
        {"type": "upload", "unpack": [DETACHED]}, targets=[folder.target(path="in/{file_id}-{name}")]
    )


def signature(gpg, content, by="bank"):
    return gpg.run("--detach-sign", "-u", f"{by}@", input=content)


def send(api, gpg, job, *parts):
    """F1 is the file of day 1, and S1 its signature. Each is dealt with before the next comes."""
    files = []
    for kind, day in parts:
        name, content = ("a.csv", DAYS[day]) if kind == "F" else ("a.csv.sig", signature(gpg, DAYS[day]))
        files.append(api.upload(job, name, content))
        api.settle(job)
    return files


def unpacking(api, file):
    return api.get(f"/files/{file['id']}")["unpack"]


def delivered(folder):
    assert all(path.endswith("-a.csv") for path in folder.contents())
    return sorted(folder.contents().values())


@pytest.mark.parametrize(
    "order",
    ["F1 S1 F2 S2", "S1 F1 S2 F2", "F1 F2 S2 S1", "F1 F2 S1 S2", "S1 S2 F2 F1", "S1 F2 S2 F1", "F1 S2 F2 S1"],
)
def test_daily_file_pairs_with_its_own_signature_in_any_order(api, gpg, job, folder, order):
    files = send(api, gpg, job, *order.split())

    assert delivered(folder) == sorted(DAYS.values())
    assert [unpacking(api, file)["status"] for file in files] == ["unpacked"] * 4
    assert api.last(job, "unpack")["status"] == "succeeded"


def test_late_signature_does_not_change_the_order_of_a_numbered_target(api, gpg, job, folder):
    api.edit(job, targets=[folder.target("in/{seq}_{name}")])
    api.upload(job, "lone.sig", signature(gpg, b"never comes"))
    for name in ("a", "b"):
        api.upload(job, name, name.encode())

    for name in ("b", "a"):
        api.upload(job, f"{name}.sig", signature(gpg, name.encode()))
        api.settle(job)

    assert folder.contents("in") == {"1_a": b"a", "2_b": b"b"}


def test_signature_vouches_once_so_a_repeated_file_waits_for_its_own(api, gpg, job, folder):
    *_, again = send(api, gpg, job, "F1", "S1", "F1")

    assert delivered(folder) == [DAYS["1"]]
    assert unpacking(api, again)["error"]["code"] == "signature_missing"


@pytest.mark.parametrize(
    ("part", "cause"),
    [("F1", "a.csv waits for its signature, a.csv.sig"), ("S1", "file that it signs, a.csv")],
)
def test_half_that_comes_alone_goes_nowhere_and_is_reported(stack, api, gpg, job, folder, part, cause):
    [file] = send(api, gpg, job, part)

    assert (unpacking(api, file)["status"], folder.contents()) == ("waiting", {})
    assert cause in unpacking(api, file)["error"]["message"]
    assert any(
        cause in " ".join(mail.get_body(("plain",)).get_content().split()) for mail in stack.mails(job)
    )
    assert "signature_missing" in str(api.get("/overview"))


@pytest.mark.parametrize("order", ["F1 S2", "S2 F1"])
def test_changed_file_fails_and_its_signature_does_not_count_against_the_next(api, gpg, job, folder, order):
    files = {file["name"]: file for file in send(api, gpg, job, *order.split())}

    assert unpacking(api, files["a.csv"])["status"] == "failed"
    assert unpacking(api, files["a.csv"])["error"]["code"] == "bad_signature"
    later = api.upload(job, "a.csv", b"wednesday\n")
    api.settle(job)
    assert (unpacking(api, later)["error"]["code"], folder.contents()) == ("signature_missing", {})


def test_failed_file_keeps_its_signature_and_goes_on_once_the_signer_is_accepted(
    stack, api, gpg, job, folder
):
    api.upload(job, "a.csv.sig", signature(gpg, b"1", by="other"))
    file = api.upload(job, "a.csv", b"1")
    api.settle(job)
    assert unpacking(api, file)["error"]["code"] == "bad_signature"

    retention.expire(stack.database, Store(str(stack.store)), timedelta(0))
    api.post("/keys", {"name": "other", "armored": gpg.public("other")})
    api.edit(job, source={"unpack": [DETACHED | {"verify": ["bank", "other"]}]})
    api.post(f"/files/{file['id']}/unpack", status=202)
    api.settle(job)

    assert delivered(folder) == [b"1"]


def test_signature_that_comes_while_the_run_retries_causes_no_failure(api, gpg, job, folder):
    api.edit(job, retry={"delay": "1h", "max_delay": "1h"})
    file = api.upload(job, "a.csv", b"1")
    eventually(lambda: unpacking(api, file)["error"])

    api.upload(job, "a.csv.SIG", signature(gpg, b"1"))

    assert {run["status"] for run in api.settle(job)} == {"succeeded"}
    assert delivered(folder) == [b"1"]


def test_pickups_bring_the_pair_and_later_layers_open_the_file(
    api, gpg, key, folder, warehouse, orders_import
):
    packed = gzip.compress(b"id,item\n1,nails\n")
    layers = [DETACHED | {"suffix": ".asc"}, {"type": "gzip"}]
    source = folder.source("out/*.gz{,.asc}", unpack=layers)
    job = api.job(source, targets=[folder.target()], **{"import": orders_import})
    folder.put("out/a.csv.gz.asc", signature(gpg, packed))
    preview = api.wait(api.post(f"/jobs/{job['id']}/preview", status=202))
    api.run(job)

    folder.put("out/a.csv.gz", packed)
    api.run(job)

    assert preview["result"]["files"][0]["deliveries"] == []
    assert [path for path in folder.contents() if path.startswith("in/")] == ["in/a.csv"]
    assert warehouse.sql("TABLE orders") == [(1, "nails")]


@pytest.mark.parametrize(
    ("fields", "field", "cause"),
    [
        ({"path": "out/*.csv"}, "path", "like out/*.csv{,.sig}"),
        ({"path": "out/a.csv"}, "path", "signatures too"),
        ({"path": "out/*.sig{x,y}"}, "path", "signatures too"),
        ({"path": "out/*", "ready_marker": "{name}.sig"}, "ready_marker", "never taken"),
    ],
)
def test_source_that_would_never_take_the_signature_is_refused(api, key, folder, fields, field, cause):
    problem = api.job(folder.source(unpack=[DETACHED]) | fields, status=422)

    assert cause in problem["errors"][f"source.{field}"][0]
