"""Signatures that are files of their own."""

import gzip
import io

import pytest

from shared.crypto.openpgp_keys import Key
from tests.packing.helpers import CONTENT, layer, packed, refusal, unpacked
from tests.support.gnupg import GnuPG
from transfer_worker.packing import changes_bytes, prepared, sign_detached, verify_detached


@pytest.fixture(scope="module")
def gpg(tmp_path_factory):
    with GnuPG(tmp_path_factory.mktemp("gpg")) as gpg:
        for name in ("us", "bank", "other"):
            gpg.generate(name)
        yield gpg


@pytest.fixture(scope="module")
def inbound(gpg):
    with prepared([layer("pgp", signer=Key("bank", gpg.public("bank")), detached=True)]) as layers:
        yield layers


def verify(layers, content, signature):
    verify_detached(layers, "a.csv", io.BytesIO(content), io.BytesIO(signature), lambda: None)


@pytest.mark.parametrize("armor", [False, True])
def test_partner_verifies_the_signature_of_the_packed_bytes(gpg, tmp_path, armor):
    layers = [layer("gzip"), layer("pgp", signer=Key("us", gpg.private("us")), armor=armor, detached=True)]
    sent = packed(layers)
    (tmp_path / "sig").write_bytes(signature := sign_detached(layers, io.BytesIO(sent), lambda: None))

    assert b"GOODSIG" in gpg.run("--status-fd", "1", "--verify", tmp_path / "sig", "-", input=sent)
    assert (gzip.decompress(sent), signature.startswith(b"-----BEGIN PGP SIGNATURE")) == (CONTENT, armor)
    assert (changes_bytes(layers), changes_bytes(layers[1:])) == (True, False)


@pytest.mark.parametrize("options", [[], ["--armor"], ["--textmode"], ["-u", "other@"]], ids=str)
@pytest.mark.parametrize("content", [b"a\nb\n" * 200_000, b""], ids=["full", "empty"])
def test_signature_vouches_for_its_own_content_only(gpg, inbound, options, content):
    signature = gpg.run("--detach-sign", "-u", "bank@", *options, input=content)

    verify(inbound, content, signature)
    assert "does not match its signature" in refusal(verify, inbound, content + b"x", signature)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda gpg: gpg.run("--detach-sign", "-u", "other@", input=b"1\n"), "It is signed by key ID"),
        (lambda gpg: gpg.run("--sign", "-u", "bank@", input=b"other"), "no detached"),
        (lambda gpg: gpg.run("--clearsign", "-u", "bank@", input=b"other"), "no detached"),
        (lambda gpg: gpg.run("--detach-sign", "-u", "bank@", input=b"1\n")[:-9], "damaged"),
        (lambda gpg: b"", "damaged"),
        (lambda gpg: CONTENT, "damaged"),
    ],
    ids=["stranger", "message", "clear-signed", "cut off", "empty", "large"],
)
def test_anything_else_is_refused(gpg, inbound, make, cause):
    refused = refusal(verify, inbound, b"1\n", make(gpg))

    assert refused.startswith("bad_signature") and cause in refused


def test_signed_file_keeps_its_name_and_bytes(inbound):
    assert unpacked(inbound, CONTENT, "a.pgp") == {"a.pgp": CONTENT}
    assert unpacked([*inbound, layer("gzip")], gzip.compress(b"1"), "a.gz") == {"a": b"1"}
