"""examples/bank-payments.yaml, against a real FTPES server, clamd, xmllint and GnuPG."""

import io
import re
import zipfile

import pytest
import yaml

from tests.support.clamd import VIRUS
from tests.support.flows import act, look, outcomes, reach
from tests.support.gnupg import GnuPG
from tests.support.stack import REPOSITORY, Stack
from tests.support.waiting import eventually

COMMANDS = REPOSITORY / "examples/commands"
MARCH = (COMMANDS / "payments-sample.xml").read_bytes()
APRIL = MARCH.replace(b"2026-03-02", b"2026-04-01")


@pytest.fixture
def stack(servers, tmp_path):
    with Stack(tmp_path / "stack", *servers, commands_dir=COMMANDS) as stack:
        yield stack


@pytest.fixture
def gpg(tmp_path_factory):
    with GnuPG(tmp_path_factory.mktemp("gpg")) as gpg:
        gpg.generate("treasury")
        gpg.generate("bank")
        yield gpg


def apply_example(stack, api, gpg, connections, file):
    """With these connections, and so that nothing starts by the clock."""
    setup = yaml.load((REPOSITORY / "examples/bank-payments.yaml").read_text(), yaml.BaseLoader)
    assert {each["name"]: each["type"] for each in setup.pop("connections")} == {
        name: connection["type"] for name, connection in connections.items()
    }
    for name, connection in connections.items():
        stack.admin.patch(f"/connections/{connection['id']}", {"name": name})
    for job in setup["jobs"]:
        job["active"], job["source"]["settle"], job["starts_at"] = True, "0s", "2100-01-01"
    file.write_text(yaml.dump(setup))
    keys = {"BANK_KEY": gpg.public("bank"), "OUR_KEY": gpg.private("treasury"), "OUR_PASSPHRASE": "unused"}
    stack.packhorse("apply", str(file), token=api.token, **keys)
    return [
        api.get("/jobs", name=f"bank-{name}")["items"][0] for name in ("payments", "answers", "statements")
    ]


def test_whole_story(stack, api, admin, new_place, scanner, gpg, tmp_path):
    erp, bank = new_place(), new_place("ftpes")
    connections = {"erp": erp.connection, "bank": bank.connection, "antivirus": scanner}
    payments, answers, statements = apply_example(stack, api, gpg, connections, tmp_path / "setup.yaml")
    written = {
        "march": MARCH,
        "again": MARCH,
        "virus": MARCH.replace(b"Invoice 2041", VIRUS),
        "invalid": MARCH.replace(b"87.50", b"a lot"),
        "april": APRIL,
    }
    for place, (name, content) in enumerate(written.items()):
        erp.put(f"payments/{name}.xml", content, age=3600 - place)
        erp.put(f"payments/{name}.xml.done")

    def from_bank(name, content, signer="bank"):
        sealing = "--encrypt", "-r", "treasury@example.com", "--sign", "-u", f"{signer}@example.com"
        bank.put(f"out/{name}", gpg.run(*sealing, input=content))

    # Every file is held, and the person who ran the job can't approve.
    bank.put("out/readme")
    api.run(payments)
    march, again, virus, invalid, april = files = api.files(payments)
    codes = [file["hold"]["code"] for file in files]
    assert codes == ["approval", "duplicate", "infected", "refused", "approval"]
    assert "a lot" in invalid["hold"]["message"] and "march.xml" in again["hold"]["message"]
    assert stack.subjects(payments) == ["5 files are held"]
    act(api, "release", march, 403)

    # A held file holds back the one behind it.
    for file in (march, april):
        act(admin, "release", file)
    api.settle(payments)
    assert api.run(payments, target="bank")["result"]["waits_behind"]["name"] == "again.xml"
    assert len(bank.contents("in")) == 1
    for file in (again, virus, invalid):
        act(api, "discard", file)
    reach(api, april, status="delivered")

    # The numbers have no gap where the discarded files were.
    (first, sealed_first), (second, sealed_second) = sorted(bank.contents("in").items())
    assert re.fullmatch(r"PAY_\d{8}_0001\.xml\.gpg", first) and re.fullmatch(
        r"PAY_\d{8}_0002\.xml\.gpg", second
    )
    for sealed, content in ((sealed_first, MARCH), (sealed_second, APRIL)):
        opened = gpg.run("--status-fd", "1", "--decrypt", input=sealed)
        assert content in opened and re.search(rb"GOODSIG .*treasury@example.com", opened)
    assert eventually(lambda: api.runs(answers))[0]["trigger"] == "success"
    api.settle(answers)

    # Only an answer that the bank has signed counts.
    from_bank(first.replace(".xml", ".ack"), b"accepted")
    from_bank(second.replace(".xml", ".ack"), b"accepted", signer="treasury")
    api.run(answers)
    march = reach(api, march, acknowledgement="accepted")
    assert look(api, april)["acknowledgement"] == "awaited"
    from_bank(second.replace(".xml", ".nack"), b"no funds")
    api.run(answers)
    reach(api, april, acknowledgement="rejected")
    passed = [(type, "passed") for type in ("size", "scan", "command", "duplicate")]
    assert outcomes(march) == [*passed, ("approval", "held"), ("approval", "released")]
    assert {"bank accepted march.xml", "bank rejected april.xml"} <= set(stack.subjects(payments))

    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("camt.xml", "<paid/>")
    from_bank("day.zip.pgp", zipped.getvalue())
    api.run(statements)
    assert erp.contents("statements") == {"camt.xml": b"<paid/>"}
    sendings = api.get(f"/jobs/{payments['id']}/upcoming", target="bank", after="2100-03-25", count=2)[
        "items"
    ]
    assert [moment[:10] for moment in sendings] == ["2100-03-25", "2100-03-30"]  # Easter lies between.
