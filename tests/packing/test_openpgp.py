"""Exchanges with a partner who uses GnuPG."""

import io
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from packhorse.shared.packing import Key, Layer, limits, pack, prepared, unpack
from packhorse.shared.packing.gnupg import throwaway_home
from tests.packing.helpers import CONTENT, packed, refusal, unpacked, zipped
from tests.support.gnupg import LONG_AGO, GnuPG
from tests.support.waiting import eventually

PASSPHRASE = "grüne Wiese "
SEALED = "--encrypt", "-r", "us@", "--sign", "-u", "bank@"


@pytest.fixture(scope="module")
def gpg(tmp_path_factory):
    with GnuPG(tmp_path_factory.mktemp("gpg")) as gpg:
        for name in ("us", "bank", "other"):
            gpg.generate(name)
        gpg.generate("locked", passphrase=PASSPHRASE)
        gpg.generate("rsa", "rsa", PASSPHRASE)
        gpg.generate("old", expired=True)
        yield gpg


def public(gpg, name):
    return Key(name, gpg.public(name))


def private(gpg, name):
    return Key(name, gpg.private(name), PASSPHRASE)


@pytest.fixture(scope="module")
def inbound(gpg):
    with prepared([Layer("pgp", private(gpg, "us"), public(gpg, "bank"))]) as layers:
        yield layers


@pytest.mark.parametrize("armor", [False, True], ids=["binary", "armoured"])
@pytest.mark.parametrize(("ours", "theirs"), [("rsa", "locked"), ("locked", "rsa")])
def test_signed_and_encrypted_files_go_both_ways(gpg, ours, theirs, armor, tmp_path):
    options = "--passphrase", PASSPHRASE, "--status-file", tmp_path / "status", *["--armor"] * armor

    sent = packed([Layer("pgp", public(gpg, theirs), private(gpg, ours), armor)])
    assert sent.startswith(b"-----BEGIN") == armor
    assert gpg.run(*options, "--decrypt", input=sent) == CONTENT
    assert "GOODSIG" in (tmp_path / "status").read_text()

    received = gpg.run(*options, "--encrypt", "-r", f"{ours}@", "--sign", "-u", f"{theirs}@", input=CONTENT)
    assert unpacked([Layer("pgp", private(gpg, ours), public(gpg, theirs))], received) == {
        "in/a.csv": CONTENT
    }


@pytest.mark.parametrize("content", [CONTENT, b""], ids=["full", "empty"])
def test_file_may_be_only_encrypted_or_only_signed(gpg, content):
    for out, back in (
        (Layer("pgp", public(gpg, "us")), Layer("pgp", private(gpg, "us"))),
        (Layer("pgp", signer=private(gpg, "us")), Layer("pgp", signer=public(gpg, "us"))),
    ):
        sent = packed([out], content)
        assert gpg.run("--decrypt", input=sent) == content
        assert unpacked([back], sent, "a.GPG") == {"a": content}


def test_clear_signed_text_is_verified(gpg):
    layers, signed = (
        [Layer("pgp", signer=public(gpg, "bank"))],
        gpg.run("--clearsign", "-u", "bank@", input=b"1\n"),
    )

    assert unpacked(layers, signed, "a.asc") == {"a": b"1\n"}
    assert refusal(unpacked, layers, signed.replace(b"\n1\n", b"\n2\n")).startswith("bad_signature")


@pytest.mark.parametrize(
    "extra", [["-u", "other@"], ["-r", "other@"], ["--throw-keyids"], ["-z", "0"]], ids=str
)
def test_partners_habits_make_no_difference(gpg, inbound, extra):
    assert unpacked(inbound, gpg.run(*SEALED, *extra, input=CONTENT)) == {"in/a.csv": CONTENT}


def test_armour_saved_on_windows_is_read(gpg, inbound):
    saved = b"\xef\xbb\xbf" + gpg.run(*SEALED, "--armor", input=b"1").replace(b"\n", b"\r\n") + b"\r\n"

    assert unpacked(inbound, saved) == {"in/a.csv": b"1"}


def test_signature_is_not_looked_at_without_verify(gpg):
    layers = [Layer("pgp", private(gpg, "us")), Layer("zip")]

    assert unpacked(layers, gpg.run(*SEALED, input=zipped({"b": "1"}))) == {"in/b": b"1"}


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("--encrypt -r other@ --sign -u bank@", "wrong_key", "The key us does not open"),
        ("--symmetric --passphrase x --s2k-count 65536", "wrong_key", "a password"),
        ("--encrypt -r us@", "bad_signature", "key bank. It is not signed"),
        ("--encrypt -r us@ --sign -u other@", "bad_signature", "key bank. It is signed by"),
        ("--encrypt -r us@ --sign -u us@", "bad_signature", "key bank. It is signed by"),
        ("--sign -u bank@", "bad_archive", "not encrypted"),
        ("--store", "bad_archive", "not encrypted"),
        ("--rfc2440 --cipher-algo AES " + " ".join(SEALED), "bad_archive", "integrity"),
        ("--armor --rfc2440 --cipher-algo AES " + " ".join(SEALED), "bad_archive", "integrity"),
    ],
)
def test_file_that_is_not_packed_as_agreed_is_refused(gpg, inbound, arguments, code, cause):
    refused = refusal(unpacked, inbound, gpg.run(*arguments.split(), input=b"content"))

    assert refused.startswith(code) and cause in refused


SPOILERS = {
    "cut by a byte": lambda sound: sound.rstrip()[:-1],
    "cut in half": lambda sound: sound[: len(sound) // 2],
    "garbage": lambda sound: sound + b"x",
    "more garbage": lambda sound: sound + b"garbage " * 2000,
    "twice": lambda sound: sound + sound,
    "changed": lambda sound: sound[:9000] + sound[9000:9008][::-1] + sound[9008:],
    "plain": lambda sound: b"a,b\n",
    "empty": lambda sound: b"",
}


@pytest.mark.parametrize("options", [[], ["--armor"], ["-z", "0"]], ids=str)
@pytest.mark.parametrize("case", SPOILERS)
def test_spoiled_file_is_refused(gpg, inbound, case, options):
    spoiled = SPOILERS[case](gpg.run(*SEALED, *options, input=CONTENT))

    assert refusal(unpacked, inbound, spoiled).startswith(("bad_archive", "bad_signature"))


@pytest.mark.parametrize("options", [[], ["--armor"], ["-z", "0"]], ids=str)
@pytest.mark.parametrize("case", SPOILERS)
def test_spoiled_file_that_is_only_signed_is_refused(gpg, case, options):
    spoiled = SPOILERS[case](gpg.run("--sign", "-u", "bank@", *options, input=CONTENT.hex().encode()))

    refused = refusal(unpacked, [Layer("pgp", signer=public(gpg, "bank"))], spoiled)

    assert refused.startswith(("bad_archive", "bad_signature"))


def test_only_the_named_key_decrypts(gpg):
    layers = [Layer("pgp", private(gpg, "other"), private(gpg, "bank"))]

    assert refusal(unpacked, layers, gpg.run("-e", "-r", "bank@", "-s", "-u", "bank@")).startswith(
        "wrong_key"
    )


def test_key_that_cannot_do_its_part_is_named(gpg):
    mistyped, sealed = Key("ours", gpg.private("locked"), "no"), gpg.run("-e", "-r", "locked@")

    for key in (mistyped, Key("ours", gpg.public("locked")), Key("ours", "nothing")):
        assert refusal(packed, [Layer("pgp", signer=key)]).startswith("wrong_key: The key ours")
        assert refusal(unpacked, [Layer("pgp", key)], sealed).startswith("wrong_key: The key ours")


def test_expired_key_is_named_but_still_decrypts(gpg):
    old, expired = private(gpg, "old"), "key_expired: The key old expired on 2020-01-02 at 00:00 UTC."
    received = gpg.run(*LONG_AGO, "-e", "-r", "old@", "-s", "-u", "old@", input=b"1")

    assert refusal(packed, [Layer("pgp", old)]) == expired
    assert refusal(packed, [Layer("pgp", signer=old)]) == expired
    assert refusal(unpacked, [Layer("pgp", old, old)], received) == expired
    assert unpacked([Layer("pgp", old)], received) == {"in/a.csv": b"1"}


def test_revoked_key_is_refused(gpg):
    fingerprint = gpg.generate("lost")
    signed = gpg.run("-s", "-u", "lost@", input=b"1")
    revocation = (gpg.home / f"openpgp-revocs.d/{fingerprint}.rev").read_bytes()
    gpg.run("--import", input=revocation.replace(b":-----", b"-----"))

    assert "revoked" in refusal(packed, [Layer("pgp", public(gpg, "lost"))])
    assert "revoked" in refusal(unpacked, [Layer("pgp", signer=public(gpg, "lost"))], signed)


def test_compression_bomb_is_stopped_at_the_limit(gpg, inbound, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_ALLOWED", 1 << 20)

    assert "unpacks to more than" in refusal(unpacked, inbound, gpg.run(*SEALED, input=bytes(8 << 20)))


@pytest.mark.parametrize("kind", ["zip", "gzip", "pgp"])
def test_what_tick_or_the_destination_raises_comes_through(gpg, kind):
    def stop(*_):
        raise EOFError

    layers = [Layer(kind, private(gpg, "us") if kind == "pgp" else None)]
    sound, broken = packed(layers), SimpleNamespace(write=stop)
    for destination, tick in ((broken, lambda: None), (io.BytesIO(), stop)):
        with pytest.raises(EOFError):
            pack(layers, "a", io.BytesIO(CONTENT), destination, tick)
        with pytest.raises(EOFError):
            unpack(layers, "a", io.BytesIO(sound), lambda _, it=destination: nullcontext(it), tick)


def is_gone(folder):
    commands = (process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"]))
    return not Path(folder).exists() and not any(folder in command for command in commands)


def test_keyring_leaves_no_agent_or_folder():
    with throwaway_home() as home:
        assert not is_gone(home._folder)

    assert eventually(lambda: is_gone(home._folder))


def test_killed_worker_leaves_no_agent_or_folder():
    script = (
        f"from {throwaway_home.__module__} import *\nwith throwaway_home() as h: input(h._folder + '\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as worker:
        folder = worker.stdout.readline().strip()
        assert not is_gone(folder)
        worker.kill()

    assert eventually(lambda: is_gone(folder))


def test_secrets_stay_out_of_repr():
    assert "secret" not in repr(Layer("pgp", Key("ours", "secret", "secret")))


@pytest.mark.parametrize("method", ["zip", "zlib", "bzip2"])
def test_signed_file_must_end_with_its_compressed_data(gpg, method):
    layers, content = [Layer("pgp", signer=public(gpg, "bank"))], CONTENT.hex().encode()
    signed = gpg.run("--sign", "-u", "bank@", "--compress-algo", method, input=content)

    assert unpacked(layers, signed) == {"in/a.csv": content}
    assert refusal(unpacked, layers, signed + b"x").startswith("bad_archive")
