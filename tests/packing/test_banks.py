"""Keys that overlap, messages from old software, and names that a bank dictates."""

import io
import zipfile

import pytest

from shared.crypto.openpgp_keys import Key
from tests.packing.helpers import CONTENT, layer, packed, refusal, unpacked
from tests.packing.packets import in_ocb_mode, literal
from tests.support.gnupg import LONG_AGO, GnuPG

OLD_WAY = "--rfc2440", "--encrypt", "-r", "us@"


@pytest.fixture(scope="module")
def gpg(tmp_path_factory):
    with GnuPG(tmp_path_factory.mktemp("gpg")) as gpg:
        for name in ("us", "bank", "other", "revoked"):
            gpg.generate(name)
        gpg.generate("next", passphrase="sesame")
        gpg.generate("old", expired=True)
        yield gpg


@pytest.fixture(scope="module")
def signed_before_revoking(gpg):
    signed = gpg.run("--sign", "-u", "revoked@", input=b"1")
    gpg.revoke("revoked")
    return signed


def public(gpg, *names):
    return [Key(name, gpg.public(name)) for name in names]


def private(gpg, *names):
    return [Key(name, gpg.private(name), "sesame" if name == "next" else None) for name in names]


def test_each_recipient_opens_the_file_alone(gpg, tmp_path):
    sent = packed([layer("pgp", public(gpg, "bank", "other"))])

    for name in ("bank", "other"):
        with GnuPG(tmp_path / name) as theirs:
            theirs.run("--import", input=gpg.private(name).encode())
            assert theirs.run("--decrypt", input=sent) == CONTENT


def test_expired_recipient_is_left_out_only_for_a_later_key_of_its_holder(gpg, tmp_path):
    assert "The key old expired on" in refusal(packed, [layer("pgp", public(gpg, "us", "old"))])

    with GnuPG(tmp_path / "theirs") as theirs:
        theirs.generate("old")
        sent = packed([layer("pgp", [*public(gpg, "us", "old"), Key("later", theirs.public("old"))])])
        assert theirs.run("--decrypt", input=sent) == CONTENT


@pytest.mark.usefixtures("signed_before_revoking")
def test_revoked_recipient_stops_the_packing(gpg):
    assert "The key revoked is revoked" in refusal(packed, [layer("pgp", public(gpg, "us", "revoked"))])


@pytest.mark.parametrize("options", [[], ["--throw-keyids"]], ids=str)
@pytest.mark.parametrize(("ours", "theirs"), [("us", "other"), ("next", "bank")])
def test_any_key_decrypts_and_any_signer_is_accepted(gpg, ours, theirs, options):
    layers = [layer("pgp", private(gpg, "old", "us", "next"), public(gpg, "old", "bank", "other"))]
    received = gpg.run(*options, "--encrypt", "-r", f"{ours}@", "--sign", "-u", f"{theirs}@", input=b"1")

    assert unpacked(layers, received) == {"in/a.csv": b"1"}


def test_ended_signer_spoils_only_its_own_signatures(gpg, signed_before_revoking):
    layers = [layer("pgp", signer=public(gpg, "old", "revoked", "bank"))]

    assert unpacked(layers, gpg.run("--sign", "-u", "bank@", input=b"1")) == {"in/a.csv": b"1"}
    assert "revoked part of the key revoked" in refusal(unpacked, layers, signed_before_revoking)
    by_old = gpg.run(*LONG_AGO, "--sign", "-u", "old@", input=b"1")
    assert refusal(unpacked, layers, by_old).startswith("key_expired: The key old expired")
    by_other = gpg.run("--sign", "-u", "other@", input=b"1")
    assert "no good signature by the key old or revoked or bank" in refusal(unpacked, layers, by_other)


@pytest.mark.parametrize("form", [[], ["--armor"], ["--textmode"], ["-z", "0"]], ids=str)
@pytest.mark.parametrize("cipher", ["AES", "3DES", "CAST5"])
def test_message_with_no_integrity_check_is_read_only_if_allowed(gpg, cipher, form):
    content, keys = b"PAY 1\r\n" * 9000, (private(gpg, "us"), public(gpg, "bank"))
    options = ["--cipher-algo", cipher, "--sign", "-u", "bank@", *form]
    options += [each for each in ["--allow-old-cipher-algos"] if each.encode() in gpg.run("--dump-options")]
    received = gpg.run(*OLD_WAY, *options, input=content)
    allowed = [layer("pgp", *keys, allow_no_integrity=True)]

    assert unpacked(allowed, received) == {"in/a.csv": content}
    assert "set allow_no_integrity" in refusal(unpacked, [layer("pgp", *keys)], received)
    middle = len(received) * 3 // 4
    for spoiled in (received[:middle], received[:middle] + received[middle + 4 :], received + received):
        assert refusal(unpacked, allowed, spoiled).startswith("bad_")


def test_integrity_check_that_fails_is_never_excused(gpg):
    allowed = [layer("pgp", private(gpg, "us"), allow_no_integrity=True)]
    usual = gpg.run("--encrypt", "-r", "us@", "-z", "0", input=CONTENT)

    for sound in (usual, in_ocb_mode(gpg, "us@", literal(CONTENT))):
        assert unpacked(allowed, sound) == {"in/a.csv": CONTENT}
        changed = sound[:5000] + bytes([sound[5000] ^ 1]) + sound[5001:]
        assert refusal(unpacked, allowed, changed).startswith("bad_archive")


def test_suffix_names_what_the_next_layer_holds():
    sent = packed([layer("text", suffix=".txt"), layer("gzip", suffix=""), layer("zip")], b"1", "a")

    assert zipfile.ZipFile(io.BytesIO(sent)).namelist() == ["a.txt"]


@pytest.mark.parametrize(
    ("suffix", "path", "left"),
    [("_enc", "a.csv_ENC", "a.csv"), ("", "a.gz", "a.gz"), (".z", "a.gz", "a.gz"), ("_z", "in/_z", "in/_z")],
)
def test_suffix_is_the_only_ending_that_is_taken_off(suffix, path, left):
    assert unpacked([layer("gzip", suffix=suffix)], packed([layer("gzip")], b"1"), path) == {left: b"1"}
