"""Signatures that are files of their own."""

import io

from shared.crypto.openpgp_keys import Key
from tests.packing.helpers import layer, packed
from tests.support.gnupg import GnuPG
from transfer_worker.packing import changes_bytes, sign_detached


def test_partner_verifies_the_signature_of_the_packed_bytes(tmp_path):
    with GnuPG(tmp_path / "gpg") as gpg:
        gpg.generate("us")
        layers = [layer("gzip"), layer("pgp", signer=Key("us", gpg.private("us")), detached=True)]
        sent = packed(layers)
        (tmp_path / "sig").write_bytes(sign_detached(layers, io.BytesIO(sent), lambda: None))

        assert b"GOODSIG" in gpg.run("--status-fd", "1", "--verify", tmp_path / "sig", "-", input=sent)
    assert (changes_bytes(layers), changes_bytes(layers[1:])) == (True, False)
