"""`pack` and `unpack` in whole jobs, with the partner's GnuPG at the other end."""

import gzip
import io
import random
import threading
import zipfile

import pytest

from tests.flows.test_resuming import staged_size
from tests.support import sftp_stub
from tests.support.far import far_place
from tests.support.gnupg import LONG_AGO, GnuPG

SEALED = [{"type": "pgp", "key": "bank", "sign": "ours"}]
OPENED = [{"type": "pgp", "key": "ours", "verify": "bank"}]
ORDERS = b"id,item\n1,nails\n"


@pytest.fixture(scope="module")
def gpg(tmp_path_factory):
    with GnuPG(tmp_path_factory.mktemp("gpg")) as gpg:
        gpg.generate("ours")
        gpg.generate("bank", "rsa")
        gpg.generate("other")
        gpg.generate("old", expired=True)
        yield gpg


@pytest.fixture
def keys(api, gpg):
    armored = {"ours": gpg.private("ours"), "bank": gpg.public("bank")}
    return {name: api.post("/keys", {"name": name, "armored": text}) for name, text in armored.items()}


def replace_key(api, key, armored):
    api.patch(f"/keys/{key['id']}", {"armored": armored})


def sealed(gpg, content=ORDERS, to="ours", by="bank", *options):
    signing = ["--sign", "-u", f"{by}@example.com"] if by else []
    return gpg.run(*options, "--encrypt", "-r", f"{to}@example.com", *signing, input=content)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def act(api, job, file, action, status=202, **body):
    api.post(f"/files/{file['id']}/{action}", body or None, status)
    api.settle(job)


@pytest.mark.parametrize("armor", [False, True])
def test_each_target_gets_its_own_packing(stack, api, keys, gpg, partner, folder, armor):
    layers = [{"type": "zip"}, SEALED[0] | {"armor": armor}]
    targets = [partner.target(pack=layers), folder.target(name="audit", pack=[{"type": "gzip"}])]
    job, copies = api.job(targets=targets), len(stack.stored_copies())

    file = api.upload(job, "pay.csv", ORDERS)
    api.settle(job)

    [(path, sent)] = partner.contents().items()
    assert (path, sent.startswith(b"-----BEGIN PGP")) == ("in/pay.csv.zip.pgp", armor)
    assert zipfile.ZipFile(io.BytesIO(gpg.run("--decrypt", input=sent))).read("pay.csv") == ORDERS
    assert b"GOODSIG" in gpg.run("--status-fd", "1", "--output", "/dev/null", "--decrypt", input=sent)
    assert gzip.decompress(folder.contents()["in/pay.csv.gz"]) == ORDERS
    assert api.get(f"/files/{file['id']}")["deliveries"][0]["path"] == path
    assert len(stack.stored_copies()) <= copies + 1


def test_members_go_on_and_name_what_arrived(
    stack, api, keys, gpg, partner, folder, warehouse, orders_import
):
    members = {"a.csv": ORDERS, "eu/b.csv": b"id,item\n2,glue\n"}
    partner.put("out/day.zip.gpg", sealed(gpg, zipped(members), "ours", "bank", "--armor"))
    source = partner.source(unpack=[*OPENED, {"type": "zip"}])
    job = api.job(source, targets=[folder.target()], **{"import": orders_import})

    api.run(job)

    arrived, *inside = api.files(job)
    assert folder.contents() == {f"in/{name}": content for name, content in members.items()}
    assert warehouse.sql("TABLE orders") == [(1, "nails"), (2, "glue")]
    assert (arrived["unpack"]["status"], arrived["deliveries"], arrived["import"]) == ("unpacked", [], None)
    assert api.get("/files", parent_id=arrived["id"])["items"] == inside[::-1]
    assert len(stack.mails(job)) == 2
    for action, body in (("unpack", {}), ("reimport", {}), ("resend", {"target": "bank"})):
        act(api, job, arrived, action, 409, **body)


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda gpg: sealed(gpg, by="other"), "bad_signature"),
        (lambda gpg: sealed(gpg, by=None), "bad_signature"),
        (lambda gpg: sealed(gpg, to="other"), "wrong_key"),
        (lambda gpg: sealed(gpg, random.Random(1).randbytes(3 << 20))[:-10], "bad_archive"),
        (lambda gpg: ORDERS, "bad_archive"),
    ],
    ids=["forged", "unsigned", "for another", "cut off", "plain"],
)
def test_bad_file_fails_alone_and_releases_nothing(
    stack, api, keys, gpg, folder, warehouse, orders_import, spoil, code
):
    bad = spoil(gpg)
    folder.put("out/bad.csv.pgp", bad, age=200)
    folder.put("out/good.csv.pgp", sealed(gpg), age=100)
    job = api.job(folder.source(unpack=OPENED), targets=[folder.target()], **{"import": orders_import})

    api.run(job)

    failed, _, good = api.files(job)
    assert (failed["unpack"]["status"], failed["unpack"]["error"]["code"]) == ("failed", code)
    assert api.http.get(f"/files/{failed['id']}/content").content == bad
    assert (good["name"], list(folder.contents("in").values())) == ("good.csv", [ORDERS])
    assert warehouse.sql("TABLE orders") == [(1, "nails")]
    assert len(api.last(job, "unpack")["attempts"]) == 1
    assert any(code in mail.get_body(["plain"]).get_content() for mail in stack.mails(job))
    act(api, job, failed, "resend", 409, target="bank")


def test_file_is_unpacked_again_once_the_key_is_right(api, keys, gpg, folder):
    job = api.job({"type": "upload", "unpack": OPENED}, targets=[folder.target()])
    file = api.upload(job, "a.csv.pgp", sealed(gpg, by="other"))
    api.settle(job)
    assert folder.contents() == {}

    replace_key(api, keys["bank"], gpg.public("other"))
    act(api, job, file, "unpack")

    assert folder.contents() == {"in/a.csv": ORDERS}


def test_member_that_leaves_its_folder_fails_the_whole_archive(api, folder):
    job = api.job({"type": "upload", "unpack": [{"type": "zip"}]}, targets=[folder.target()])

    api.upload(job, "a.zip", zipped({"fine.csv": ORDERS, "../up.csv": ORDERS}))

    assert "leaves its folder" in api.last(job, "unpack")["error"]["message"]
    assert (api.names(job), folder.contents()) == (["a.zip"], {})


def test_zip_with_names_in_a_code_page_goes_on_once_the_layer_names_it(api, folder):
    job = api.job({"type": "upload", "unpack": [{"type": "zip"}]}, targets=[folder.target()])
    file = api.upload(job, "a.zip", zipped({"QQQQ": ORDERS}).replace(b"QQQQ", "März".encode("cp850")))
    assert "Set the zip layer's encoding" in api.last(job, "unpack")["error"]["message"]

    api.edit(job, source={"unpack": [{"type": "zip", "encoding": "cp850"}]})
    act(api, job, file, "unpack")

    assert folder.contents() == {"in/März": ORDERS}


def test_expired_key_is_named_and_the_file_waits_for_a_new_one(api, keys, gpg, folder):
    job = api.job(targets=[folder.target(pack=SEALED)])
    replace_key(api, keys["bank"], gpg.public("old"))

    api.upload(job, "a.csv", ORDERS)

    error = api.last(job, "delivery")["error"]
    assert (error["code"], "bank" in error["message"], folder.contents()) == ("key_expired", True, {})
    replace_key(api, keys["bank"], gpg.public("bank"))
    api.run(job, target="bank")
    assert gpg.run("--decrypt", input=folder.contents()["in/a.csv.pgp"]) == ORDERS


def test_signature_by_an_expired_key_is_refused(api, keys, gpg):
    job = api.job({"type": "upload", "unpack": [{"type": "pgp", "verify": "bank"}]})
    replace_key(api, keys["bank"], gpg.public("old"))

    api.upload(job, "a.pgp", gpg.run(*LONG_AGO, "--sign", "-u", "old@example.com", input=ORDERS))

    assert api.last(job, "unpack")["error"]["code"] == "key_expired"


@pytest.mark.parametrize("meanwhile", ["nothing", "key replaced", "pack added", "pack removed"])
def test_cut_delivery_resumes_only_the_same_packed_bytes(stack, api, keys, gpg, exits, tmp_path, meanwhile):
    far = exits.enter_context(far_place(stack, api, "sftp", tmp_path / "far"))
    content = random.Random(1).randbytes(40 << 20)
    target = far.target(pack=[] if meanwhile == "pack added" else SEALED, schedule={"type": "manual"})
    job = api.job(targets=[target], retry={"delay": "1h"})
    api.upload(job, "big", content)
    far.relay.cut_after(int(len(content) * 0.8))
    api.reach(api.trigger(job, target="bank"), lambda run: run["status"] == "retrying")
    rest = len(content) - staged_size(stack, job)
    if meanwhile == "key replaced":
        replace_key(api, keys["bank"], gpg.public("other"))
    elif meanwhile != "nothing":
        api.edit(job, targets=[target | {"pack": SEALED if meanwhile == "pack added" else []}])
    before = far.relay.counts()["up"]

    api.run(job, target="bank")

    [(path, sent)] = far.contents().items()
    assert (path == "in/big") == (meanwhile == "pack removed")
    assert (sent if path == "in/big" else gpg.run("--decrypt", input=sent)) == content
    assert (far.relay.counts()["up"] - before < rest + (1 << 20)) == (meanwhile == "nothing")


def test_snapshot_is_loaded_only_once_all_of_it_is_unpacked(api, keys, gpg, folder, warehouse, orders_import):
    [definition] = api.get("/imports")["items"]
    api.patch(f"/imports/{definition['id']}", {"mode": "replace_batch"})
    warehouse.sql("INSERT INTO orders VALUES (0, 'old')")
    for id, signer in ((1, "other"), (2, "bank")):
        archive = zipped({"same.csv": f"id,item\n{id},new\n"})
        folder.put(f"out/{id}.zip.pgp", sealed(gpg, archive, by=signer), age=100 - id)
    source = folder.source(after_pickup="delete", unpack=[*OPENED, {"type": "zip"}])
    job = api.job(source, **{"import": orders_import})

    api.run(job)

    assert "lacks 1.zip.pgp" in api.last(job, "import")["error"]["message"]
    act(api, job, api.files(job)[-1], "reimport")
    assert warehouse.sql("TABLE orders") == [(0, "old")]
    replace_key(api, keys["bank"], gpg.public("other"))
    act(api, job, api.files(job)[0], "unpack")
    assert sorted(warehouse.sql("TABLE orders")) == [(1, "new"), (2, "new")]
    act(api, job, api.files(job)[-1], "reimport")
    assert api.last(job, "import")["result"]["rows_loaded"] == 2


def test_snapshot_that_came_before_unpack_was_set_is_unpacked_whole(api, folder, warehouse, orders_import):
    api.patch(f"/imports/{api.get('/imports')['items'][0]['id']}", {"mode": "replace_batch"})
    for id in (1, 2):
        folder.put(f"out/{id}.csv.gz", gzip.compress(b"id,item\n%d,new\n" % id))
    held = folder.target(schedule={"type": "manual"})
    job = api.job(folder.source(after_pickup="delete"), targets=[held], **{"import": orders_import})
    api.run(job)
    api.edit(job, source={"unpack": [{"type": "gzip"}]})
    first, second = api.files(job)

    for file in (first, second):
        act(api, job, first, "unpack", 409)
        act(api, job, file, "skip", 200, target="bank")
    act(api, job, first, "unpack")

    assert sorted(warehouse.sql("TABLE orders")) == [(1, "new"), (2, "new")]


def test_running_delivery_takes_up_a_new_pack(api, new_place):
    reached, edited = threading.Event(), threading.Event()

    class Slow(sftp_stub.Files):
        def write(self, handle, offset, content):
            reached.set()
            edited.wait(60)
            return super().write(handle, offset, content)

    bank = new_place("stub", Slow, settings={"temp_names": False})
    target = bank.target(schedule={"type": "manual"})
    job = api.job(targets=[target])
    for name in "ab":
        api.upload(job, name)
    api.trigger(job, target="bank")
    assert reached.wait(60)

    api.edit(job, targets=[target | {"pack": [{"type": "gzip"}]}])
    edited.set()
    api.settle(job)

    assert set(bank.contents()) == {"in/a", "in/b.gz"}


def test_file_that_is_written_anew_takes_up_a_new_pack(admin, api, new_place):
    bank = new_place("sftp", refuse="rename,posix-rename")
    job = api.job(targets=[bank.target()], retry={"max_attempts": 1})
    api.upload(job, "a")
    api.settle(job)

    admin.patch(f"/connections/{bank.connection['id']}", {"temp_names": False})
    api.edit(job, targets=[bank.target(pack=[{"type": "gzip"}])])
    api.run(job, target="bank")

    assert {path: gzip.decompress(sent) for path, sent in bank.contents().items()} == {"in/a.gz": b"content"}


def test_job_can_be_paused_when_its_key_no_longer_fits(api, keys, gpg, folder):
    job = api.job(targets=[folder.target(pack=SEALED)])
    gpg.run("--passphrase", "", "--quick-generate-key", "signs@example.com", "ed25519", "sign")
    replace_key(api, keys["bank"], gpg.run("--armor", "--export", "signs@").decode())
    api.upload(job, "a")

    assert (api.last(job, "delivery")["error"]["code"], folder.contents()) == ("wrong_key", {})
    assert api.edit(job, active=False)["active"] is False


def test_preview_shows_the_names_after_unpacking_and_packing(api, keys, folder):
    folder.put("out/a.csv.gz")
    job = api.job(folder.source(unpack=[{"type": "gzip"}]), targets=[folder.target(pack=SEALED)])

    preview = api.wait(api.post(f"/jobs/{job['id']}/preview", status=202))

    assert preview["result"]["files"][0]["deliveries"] == [{"target": "bank", "path": "in/a.csv.pgp"}]


@pytest.mark.parametrize(
    ("layer", "field", "cause"),
    [
        ({}, "key", "Name a key"),
        ({"key": "nobody"}, "key", "no key of this name"),
        ({"key": "bank", "sign": "bank"}, "sign", "Only the public half"),
        ({"key": "bank", "verify": "bank"}, "verify", "nknown"),
    ],
)
def test_layer_that_cannot_work_is_refused(api, keys, folder, layer, field, cause):
    problem = api.job(targets=[folder.target(pack=[{"type": "pgp"} | layer])], status=422)

    assert cause in problem["errors"][f"targets.0.pack.0.{field}"][0]


def test_job_follows_its_keys_and_cannot_use_anothers(api, outsider, keys):
    source, key = {"type": "upload", "unpack": OPENED}, f"/keys/{keys['bank']['id']}"
    job = api.job(source)
    outsider.job(source, status=422)

    api.patch(key, {"name": "renamed"})

    assert api.edit(job, notify="never")["source"]["unpack"][0]["verify"] == "renamed"
    api.delete(key, 409)
    api.delete(f"/jobs/{job['id']}")
    api.delete(key)


def test_keys_in_a_list_are_used_and_read_back_as_given(api, keys, gpg, folder):
    other = api.post("/keys", {"name": "other", "armored": gpg.public("other")})
    source = {"type": "upload", "unpack": [{"type": "pgp", "key": ["ours"], "verify": ["bank", "other"]}]}
    job = api.job(source, targets=[folder.target(pack=[{"type": "pgp", "key": ["bank", "ours"]}, *SEALED])])

    api.upload(job, "a.csv.pgp", sealed(gpg, by="other"))
    api.settle(job)
    api.patch(f"/keys/{other['id']}", {"name": "next"})

    inner = gpg.run("--decrypt", input=folder.contents()["in/a.csv.pgp.pgp"])
    assert gpg.run("--decrypt", input=inner) == ORDERS
    assert gpg.run("--list-packets", input=inner).count(b":pubkey enc packet:") == 2
    job = api.edit(job, notify="never")
    assert [job["source"]["unpack"][0][role] for role in ("key", "verify")] == [["ours"], ["bank", "next"]]
    assert [layer["key"] for layer in job["targets"][0]["pack"]] == [["bank", "ours"], "bank"]
    api.delete(f"/keys/{other['id']}", 409)
    api.edit(job, source={"unpack": OPENED})
    api.delete(f"/keys/{other['id']}")


def test_old_banks_text_is_read_and_sent_on_under_the_name_that_is_wanted(api, keys, gpg, folder):
    opened = [OPENED[0] | {"allow_no_integrity": True, "suffix": ".enc"}, {"type": "text", "from": "cp037"}]
    packed = [{"type": "text", "line_ends": "crlf", "to": "latin-1"}, SEALED[0] | {"suffix": ""}]
    job = api.job({"type": "upload", "unpack": opened}, targets=[folder.target(pack=packed)])

    old_way = "--rfc2440", "--cipher-algo", "AES"
    api.upload(job, "a.dat.enc", sealed(gpg, "Müller\n".encode("cp037"), "ours", "bank", *old_way))
    api.settle(job)

    assert gpg.run("--decrypt", input=folder.contents()["in/a.dat"]) == b"M\xfcller\r\n"


def test_text_that_the_partners_encoding_lacks_is_not_sent(api, folder):
    job = api.job(targets=[folder.target(pack=[{"type": "text", "to": "ascii"}])])

    api.upload(job, "a.csv", "1\nZoë\n".encode())

    error = api.last(job, "delivery")["error"]
    assert (error["code"], folder.contents()) == ("bad_text", {})
    assert error["message"].startswith("Line 2 of a.csv has the character U+00EB")


@pytest.mark.parametrize(
    ("layers", "field", "cause"),
    [
        ([{"type": "gzip", "suffix": "/../x"}], "0.suffix", "May hold only"),
        ([{"type": "gzip", "suffix": ".a\\b"}], "0.suffix", "May hold only"),
        ([{"type": "gzip", "suffix": ".gz\n"}], "0.suffix", "May hold only"),
        ([{"type": "gzip", "suffix": "."}], "0.suffix", "end in a dot"),
        ([{"type": "zip", "password": ""}], "0.password", "not empty"),
        ([{"type": "pgp", "key": [], "sign": "ours"}], "0.key", "from 1 to 10"),
        ([{"type": "pgp", "key": ["bank", "nobody"]}], "0.key", "nobody"),
        ([{"type": "pgp", "key": ["bank", None]}], "0.key.1", "Needs a value"),
        ([SEALED[0] | {"detached": True}], "0.key", "encrypts nothing"),
        ([{"type": "pgp", "sign": "ours", "detached": True, "suffix": ""}], "0.suffix", "name of its own"),
        ([{"type": "pgp", "sign": "ours", "detached": True}, {"type": "zip"}], "0.detached", "outermost"),
        ([{"type": "zip"}, {"type": "text"}], "1.type", "Put this layer before"),
        ([{"type": "text", "to": "unicode_escape"}], "0.to", "Not an encoding"),
        ([{"type": "text", "from": "klingon"}], "0.from", "Not an encoding"),
    ],
)
def test_setting_that_cannot_work_is_refused(api, keys, folder, layers, field, cause):
    problem = api.job(targets=[folder.target(pack=layers)], status=422)

    assert cause in problem["errors"][f"targets.0.pack.{field}"][0]
