"""The client commands, against the real services."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from shared.errors import Code
from tests.support.api import Api, unique
from tests.support.gnupg import GnuPG
from tests.support.odd_partners import Taking
from tests.support.ports import free_port
from tests.support.stack import REPOSITORY, Stack


@pytest.fixture
def gpg(tmp_path_factory):
    with GnuPG(tmp_path_factory.mktemp("gpg")) as gpg:
        gpg.generate("bank")
        gpg.generate("treasury", passphrase="hunter2")
        yield gpg


@pytest.fixture
def secrets(gpg):
    return dict.fromkeys(["ACME_PASSWORD", "BANK_PASSWORD", "OUR_PASSPHRASE"], "hunter2") | {
        "WAREHOUSE_URL": "postgresql://u:hunter2@127.0.0.1/warehouse",
        "BASTION_PASSWORD": "hunter2",
        "MILL_PASSWORD": "hunter2",
        "SHARE_PASSWORD": "hunter2",
        "PROXY_URL": "http://dana:hunter2@127.0.0.1:3128",
        "HOOLI_SECRET_KEY": "hunter2",
        "LAKE_SAS_TOKEN": "sp=rcwl&sig=hunter2",
        "INITECH_PASSWORD": "hunter2 hunter2",
        "BANK_KEY": gpg.public("bank"),
        "OUR_KEY": gpg.private("treasury"),
    }


class TestOnANewInstallation:
    @pytest.fixture
    def stack(self, servers, tmp_path):
        with Stack(tmp_path / "stack", *servers, ["gateway"]) as stack:
            yield stack

    def test_examples_apply_twice_and_their_export_changes_nothing(self, packhorse, admin, secrets):
        items = []
        for example in sorted(REPOSITORY.glob("examples/*.yaml")):
            for result in ("created", "unchanged"):
                applied = packhorse("apply", example, "--json", user=admin, **secrets)
                assert {item["result"] for item in applied["items"]} == {result}
            items += applied["items"]
        assert {job["active"] for job in admin.get("/jobs")["items"]} == {False}
        admin.job(name="${HOME} $${x}")  # With the two users, that makes three more.

        exports = packhorse("export", user=admin), json.dumps(packhorse("export", "--json", user=admin))

        for exported in exports:
            assert "hunter2" not in exported and "PRIVATE KEY" not in exported
            assert f"0 created, 0 changed, {len(items) + 3} unchanged." in packhorse(
                "apply", "-", input=exported, user=admin
            )


def test_apply_shows_the_difference_and_names_a_mistake(packhorse, api, tmp_path):
    file, text = tmp_path / "setup.yaml", "jobs:\n- name: no\n  source: {type: upload}\n"
    packhorse("apply", "-", input=text)

    file.write_text(f"{text}  active: off\n")
    assert "active: true -> false" in packhorse("apply", file, "--dry-run")
    assert api.get("/jobs")["items"][0]["active"]
    file.write_text(f"{text}  retry: {{delay: soon}}\n")
    assert f'{file}: job "no": retry.delay: ' in packhorse("apply", file, status=2)


def test_run_waits_for_the_delivery_and_the_import(packhorse, api, new_place, warehouse, orders_import):
    source, bank = new_place(), new_place()
    source.put("out/a.csv", b"id,item\n1,oats\n")
    job = api.job(source.source(), targets=[bank.target()], **{"import": orders_import})

    run = packhorse("run", job["name"], "--wait", "--json")

    assert [each["status"] for each in (run, *run["followers"])] == ["succeeded"] * 3
    assert list(bank.contents()) == ["in/a.csv"]
    assert warehouse.sql("SELECT * FROM orders") == [(1, "oats")]
    assert "as in/a.csv" in packhorse("files", "--name", "a.csv")
    assert "1 rows loaded" in packhorse("runs", "--job", job["name"])
    assert "WORKER" in packhorse("runs", run["id"])
    assert "bank, import orders" in packhorse("jobs")
    assert "succeeded" in packhorse("run", job["name"], "--wait", TTY_COMPATIBLE="1")


def test_failed_delivery_exits_1_and_files_says_why(packhorse, api, new_place):
    source, bank = new_place(), new_place("stub", settings={"password": "wrong"})
    source.put("out/PAY_1.xml")
    job = api.job(source.source(), targets=[bank.target()], retry={"max_attempts": 1})

    assert "The delivery to bank failed." in packhorse("run", job["name"], "--wait", status=1)

    [row] = packhorse("files", "PAY_").splitlines()[1:]
    assert "waiting" in row
    assert api.last(job, "delivery")["error"]["message"] in row


def test_resend_retry_and_skip(packhorse, api, folder, orders_import):
    job = api.job(targets=[folder.target()], retry={"max_attempts": 1}, **{"import": orders_import})
    id = api.upload(job, "a.csv", b"id,item\nx,oats\n")["id"]
    api.settle(job)

    assert "a second time" in packhorse("resend", id)
    failed = api.last(job, "delivery")
    row = packhorse("files", "--status", "waiting", "--target", "bank").splitlines()[1]
    assert all(words in row for words in ("delivered", "resend waiting", "name_taken"))
    assert "--target bank or --step import" in packhorse("skip", id, status=2)
    assert packhorse("skip", id, "--step", "import", "--json")["import"]["status"] == "skipped"

    (folder.root / "in/a.csv").unlink()
    assert packhorse("retry", failed["id"], "--wait", "--json")["files"] == 1
    assert "Nothing is left" in packhorse("retry", failed["id"], status=1)
    packhorse("resend", id, "--if-exists", "rename")
    assert "3 times" in packhorse("files", "--run", api.last(job, "delivery")["id"])
    assert len(folder.contents()) == 2

    api.edit(job, active=False)
    assert "Resume it first" in packhorse("resend", id, status=1)
    api.edit(job, targets=[])
    assert "Its job has no target" in packhorse("resend", id, status=1)
    assert "neither waits for the step import" in packhorse("skip", id, status=1)


def test_file_that_could_not_be_confirmed_is_shown_as_delivered_only_once_it_is(packhorse, api, new_place):
    source, bank = new_place(), new_place("stub", Taking)
    source.put("out/PAY_1.xml")
    job = api.job(source.source(), targets=[bank.target()])

    assert "could not be confirmed" in packhorse("run", job["name"], "--wait")

    [row] = packhorse("files", "PAY_").splitlines()[1:]
    assert "unconfirmed" in row and "delivered" not in row

    file_id = str(api.files(job)[0]["id"])
    assert "delivered" in packhorse("confirm", file_id)
    assert "no doubt to settle" in packhorse("confirm", file_id, status=1)


def test_files_shows_the_pickup_that_fails(packhorse, api, folder):
    job = api.job(folder.source("gone/*"), retry={"delay": "1h"})

    assert "still" in packhorse("run", job["name"], "--wait", "--timeout", "0s", status=5)
    run = api.reach(api.runs(job)[0], lambda run: run["error"])

    assert run["error"]["message"] in packhorse("files", "--name", "a.csv")


def test_partners_text_stays_text(packhorse, api, folder):
    folder.put("out/[red]:smile:\x1b]0;x\x07\n\u202e.csv")
    api.run(api.job(folder.source()))

    assert r"[red]:smile:\x1b]0;x\x07\n\u202e.csv" in packhorse("files")


@pytest.mark.parametrize(
    ("kind", "untrusting", "key"),
    [("stub", {"host_keys": []}, "fingerprint"), ("ftpes", {"ca_certificate": None}, "certificate_sha256")],
)
def test_trust_needs_a_yes_or_the_fingerprint(packhorse, admin, new_place, kind, untrusting, key):
    place = new_place(kind, settings=untrusting)
    offered = packhorse("connections", "check", place.name, "--json", status=1)["result"][key]
    trust = "connections", "trust", place.name

    assert offered in packhorse(*trust, user=admin, input="n\n", status=1)
    packhorse(*trust, user=admin, input="", status=1)
    packhorse(*trust, "--fingerprint", "SHA256:other", user=admin, status=1)
    packhorse("connections", "check", place.name, status=1)
    packhorse(*trust, "--fingerprint", offered, user=admin)
    assert "works" in packhorse("connections", "check", place.name)

    admin.patch(
        f"/connections/{place.connection['id']}",
        {"certificate_sha256": None} if kind == "ftpes" else untrusting,
    )
    assert "Trusted." in packhorse(*trust, user=admin, input="y\n")
    assert place.name in packhorse("connections")


def test_changed_host_key_is_warned_of_and_can_be_added_to_the_others(packhorse, admin, new_place):
    place, former = new_place("sftp", settings={"host_keys": []}), "SHA256:" + "A" * 43
    path = f"/connections/{place.connection['id']}"
    assert "posing" not in packhorse("connections", "check", place.name, status=1)

    admin.patch(path, {"host_keys": [former]})
    told = packhorse("connections", "check", place.name, status=1)
    packhorse("connections", "trust", place.name, "--add", user=admin, input="y\n")

    assert "WARNING" in told and Code.HOST_KEY_MISMATCH.advice in told
    assert admin.get(path)["host_keys"][0] == former
    assert "works" in packhorse("connections", "check", place.name)


@pytest.mark.parametrize(
    ("kind", "url", "address"),
    [
        ("postgres", "postgresql://u:hunter%402@db.example/sales?password=hunter2", "db.example:5432/sales"),
        ("mysql", "mysql://u:hunter2@db.example:3307/sales", "db.example:3307/sales"),
    ],
)
def test_database_is_listed_with_its_host_and_name_and_no_password(packhorse, stack, api, kind, url, address):
    connection = stack.lend({"name": "sales", "type": kind, "url": url}, api)

    listed = packhorse("connections")

    assert connection["address"] == address and address in listed
    assert "hunter" not in listed + str(connection)


def test_delete_asks_first_and_says_what_is_in_the_way(packhorse, admin, api, folder):
    job = api.job(name="pay", targets=[folder.target(schedule={"type": "manual"})])
    api.upload(job, "a.txt")

    refusal = packhorse("delete", "connection", folder.name, "--yes", user=admin, status=1)
    assert f"job pay (id {job['id']})" in refusal
    assert "Nothing was deleted" in packhorse("delete", "job", "pay", "--force", input="n\n", status=1)
    packhorse("delete", "job", "pay", "--force", input="", status=1)
    assert "add --force" in packhorse("delete", "job", "pay", "--yes", status=1)
    packhorse("delete", "job", "pay", "--force", input="y\n")

    api.get(f"/jobs/{job['id']}", 404)
    packhorse("delete", "job", "pay", "--yes", status=2)
    packhorse("delete", "connection", folder.name, "--yes", status=4)


def test_import_is_previewed_on_a_local_or_a_stored_file(packhorse, api, orders_import, tmp_path):
    (sample := tmp_path / "März #1.csv").write_text("id,item\n1,oats\n")
    stored = api.upload(api.job(), "a.csv", b"id,item\n1,oats\n2,hay,baled\n")

    shown = packhorse("imports", "preview", orders_import, sample)
    refused = packhorse("imports", "preview", orders_import, "--file-id", stored["id"], status=1)

    assert "1 rows read, 0 rejected" in shown and "oats" in shown
    assert "2,hay,baled" in refused and "none would be loaded" in refused
    assert orders_import in packhorse("imports")


def test_new_monitor_reads_queues_and_no_jobs(packhorse, admin):
    name = unique("grafana")
    packhorse("users", "add", name, "--role", "monitor", user=admin)
    token = packhorse("users", "--json", "token", name, user=admin)["token"]

    assert name in packhorse("users", PACKHORSE_TOKEN=token)
    assert "transfer" in packhorse("queues", PACKHORSE_TOKEN=token)
    packhorse("jobs", PACKHORSE_TOKEN=token, status=4)


def test_member_makes_lists_and_revokes_an_upload_token(packhorse, stack, api):
    job, me = api.job(), api.user["name"]
    token = packhorse("users", "token", me, "--name", "acme", "--job", job["name"], "--expires", "90d")
    partner = Api(stack.url, token.strip())
    partner.upload(job, "a.csv")

    made = packhorse("users", "tokens", me, "--json")["items"][0]
    left = datetime.fromisoformat(made["expires_at"]) - datetime.now(UTC)
    assert abs(left - timedelta(days=90)) < timedelta(minutes=5)
    assert job["name"] in packhorse("users", "tokens", me)
    assert "may only upload" in packhorse("jobs", user=partner, status=4)

    packhorse("users", "revoke", me, made["id"])
    partner.upload(job, "b.csv", status=401)
    assert "--job" in packhorse("users", "token", me, "--scope", "upload", status=2)
    assert "in the future" in packhorse("users", "token", me, "--expires", "2020-01-01", status=2)


def test_watch_prints_a_line_for_each_look(stack):
    command = [sys.executable, "-m", "packhorse", "queues", "--watch", "--json"]
    environment = stack.environment(token=stack.admin.token)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        try:
            looks = [json.loads(process.stdout.readline()) for _ in range(2)]
        finally:
            process.kill()

    assert [len(look["items"]) for look in looks] == [3, 3]


def test_trouble_is_one_line(packhorse):
    for output in (
        packhorse("jobs", status=3, PACKHORSE_URL=f"http://127.0.0.1:{free_port()}"),
        packhorse("jobs", status=2, PACKHORSE_URL="nonsense"),
        packhorse("jobs", status=4, PACKHORSE_TOKEN="wrong"),
        packhorse("jobs", status=4, PACKHORSE_TOKEN=""),
        packhorse("run", "nothing", status=2),
    ):
        assert output.startswith("Error: ")
        assert output.count("\n") == 1


def test_shell_completes_a_jobs_name(packhorse, api):
    api.job(name="nightly")

    assert "_PACKHORSE_COMPLETE" in packhorse("completion", "zsh")
    words = {"COMP_WORDS": "packhorse run ni", "COMP_CWORD": "2"}
    assert packhorse(_PACKHORSE_COMPLETE="bash_complete", **words) == "plain,nightly\n"


def test_services_import_nothing_of_the_client():
    script = "import sys, packhorse.main; print({'yaml', 'packhorse.client'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_check_that_writes_asks_first_and_proposes_settings(packhorse, new_place):
    bank = new_place("sftp", refuse="rename,posix-rename,remove")
    check = "connections", "check", bank.name, "--write", "."

    declined = packhorse(*check, input="n\n", status=1)
    assert "test-please-ignore-packhorse….test" in declined and bank.contents() == {}

    output = packhorse(*check, "--yes", status=1)
    assert "This server needs temp_names: false." in output
    assert [f"remove the test file {name}" in output for name in bank.contents()] == [True, True]


def test_keys_are_made_and_their_public_halves_printed(packhorse, admin, new_place):
    name = new_place("stub").name
    public = packhorse("connections", "generate-key", name, user=admin)
    assert public.startswith("ssh-ed25519 ") and packhorse("connections", "public-key", name) == public
    fingerprint = packhorse("connections", "generate-key", name, user=admin, status=2).split()[-1]
    assert packhorse("connections", "generate-key", name, "--replace", fingerprint, user=admin) != public

    key = packhorse("keys", "generate", "us", "--user-id", "Acme", "--bits", 2048, "--json")
    assert packhorse("keys", "public", "us") == key["public"] and key["fingerprint"] in packhorse("keys")


@pytest.mark.parametrize(
    ("schedule", "shown"),
    [
        ({"type": "every", "interval": "15m"}, "every 15m"),
        ({"type": "daily", "at": "06:00"}, "daily 06:00"),
        ({"type": "daily", "days": ["mon", "fri"], "at": "06:00"}, "daily mon,fri 06:00"),
        ({"type": "daily", "days": [], "at": "06:00"}, "only when triggered"),
        ({"type": "monthly", "day": 31, "at": "06:00"}, "monthly 31 06:00"),
        ({"type": "cron", "expression": "0 6 * * 1-5"}, "cron 0 6 * * 1-5"),
    ],
)
def test_jobs_shows_the_whole_schedule(packhorse, api, folder, schedule, shown):
    api.job(folder.source(), schedule=schedule, active=False)

    assert shown in packhorse("jobs")
