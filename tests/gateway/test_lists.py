import random
from itertools import product

from tests.support.stack import Stack


def pages(api, path, **query):
    ids, page = [], {"next": None}
    while True:
        page = api.get(path, **query, **({"cursor": page["next"]} if page["next"] else {}))
        ids += [item["id"] for item in page["items"]]
        if not page["next"]:
            return ids


def test_pages_of_runs_and_files_miss_and_repeat_nothing(servers, tmp_path):
    chance = random.Random(7)
    with Stack(tmp_path / "stack", *servers, ["gateway"]) as stack:
        member, made = stack.user(), []
        jobs = [(owner, owner.job()) for owner in [member] * 5 + [stack.admin]]
        for owner, job in chance.choices(jobs, weights=[20, 1, 3, 3, 1, 5], k=50):
            file = owner.upload(job, chance.choice("ab"))
            made.append(("/files", owner, file))
            made.append(("/runs", owner, owner.get(f"/runs/{file['run_id']}")))
        for owner, job in jobs:
            run = owner.trigger(job)
            if chance.random() < 0.5:
                run = owner.post(f"/runs/{run['id']}/cancel", status=202)
            made.append(("/runs", owner, run))
        first = {"job_id": jobs[0][1]["id"]}
        queries = [
            ("/runs", f)
            for f in ({}, first, {"status": "cancelled"}, {"status": "queued"}, {"kind": "pickup"})
        ]
        queries += [
            ("/files", f)
            for f in ({}, first, {"name": "a"}, first | {"name": "b"}, {"run_id": file["run_id"]})
        ]

        for api, (path, filters), limit in product((member, stack.admin), queries, (2, 7, 100)):
            expected = [
                thing["id"]
                for kind, owner, thing in reversed(made)
                if kind == path and api in (owner, stack.admin) and filters.items() <= thing.items()
            ]
            assert pages(api, path, limit=limit, **filters) == expected
