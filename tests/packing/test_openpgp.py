"""Exchanges with a partner who uses GnuPG."""

import io
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from shared.crypto.gnupg import throwaway_home
from shared.crypto.openpgp_keys import Key
from tests.packing.helpers import CONTENT, layer, packed, refusal, unpacked, zipped
from tests.packing.packets import in_ocb_mode, literal, password_first
from tests.support.gnupg import LONG_AGO, GnuPG
from tests.support.waiting import eventually
from transfer_worker.packing import limits, pack, prepared, unpack

PASSPHRASE = "grüne Wiese "
TEXT = b"HDR 1\r\nPAY\r2\r\n"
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
    with prepared([layer("pgp", private(gpg, "us"), public(gpg, "bank"))]) as layers:
        yield layers


@pytest.mark.parametrize("armor", [False, True], ids=["binary", "armoured"])
@pytest.mark.parametrize(("ours", "theirs"), [("rsa", "locked"), ("locked", "rsa")])
def test_signed_and_encrypted_files_go_both_ways(gpg, ours, theirs, armor, tmp_path):
    options = "--passphrase", PASSPHRASE, "--status-file", tmp_path / "status", *["--armor"] * armor

    sent = packed([layer("pgp", public(gpg, theirs), private(gpg, ours), armor)])
    assert sent.startswith(b"-----BEGIN") == armor
    assert gpg.run(*options, "--decrypt", input=sent) == CONTENT
    assert "GOODSIG" in (tmp_path / "status").read_text()

    received = gpg.run(*options, "--encrypt", "-r", f"{ours}@", "--sign", "-u", f"{theirs}@", input=CONTENT)
    assert unpacked([layer("pgp", private(gpg, ours), public(gpg, theirs))], received) == {
        "in/a.csv": CONTENT
    }


@pytest.mark.parametrize("content", [CONTENT, b""], ids=["full", "empty"])
def test_file_may_be_only_encrypted_or_only_signed(gpg, content):
    for out, back in (
        (layer("pgp", public(gpg, "us")), layer("pgp", private(gpg, "us"))),
        (layer("pgp", signer=private(gpg, "us")), layer("pgp", signer=public(gpg, "us"))),
    ):
        sent = packed([out], content)
        assert gpg.run("--decrypt", input=sent) == content
        assert unpacked([back], sent, "a.GPG") == {"a": content}


def test_clear_signed_text_is_verified(gpg):
    layers, signed = (
        [layer("pgp", signer=public(gpg, "bank"))],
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
    layers = [layer("pgp", private(gpg, "us")), layer("zip")]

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

    refused = refusal(unpacked, [layer("pgp", signer=public(gpg, "bank"))], spoiled)

    assert refused.startswith(("bad_archive", "bad_signature"))


def test_only_the_named_key_decrypts(gpg):
    layers = [layer("pgp", private(gpg, "other"), private(gpg, "bank"))]

    assert refusal(unpacked, layers, gpg.run("-e", "-r", "bank@", "-s", "-u", "bank@")).startswith(
        "wrong_key"
    )


def test_key_that_cannot_do_its_part_is_named(gpg):
    mistyped, sealed = Key("ours", gpg.private("locked"), "no"), gpg.run("-e", "-r", "locked@")

    for key in (mistyped, Key("ours", gpg.public("locked")), Key("ours", "nothing")):
        assert refusal(packed, [layer("pgp", signer=key)]).startswith("wrong_key: The key ours")
        assert refusal(unpacked, [layer("pgp", key)], sealed).startswith("wrong_key: The key ours")


def test_expired_key_is_named_but_still_decrypts(gpg):
    old, expired = private(gpg, "old"), "key_expired: The key old expired on 2020-01-02 at 00:00 UTC."
    received = gpg.run(*LONG_AGO, "-e", "-r", "old@", "-s", "-u", "old@", input=b"1")

    assert refusal(packed, [layer("pgp", old)]) == expired
    assert refusal(packed, [layer("pgp", signer=old)]) == expired
    assert refusal(unpacked, [layer("pgp", old, old)], received) == expired
    assert unpacked([layer("pgp", old)], received) == {"in/a.csv": b"1"}


def test_revoked_key_is_refused(gpg):
    gpg.generate("lost")
    signed = gpg.run("-s", "-u", "lost@", input=b"1")
    gpg.revoke("lost")

    assert "revoked" in refusal(packed, [layer("pgp", public(gpg, "lost"))])
    assert "revoked" in refusal(unpacked, [layer("pgp", signer=public(gpg, "lost"))], signed)


def test_compression_bomb_is_stopped_at_the_limit(gpg, inbound, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_ALLOWED", 1 << 20)

    assert "unpacks to more than" in refusal(unpacked, inbound, gpg.run(*SEALED, input=bytes(8 << 20)))


@pytest.mark.parametrize("kind", ["zip", "gzip", "pgp"])
def test_what_tick_or_the_destination_raises_comes_through(gpg, kind):
    def stop(*_):
        raise EOFError

    layers = [layer(kind, private(gpg, "us") if kind == "pgp" else None)]
    sound, broken = packed(layers), SimpleNamespace(write=stop)
    for destination, raise_if_stopped in ((broken, lambda: None), (io.BytesIO(), stop)):
        with pytest.raises(EOFError):
            pack(layers, "a", io.BytesIO(CONTENT), destination, raise_if_stopped)
        with pytest.raises(EOFError):
            unpack(
                layers, "a", io.BytesIO(sound), lambda _, it=destination: nullcontext(it), raise_if_stopped
            )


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
    assert "secret" not in repr(layer("pgp", Key("ours", "secret", "secret")))


@pytest.mark.parametrize("method", ["zip", "zlib", "bzip2"])
def test_signed_file_must_end_with_its_compressed_data(gpg, method):
    layers, content = [layer("pgp", signer=public(gpg, "bank"))], CONTENT.hex().encode()
    signed = gpg.run("--sign", "-u", "bank@", "--compress-algo", method, input=content)

    assert unpacked(layers, signed) == {"in/a.csv": content}
    assert refusal(unpacked, layers, signed + b"x").startswith("bad_archive")


@pytest.fixture(scope="module")
def decrypting(gpg):
    with prepared([layer("pgp", private(gpg, "us"))]) as layers:
        yield layers


@pytest.fixture(scope="module")
def verifying(gpg):
    with prepared([layer("pgp", signer=public(gpg, "bank"))]) as layers:
        yield layers


def test_message_in_ocb_mode_is_read(gpg, inbound, decrypting):
    sent = in_ocb_mode(gpg, "us@", gpg.run("--sign", "-u", "bank@", input=CONTENT))

    assert unpacked(inbound, sent) == unpacked(decrypting, sent) == {"in/a.csv": CONTENT}
    assert unpacked(decrypting, in_ocb_mode(gpg, "us@", literal(TEXT, b"t"))) == {"in/a.csv": TEXT}


@pytest.mark.parametrize("position", [200, 300_000, -20, -1])
def test_changed_message_in_ocb_mode_is_refused(gpg, decrypting, position):
    changed = bytearray(in_ocb_mode(gpg, "us@", literal(CONTENT)))
    changed[position] ^= 1

    assert "is damaged" in refusal(unpacked, decrypting, changed)


@pytest.mark.parametrize("options", [["-z", "0"], ["--armor"], ["--compress-algo", "bzip2"]], ids=" ".join)
@pytest.mark.parametrize("mode", [b"t", b"u"])
def test_text_mode_content_keeps_every_byte(gpg, decrypting, mode, options):
    for content in (TEXT, b"\r", b"", CONTENT):
        sent = gpg.run("--no-literal", "--encrypt", "-r", "us@", *options, input=literal(content, mode))

        assert unpacked(decrypting, sent) == {"in/a.csv": content}


@pytest.mark.parametrize("options", [[], ["-z", "0"], ["--armor"]], ids=" ".join)
def test_signed_text_keeps_every_byte(gpg, inbound, verifying, options):
    text, signing = TEXT * 9000, ["--textmode", "--sign", "-u", "bank@", *options]

    assert unpacked(verifying, gpg.run(*signing, input=text)) == {"in/a.csv": text}
    assert unpacked(inbound, gpg.run(*signing, "--encrypt", "-r", "us@", input=text)) == {"in/a.csv": text}


def test_changed_or_unsigned_text_is_refused(gpg, inbound, verifying):
    signed = gpg.run("--textmode", "--sign", "-u", "bank@", "-z", "0", input=TEXT)

    assert refusal(unpacked, verifying, signed.replace(b"PAY\r2", b"PAY2\r")).startswith("bad_signature")
    assert "not signed" in refusal(unpacked, inbound, gpg.run("--textmode", "-e", "-r", "us@", input=TEXT))


def test_clear_signed_records_keep_their_trailing_blanks(gpg, verifying):
    records = b"HDR 1   \r\n- 5\t\r\n\r\n-----BEGIN PGP SIGNATURE-----\r\nFrom x \r\n"

    assert unpacked(verifying, gpg.run("--clearsign", "-u", "bank@", input=records)) == {"in/a.csv": records}


@pytest.mark.parametrize("name", ["us", "locked"])
@pytest.mark.parametrize("content", [literal(TEXT), literal(TEXT, b"t")], ids=["binary", "text"])
def test_file_that_has_a_password_too_is_read_with_our_key(gpg, name, content):
    layers = [layer("pgp", Key(name, gpg.private(name), PASSPHRASE if name == "locked" else None))]
    options = "--no-literal", "--symmetric", "--passphrase", "theirs", "--s2k-count", "65536"
    sent = password_first(gpg.run(*options, "--encrypt", "-r", f"{name}@", input=content))

    assert unpacked(layers, sent) == {"in/a.csv": TEXT}
    assert "is damaged" in refusal(unpacked, layers, sent[:-1] + bytes([sent[-1] ^ 1]))


def test_content_that_was_cut_off_before_it_was_encrypted_is_refused(gpg, decrypting):
    sent = gpg.run("--no-literal", "--encrypt", "-r", "us@", input=literal(CONTENT)[:-10])

    assert "is damaged" in refusal(unpacked, decrypting, sent)


@pytest.mark.parametrize("options", [[], ["--armor"], ["-z", "0"]], ids=" ".join)
def test_padding_after_a_message_does_no_harm(gpg, inbound, verifying, options):
    for layers, arguments in ((inbound, SEALED), (verifying, ("--sign", "-u", "bank@"))):
        sent = gpg.run(*arguments, *options, input=CONTENT)
        for padding in (b"\r\n", bytes(80 - len(sent) % 80), b" " * 32_000 + b"\x1a"):
            assert unpacked(layers, sent + padding) == {"in/a.csv": CONTENT}
        assert "goes on after" in refusal(unpacked, layers, sent + b"\r\n" + sent)
        assert refusal(unpacked, layers, sent[:-40] + bytes(80)).startswith("bad_")


def test_signature_with_a_broken_hash_names_the_hash(gpg):
    weakly = "--digest-algo", "MD5", "--allow-weak-digest-algos", "--passphrase", PASSPHRASE
    signed = gpg.run("--sign", "-u", "rsa@", *weakly, input=b"1")

    refused = refusal(unpacked, [layer("pgp", signer=public(gpg, "rsa"))], signed)

    assert refused.startswith("bad_signature") and "by the key rsa, but with the hash MD5" in refused
