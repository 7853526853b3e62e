"""What a job's preview says of routes and numbers, and loops that only those or a signature would make."""

import pytest

from tests.names.signing import SIGNED


def test_preview_shows_each_files_targets_and_numbers(api, folder):
    bank = folder.target("in/{seq:03}", match=["*.xml"], sequence={"start": 7}, schedule={"type": "manual"})
    targets = [bank, folder.target("csv/", "books", match=["*.csv"])]
    job = api.job(folder.source(), targets=targets, checks=[{"type": "size", "min": 1}])
    folder.put("out/waits.xml")
    api.run(job)
    for age, name in enumerate(["d.txt", "c.xml", "b.csv", "a.xml"]):
        folder.put(f"out/{name}", age=100 + age)

    result = api.wait(api.post(f"/jobs/{job['id']}/preview", status=202))["result"]

    assert result["checks"] == ["size"]
    assert [(file["deliveries"], file.get("unrouted")) for file in result["files"]] == [
        ([{"target": "bank", "path": "in/008", "seq": 8}], None),
        ([{"target": "books", "path": "csv/b.csv"}], None),
        ([{"target": "bank", "path": "in/009", "seq": 9}], None),
        ([], True),
    ]
    assert api.get(f"/jobs/{job['id']}")["targets"][0]["next_seq"] == 7


@pytest.mark.usefixtures("keys")
@pytest.mark.parametrize(
    ("source", "path", "options", "is_loop"),
    [
        ("out/*", "out/{seq:04}-{sent-1d}", {}, True),
        ("out/*.xml", "out/{seq}.pay", {}, False),
        ("out/*.{csv,sig}", "out/{seq}.pay", {"pack": SIGNED}, True),
        ("out/*", "out/copy-{name}", {"match": ["PAY*.xml"]}, True),
        ("out/**", "out/sent/{name}", {"match": ["eu/*.{xml,csv}"]}, True),
        ("out/*.{xml,csv}", "out/{name}", {"match": ["*.xml"], "pack": [{"type": "gzip"}]}, False),
        ("out/{PAY*,*.bak}", "out/x{ext}", {"match": ["PAY*.xml"]}, False),
    ],
)
def test_loop_is_judged_by_what_the_target_would_take_and_send(api, folder, source, path, options, is_loop):
    reply = api.job(folder.source(source), 422 if is_loop else 201, targets=[folder.target(path, **options)])

    assert ("errors" in reply) == is_loop


@pytest.mark.usefixtures("keys")
def test_job_does_not_take_its_own_signature_back(stack, api, partner):
    same_folder = stack.lend({"name": "disk", "type": "local", "root": str(partner.root)}, api)
    target = {"name": "bank", "connection": same_folder["name"], "path": "out/{seq}", "pack": SIGNED}
    partner.put("out/a.csv")
    job = api.job(partner.source(), targets=[target])
    api.run(job)

    assert (api.run(job)["error"]["code"], api.names(job)) == ("bad_path", ["a.csv"])
