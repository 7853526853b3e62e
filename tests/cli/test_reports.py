from tests.support.reports import backdate, rows_of


def test_dates_are_read_in_the_terminals_time_zone(stack, api):
    job = api.job()
    backdate(stack, api.upload(job, "eve.xml"), "2025-02-28 23:30Z")
    march = ("files", "--job", job["name"], "--since", "2025-03-01", "--until", "2025-04-01", "--csv")

    assert [row["name"] for row in rows_of(stack.packhorse(*march, TZ="Europe/Berlin").encode())] == [
        "eve.xml"
    ]
    assert rows_of(stack.packhorse(*march, TZ="UTC").encode()) == []


def test_runs_and_the_audit_log_come_as_tables_and_as_csv(stack, api, packhorse):
    job, auditor = api.job(), stack.user("auditor")
    file = api.upload(job, "a")
    own = ("audit", "--user", api.user["name"], "--since", "2025-01-01")

    assert [row["id"] for row in rows_of(packhorse("runs", "--csv").encode())] == [str(file["run_id"])]
    assert "No runs" in packhorse("runs", "--until", "2025-01-01")
    assert f"job {job['name']}" in packhorse(*own, user=auditor)
    entries = rows_of(packhorse(*own, "--csv", user=auditor).encode())
    assert [row["action"] for row in entries] == ["download", "create"]
    assert "INCOMPLETE" not in packhorse("audit", "--csv", status=4)
    assert "Not a date" in packhorse("files", "--since", "yesterday", status=2)


def test_bulk_actions_show_the_dry_run_and_ask(api, folder, packhorse):
    job = api.job(targets=[folder.target(schedule={"type": "manual"})])
    ids = [api.upload(job, name)["id"] for name in ("a.xml", "b.xml", "c.xml")]
    of_job = ("--job", job["name"], "--target", "bank")

    assert "3 would be skipped" in packhorse("skip", *of_job, "--dry-run")
    assert "c.xml" in packhorse("skip", *of_job, status=1)
    packhorse("skip", *of_job, input="n\n", status=1)
    assert "Give either" in packhorse("skip", "--target", "bank", "--yes", status=2)
    assert "2 skipped" in packhorse("skip", *ids[1:], "--target", "bank", input="y\n")
    api.run(job, target="bank")
    assert "2 queued, and 1 left. 1 of those need --even-if-delivered" in packhorse(
        "resend", *of_job, "--yes"
    )
    api.run(job, target="bank")

    assert sorted(folder.contents("in")) == ["a.xml", "b.xml", "c.xml"]
    assert "nothing to resend" in packhorse("resend", *of_job, "--yes", status=1)
    assert packhorse("resend", *of_job, "--even-if-delivered", "--dry-run", "--json")["chosen"] == 3
