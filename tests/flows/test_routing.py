import gzip

import pytest

from shared.definitions.matching import Match
from tests.flows.test_notices import text
from tests.support.flows import act, look, offered, reach, troubles


@pytest.mark.parametrize(
    ("globs", "taken"),
    [
        ([], ["a.xml", "B.XML", "eu/c.xml", "eu/de/d.csv", "[e].txt"]),
        (["*.xml"], ["a.xml", "B.XML", "eu/c.xml"]),
        (["eu/*"], ["eu/c.xml"]),
        (["eu/**"], ["eu/c.xml", "eu/de/d.csv"]),
        (["./*.xml"], ["a.xml", "B.XML"]),
        (["*.{csv,txt}", "a.*"], ["a.xml", "eu/de/d.csv", "[e].txt"]),
        (["[e].txt"], ["[e].txt"]),
    ],
)
def test_match_goes_by_name_or_by_path_in_any_case(globs, taken):
    assert list(filter(Match(globs).takes, ["a.xml", "B.XML", "eu/c.xml", "eu/de/d.csv", "[e].txt"])) == taken


@pytest.mark.parametrize("glob", ["{date}.xml", "{xml", "eu/", "../a", " "])
def test_match_that_could_never_work_is_refused(api, folder, glob):
    assert "targets.0.match.0" in api.job(status=422, targets=[folder.target(match=[glob])])["errors"]


def test_each_target_gets_only_its_files(api, folder):
    for path in ("a.xml", "b.csv", "eu/c.xml"):
        folder.put(f"out/{path}")
    targets = [folder.target("xml/", "xml", match=["*.xml"]), folder.target("eu/", "eu", match=["eu/**"])]
    job = api.job(folder.source("out/**"), targets=[*targets, folder.target("all/", "all")])

    api.run(job)

    assert sorted(folder.contents("xml")) == ["a.xml", "eu/c.xml"]
    assert list(folder.contents("eu")) == ["eu/c.xml"]
    assert len(folder.contents("all")) == 3
    assert {file["status"] for file in api.files(job)} == {"delivered"}


def test_match_sees_what_is_unpacked(api, folder):
    source = {"type": "upload", "unpack": [{"type": "gzip"}]}
    job = api.job(source, targets=[folder.target(match=["*.xml"])])

    api.upload(job, "pay.xml.gz", gzip.compress(b"xml"))
    api.upload(job, "pay.txt.gz", gzip.compress(b"text"))
    api.settle(job)

    assert folder.contents() == {"in/pay.xml": b"xml"}
    assert [file["name"] for file in api.get("/files", job_id=job["id"], status="held")["items"]] == [
        "pay.txt"
    ]


def test_file_that_nothing_takes_is_held_shown_and_mailed(stack, api, folder):
    job = api.job(targets=[folder.target(match=["*.xml"])])

    file = api.upload(job, "pay.csv")

    assert (file["status"], file["hold"]["code"]) == ("held", "unrouted")
    assert troubles(api, job) == [("held", "held_files", 1)]
    [mail] = stack.mails(job)
    assert mail["Subject"].endswith("pay.csv is held") and "No target's match takes this file" in text(mail)
    assert "held" in act(api, "resend", file, 409, target="bank")["detail"]


def test_unrouted_file_goes_on_once_a_match_is_corrected(api, folder):
    job = api.job(targets=[folder.target(match=["*.xml"])])
    file = api.upload(job, "pay.csv")
    assert "Correct a match" in act(api, "release", file, 409)["detail"]

    api.edit(job, targets=[folder.target(match=["*.xml", "*.csv"])])
    assert offered(look(api, file)) == ["release", "discard"]
    act(api, "release", file)

    assert reach(api, file, status="delivered")["hold"] is None
    assert troubles(api, job) == []


def test_unrouted_file_is_released_to_one_target_by_name(api, folder):
    job = api.job(targets=[folder.target(f"{name}/", name, match=["*.xml"]) for name in "ab"])
    file = api.upload(job, "pay.csv")
    assert [each["target"] for each in file["actions"] if each["action"] == "release"] == ["a", "b"]

    act(api, "release", file, target="b")

    reach(api, file, status="delivered")
    assert list(folder.contents()) == ["b/pay.csv"]


def test_import_takes_every_file_and_a_job_with_no_target_keeps_them(api, folder, orders_import):
    loading = api.job(targets=[folder.target(match=["*.xml"])], **{"import": orders_import})

    reach(api, api.upload(loading, "orders.csv", b"id,item\n1,oats\n"), status="loaded")
    assert api.upload(api.job(), "a.csv")["status"] == "stored"


def test_job_with_an_unrouted_file_is_deleted_only_by_force(api, folder):
    job = api.job(targets=[folder.target(match=["*.xml"])])
    file = api.upload(job, "pay.csv")

    assert "pay.csv" in api.delete(f"/jobs/{job['id']}", 409)["detail"]
    api.delete(f"/jobs/{job['id']}", force="true")

    assert look(api, file)["status"] == "skipped"
