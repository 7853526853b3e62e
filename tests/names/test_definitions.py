"""What a job may say about its names, and what it is told."""

import pytest

DAILY = {"reset": "daily"}


def test_reply_shows_the_next_number_and_that_a_numbered_target_is_ordered(api, folder):
    targets = [
        folder.target("in/{seq:04}.xml", sequence={"start": 41}),
        folder.target("eu/{seq}.xml", "europe"),
        folder.target("copy/{sent-1d:%Y}/", "copy"),
    ]

    job = api.job(targets=targets)

    assert [(each["sequence"], each["next_seq"], each["ordered"]) for each in job["targets"]] == [
        ({"start": 41, "reset": "never"}, 41, True),
        (None, 1, True),
        (None, None, False),
    ]
    assert api.edit(job, targets=job["targets"]) == job


@pytest.mark.parametrize(
    ("path", "options", "field", "words"),
    [
        ("{seq:abc}", {}, "path", "write {seq:04}"),
        ("{seq:4}", {}, "path", "write {seq:04}"),
        ("{seq:099}", {}, "path", "write {seq:04}"),
        ("{seq+1}", {}, "path", "Unknown field"),
        ("{seq!r}", {}, "path", "Unknown field"),
        ("{date-1w}", {}, "path", "Shift a date by days"),
        ("{sent:YYYYMMDD}", {}, "path", "{sent:%Y%m%d}"),
        ("{name:04}", {}, "path", "takes none"),
        ("in/", {"sequence": {"start": 5}}, "sequence", "has no {seq}"),
        ("{seq:02}", {"sequence": {"start": 100}}, "sequence.start", "more digits"),
        ("{seq}", {"sequence": {"start": -1}}, "sequence.start", "Must be from 0"),
        ("{seq}", {"if_exists": "rename"}, "if_exists", "exactly its name"),
        ("{seq}", {"if_exists": "skip"}, "if_exists", "skipped too"),
        ("{date:%Y%m}-{seq}", {"sequence": DAILY}, "path", "names would repeat"),
        ("{date:%m}{sent:%d}-{seq}", {"sequence": DAILY}, "path", "names would repeat"),
        ("{seq}", {"ready_marker": "{seq}.ok"}, "ready_marker", "Unknown field"),
        ("in/", {"acknowledgement": {"job": "a", "name": "{seq}.ok"}}, "acknowledgement.name", "no {seq}"),
        (
            "in/",
            {"ready_marker": "{name}.sig", "pack": [{"type": "pgp", "sign": "ours", "detached": True}]},
            "ready_marker",
            "signature has this name",
        ),
    ],
)
def test_target_whose_names_cannot_work_is_refused(api, folder, path, options, field, words):
    problem = api.job(status=422, targets=[folder.target(path, **options)])

    assert words in problem["errors"][f"targets.0.{field}"][0]


@pytest.mark.parametrize("move_to", ["done/{seq}", "done/{sent}/"])
def test_move_to_has_no_number_and_no_time_of_sending(api, folder, move_to):
    problem = api.job(folder.source(after_pickup="move", move_to=move_to), 422)

    assert "Unknown field" in problem["errors"]["source.move_to"][0]
