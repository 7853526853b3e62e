"""The manual's examples, run as they are written, and its links."""

import gzip
import json
import re
import shlex
import subprocess
from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import psycopg
import pytest

from shared.errors import Code
from tests.cli.up_process import PACKHORSE, environment
from tests.support.gnupg import GnuPG
from tests.support.places import Place
from tests.support.samba import SmbPartner
from tests.support.sftp_stub import Files, SftpStub
from tests.support.sshd import keygen
from tests.support.stack import REPOSITORY, Stack, create_database
from tests.support.waiting import eventually

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / page).read_text(), re.M | re.S)


def replaced(text, replacements):
    for old, new in replacements.items():
        assert old in text, f"the example no longer has {old!r}"
        text = text.replace(old, str(new))
    return text


def shell(stack, script, home=REPOSITORY, **variables):
    """What the script prints, in a terminal that has the `packhorse` command and the `api` shorthand."""
    shorthand = re.search("^api.*", blocks("docs/api.md", "sh")[0], re.M)[0]
    prelude = f'set -eo pipefail\npackhorse() {{ {shlex.join(PACKHORSE)} "$@"; }}\n{shorthand}\n'
    ours = {"URL": stack.url, "TOKEN": stack.admin.token, "HOME": home, "PYTHONPATH": REPOSITORY} | variables
    done = subprocess.run(
        ["bash", "-c", prelude + script],
        env=environment(URL=stack.url, TOKEN=stack.admin.token) | {"COLUMNS": "300"} | ours,
        cwd=home,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_shell(stack, script, **options):
    """The API's replies to the script."""
    return [json.loads(line) for line in shell(stack, script, **options).splitlines()]


def without_settling(definitions):
    return re.sub(r"^( +)type: pull\n", r"\g<0>\1settle: 0s\n", definitions, flags=re.M)


def leading_to(server):
    """Replacements that point an example's SFTP connection at this server."""
    return {
        "sftp.example.com": "127.0.0.1",
        "port: 22": f"port: {server.port}",
        "SHA256:FINGERPRINT": server.connection("any")["host_keys"][0],
    }


def folder_at(root):
    return Place(root, {"name": root.name})


def job_named(stack, name):
    return stack.admin.get("/jobs", name=name)["items"][0]


class Bank(Files):
    """Can be down, and can take each file as soon as it is closed, before its rename."""

    def greet(self):
        if self.stub.is_down:
            self.channel.get_transport().close()
        else:
            super().greet()

    def close(self, handle):
        super().close(handle)
        if self.stub.takes_early:
            for temporary in self.stub.root.glob("in/.packhorse-*"):
                temporary.unlink()


@pytest.mark.parametrize(
    ("fields", "times"),
    list(zip(blocks("docs/schedules.md", "json"), blocks("docs/schedules.md", "text"), strict=True)),
    ids=lambda text: text[:14],
)
def test_schedule_example(admin, folder, fields, times):
    job = admin.job(folder.source(), active=False, **json.loads(fields))

    upcoming = admin.get(f"/jobs/{job['id']}/upcoming", count=3, after="2026-01-01")["items"]

    local = [datetime.fromisoformat(moment).astimezone(ZoneInfo(job["timezone"])) for moment in upcoming]
    assert [f"{moment:%a %F %H:%M %Z}" for moment in local] == times.splitlines()


class TestExamples:
    """The examples choose their own names, so they get an installation that other tests don't use."""

    @pytest.fixture(scope="class")
    @classmethod
    def stack(cls, servers, tmp_path_factory):
        services = ("gateway", "scheduler", "transfer-worker", "import-worker", "sftp-server")
        with Stack(tmp_path_factory.mktemp("manual"), *servers, services) as stack:
            yield stack

    @pytest.fixture
    def gpg(self, tmp_path_factory):
        with GnuPG(tmp_path_factory.mktemp("gpg")) as gpg:
            gpg.generate("payments")
            gpg.generate("partner")
            yield gpg

    def test_getting_started(self, stack, tmp_path):
        page = "docs/getting-started.md"
        _start, terminal, make_file, *use = blocks(page, "sh")
        folder_at(tmp_path).put(".local/share/packhorse/admin-token", stack.admin.token.encode())
        folder_at(tmp_path).put(
            "packhorse-tutorial/first-job.yaml", without_settling(blocks(page, "yaml")[0]).encode()
        )

        output = shell(stack, "".join([terminal, make_file, *use]), tmp_path, PACKHORSE_TOKEN="")

        assert "Hello" in output and "delivered" in output
        assert set(folder_at(tmp_path / "packhorse-tutorial").contents()) == {
            "first-job.yaml",
            "inbox/hello.txt",
        }

    def test_collecting_from_a_partner(self, stack, exits, tmp_path):
        page, acme = "docs/guides/collect-from-a-partner.md", exits.enter_context(SftpStub(tmp_path / "acme"))
        folder_at(acme.root).put("outbox/a.csv")
        (share := tmp_path / "share").mkdir()
        (connections, job), (check, start) = blocks(page, "yaml"), blocks(page, "sh")
        connections = replaced(connections, leading_to(acme) | {"/srv/share": share})

        (tmp_path / "acme.yaml").write_text(connections)
        assert shell(stack, check, tmp_path).endswith("acme works.\n")
        (tmp_path / "acme.yaml").write_text(connections + without_settling(job))
        shell(stack, start, tmp_path, ACME_PASSWORD="correct horse")

        assert eventually((share / "orders/a.csv").exists)
        assert folder_at(acme.root).contents() == {}

    def test_collecting_from_a_windows_share(self, stack, exits, tmp_path):
        page, finance = "docs/smb.md", exits.enter_context(SmbPartner(tmp_path / "finance"))
        folder_at(finance.root).put("Exports/Invoices/March.PDF")
        (archive := tmp_path / "archive").mkdir()
        ours = {
            "files.example.com": f"127.0.0.1\n    port: {finance.port}",
            "share: finance": f"share: {finance.share}",
            "/srv/archive": archive,
        }
        (tmp_path / "finance.yaml").write_text(without_settling(replaced(blocks(page, "yaml")[0], ours)))

        output = shell(stack, replaced(blocks(page, "sh")[0], {"correct horse": finance.password}), tmp_path)

        assert "AES-128-GCM" in output and "finance works." in output
        assert eventually((archive / "invoices/March.PDF").exists)
        assert list(folder_at(finance.root).contents()) == ["Exports/Sent/March.PDF"]

    def test_exchanging_with_a_bucket(self, stack, bucket, tmp_path):
        guide = ["s3", "azure_blob"].index(bucket.type)
        setup, start = (blocks("docs/buckets.md", language)[guide] for language in ("yaml", "sh"))
        folder_at(tmp_path).put("share/a.csv")
        ours = bucket.connection("any")
        if bucket.type == "s3":
            bucket.put("outbox/b.csv")
            here = {"hooli-exchange": f"{bucket.name}\n    endpoint_url: {ours['endpoint_url']}"}
            secret = {"HOOLI_SECRET_KEY": "sesame"}
        else:
            here = {"https://acme.blob.core.windows.net": ours["account_url"], "landing": bucket.name}
            secret = {"LAKE_SAS_TOKEN": bucket.sas_token()}
        setup = replaced(setup, here | {"/srv/share": tmp_path / "share"})
        (tmp_path / "setup.yaml").write_text(setup if bucket.type == "s3" else without_settling(setup))

        shell(stack, start, tmp_path, **secret)

        expected = ["collected/b.csv"] if bucket.type == "s3" else ["sales/a.csv", "sales/a.csv.done"]
        eventually(lambda: bucket.names() == expected)
        assert bucket.type != "s3" or eventually((tmp_path / "share/orders/b.csv").exists)

    def test_giving_a_partner_a_mailbox(self, stack, tmp_path):
        page, key, share = "docs/guides/give-a-partner-a-mailbox.md", tmp_path / "key", tmp_path / "share"
        apply, partner, look = blocks(page, "sh")
        share.mkdir()
        setup = replaced(blocks(page, "yaml")[0], {"ssh-ed25519 KEY": keygen(key), "/srv/share": share})
        (tmp_path / "umbra.yaml").write_text(setup)
        (tmp_path / "orders.csv").write_text("order")

        details = shell(stack, apply, tmp_path)
        (tmp_path / "known_hosts").write_text("\n".join(re.findall(r"\[127.0.0.1\]:\d+ .*", details)))
        stack.admin.upload(invoices := job_named(stack, "umbra-invoices"), "invoice.pdf")
        stack.admin.settle(invoices)
        options = f"-P {stack.sftp_port} -F none -i {key} -oUserKnownHostsFile=known_hosts"
        shell(stack, replaced(partner, {"-P 2222": options, "sftp.example.com": "127.0.0.1"}), tmp_path)

        assert eventually((share / "orders/orders.csv").exists) and (tmp_path / "invoice.pdf").exists()
        assert re.search(r"orders\.csv.*OpenSSH", shell(stack, look, tmp_path), re.S)

    def test_loading_a_table(self, stack, servers, tmp_path):
        page, url = "docs/guides/load-files-into-a-table.md", create_database(servers[0])
        apply, upload, look = blocks(page, "sh")
        (tmp_path / "orders.yaml").write_text(blocks(page, "yaml")[0])
        with psycopg.connect(url, autocommit=True) as database:
            database.execute(blocks(page, "sql")[0])

            shell(stack, replaced(apply, {re.search("postgresql://.*", apply)[0]: f"'{url}'"}), tmp_path)
            _file, run, rejects = run_shell(stack, upload + look, home=tmp_path)

            assert database.execute("TABLE orders").fetchall() == [(1001, date(2027, 3, 4), Decimal("19.90"))]
        assert (run["result"]["rows_loaded"], run["result"]["rows_rejected"]) == (1, 1)
        assert [reject["line"] for reject in rejects["items"]] == [3]

    def test_paying_a_bank_that_goes_down_and_then_leaves_a_file_in_doubt(self, stack, gpg, exits, tmp_path):
        bank, erp = exits.enter_context(SftpStub(tmp_path / "bank", Bank)), folder_at(tmp_path / "erp")
        bank.is_down = bank.takes_early = False
        erp.root.mkdir()
        page = "docs/guides/send-payments-to-a-bank.md"
        definitions = replaced(blocks(page, "yaml")[0], leading_to(bank) | {"/srv/erp": erp.root})
        (tmp_path / "payments.yaml").write_text(without_settling(definitions))
        (tmp_path / "bank.asc").write_text(gpg.public("partner"))
        apply, send = blocks(page, "sh")

        def write(name):
            erp.put(f"payments/{name}", name.encode())
            erp.put(f"payments/{name}.done")

        def received():
            return sorted(
                gpg.run("--decrypt", input=each) for each in folder_at(bank.root).contents().values()
            )

        write("january.xml")
        shell(stack, apply + send, tmp_path, GNUPGHOME=gpg.home)
        job = job_named(stack, "payments")
        assert received() == [b"january.xml"]
        assert set(folder_at(bank.root).contents()) == {"in/PAY_0001.xml.pgp"}

        see, catch_up, *_ = blocks("docs/guides/when-a-partner-is-down.md", "sh")
        bank.is_down = True
        write("february.xml")
        stack.admin.wait(stack.admin.trigger(job))
        stack.admin.reach(stack.admin.trigger(job, target="bank"), lambda run: run["status"] == "retrying")
        assert re.search(r"february\.xml.*waiting", shell(stack, see))
        bank.is_down = False
        shell(stack, catch_up)
        assert received() == [b"february.xml", b"january.xml"]

        look_up, find, confirm, resend = blocks("docs/guides/did-a-file-arrive.md", "sh")
        bank.takes_early = True
        write("march.xml")
        stack.admin.run(job)
        stack.admin.run(job, target="bank")
        assert re.search(r"march\.xml.*unconfirmed", shell(stack, look_up))
        confirmed, resent = run_shell(stack, find + confirm + resend)
        assert [each["evidence"] for each in confirmed["deliveries"]] == ["attested"]
        assert resent["deliveries"][-1]["status"] == "waiting"

    def test_loading_a_bank_file(self, stack, servers, tmp_path):
        page, url = "docs/guides/load-a-bank-file.md", create_database(servers[0])
        apply, whole, cut_off = blocks(page, "sh")
        (tmp_path / "statements.yaml").write_text(blocks(page, "yaml")[0])
        (tmp_path / "statement.txt").write_text(blocks(page, "text")[0])
        with psycopg.connect(url, autocommit=True) as database:
            database.execute(blocks(page, "sql")[0])

            shell(stack, replaced(apply, {re.search("postgresql://.*", apply)[0]: f"'{url}'"}), tmp_path)
            _, loaded, _, refused = run_shell(stack, whole + cut_off, home=tmp_path)

            assert database.execute("SELECT booked_on, amount, payer FROM statement_lines").fetchall() == [
                (date(2027, 3, 3), Decimal("1234.50"), "Globex Ltd"),
                (date(2027, 3, 4), Decimal("-19.90"), "Bank fees"),
            ]
        assert (loaded["result"]["rows_loaded"], loaded["result"]["rows_skipped"]) == (2, 2)
        assert refused["error"]["code"] == "control_total_mismatch"

    def test_exporting_to_a_partner(self, stack, servers, exits, tmp_path):
        page, url = "docs/guides/export-to-a-partner.md", create_database(servers[0])
        carrier, [script] = exits.enter_context(SftpStub(tmp_path / "carrier")), blocks(page, "sh")
        (tmp_path / "shipments.yaml").write_text(replaced(blocks(page, "yaml")[0], leading_to(carrier)))
        with psycopg.connect(url) as database:
            database.execute(blocks(page, "sql")[0])

        script = replaced(script, {re.search("postgresql://.*", script)[0]: f"'{url}'"})
        shell(stack, script, tmp_path, CARRIER_PASSWORD="correct horse")

        assert list(folder_at(carrier.root).contents("inbox").values()) == [blocks(page, "text")[0].encode()]

    def test_fixed_width_export_example(self, api, warehouse):
        job = api.job(json.loads(blocks("docs/exports.md", "json")[1]) | {"connection": warehouse.name})

        api.run(job)

        header, *rest = api.http.get(f"/files/{api.files(job)[0]['id']}/content").text.splitlines()
        assert re.fullmatch(r"HDR\d{8} {10}", header)
        assert rest == blocks("docs/exports.md", "text")[0].splitlines()[1:]

    def test_job_example(self, stack, new_place):
        billing, portal = new_place(), new_place()
        for place, name in ((billing, "billing"), (portal, "portal")):
            stack.admin.patch(f"/connections/{place.connection['id']}", {"name": name})
        billing.put("out/march.xml")
        example = replaced(blocks("docs/jobs.md", "sh")[0], {'"pull",': '"pull", "settle": "0s",'})

        preview, *_ = run_shell(stack, example)
        stack.admin.settle(job_named(stack, "invoices"))

        assert preview["result"]["count"] == 1
        assert set(portal.contents()) == {"in/march.xml", "audit/march.xml"}

    def test_encryption_example(self, stack, gpg, new_place, tmp_path):
        globex = new_place()
        (tmp_path / "globex.asc").write_text(gpg.public("partner"))
        stack.admin.patch(f"/connections/{globex.connection['id']}", {"name": "globex"})
        example = "".join(blocks("docs/encryption.md", "sh"))

        *_, job = run_shell(stack, example, home=tmp_path, GNUPGHOME=gpg.home)
        sealing = "--encrypt", "-r", "payments@example.com", "--sign", "-u", "partner@example.com"
        stack.admin.upload(job, "a.csv.gz.pgp", gpg.run(*sealing, input=gzip.compress(b"1")))
        stack.admin.settle(job)

        assert list(globex.contents()) == ["in/a.csv.zip.pgp"]
        assert "BEGIN PGP PUBLIC KEY" in (tmp_path / "payments.asc").read_text()


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link, as the file that it leads to and its anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def test_every_relative_link_leads_to_a_file_and_heading():
    broken = [
        f"{page.name}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]

    assert broken == []


def test_readme_links_to_every_page():
    readme, *others = PAGES

    assert {page.resolve() for page in others} <= {target for target, _ in links(readme)}


def test_troubleshooting_table_has_every_code_whether_it_is_retried_and_its_advice():
    text = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", (REPOSITORY / "docs/troubleshooting.md").read_text())
    rows = re.findall(r"^\| (\w+) \| (yes|no) \| .* \| (.*) \|$", text.replace("`", ""), re.M)

    # The manual may go on after the advice, to name a setting for example.
    said = {code: (retried, remedy[: len(Code(code).advice)]) for code, retried, remedy in rows}
    assert said == {code.value: ("yes" if code.retry else "no", code.advice) for code in Code}


def test_partner_uploads_with_a_token_for_one_job(stack, tmp_path):
    job = stack.admin.job()
    (tmp_path / "orders.csv").write_text("1,oats")
    script = replaced("".join(blocks("docs/sources.md", "sh")[:2]), {"--job orders": f"--job {job['name']}"})

    [receipt] = run_shell(stack, script, home=tmp_path, JOB_ID=str(job["id"]))

    assert [file["id"] for file in stack.admin.files(job)] == [receipt["id"]]
