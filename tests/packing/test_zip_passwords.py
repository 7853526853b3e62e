"""Zips with a password, exchanged with 7-Zip and Info-ZIP."""

import io
import random
import subprocess
import tracemalloc
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from shared.errors import FileFailure
from tests.packing.helpers import CONTENT, layer, packed, refusal, unpacked, zipped
from tests.support.seven_zip import opened_by_7zip, zipped_by_7zip
from transfer_worker.packing import pack, unpack

PASSWORD = "open sesame!"
LOCKED = [layer("zip", password=PASSWORD)]
MEMBERS = {"a.csv": CONTENT[:300_000], "März.csv": b"1,2\n" * 200_000, "empty": b""}


@pytest.mark.parametrize("content", [CONTENT, b""], ids=["full", "empty"])
def test_partner_opens_what_is_packed_with_aes(tmp_path, content):
    sent = packed(LOCKED, content, "März.csv")

    assert opened_by_7zip(tmp_path, sent, PASSWORD) == content
    assert unpacked(LOCKED, sent) == {"in/März.csv": content}


@pytest.mark.parametrize("method", ["Copy", "Deflate", "Deflate64"])
@pytest.mark.parametrize("cipher", ["AES128", "AES192", "AES256", "ZipCrypto"])
def test_each_cipher_is_read(tmp_path, cipher, method):
    received = zipped_by_7zip(tmp_path, MEMBERS, f"-p{PASSWORD}", f"-mem={cipher}", f"-mm={method}")

    assert unpacked(LOCKED, received, "a.zip") == MEMBERS


def test_old_cipher_is_read_as_info_zip_writes_it(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"1,2\n" * 100)
    received = subprocess.check_output(["zip", "-q", "-P", PASSWORD, "-", "a.csv"], cwd=tmp_path)

    assert unpacked(LOCKED, received) == {"in/a.csv": b"1,2\n" * 100}


@pytest.mark.parametrize("cipher", ["AES256", "ZipCrypto"])
def test_no_wrong_password_opens_it_and_each_refusal_blames_the_password(tmp_path, cipher):
    received = zipped_by_7zip(tmp_path, {"a": b"1,2\n" * 99}, f"-p{PASSWORD}", f"-mem={cipher}")

    # Enough for some to pass the old cipher's check of one byte.
    guesses = range(2000 if cipher == "ZipCrypto" else 3)
    refusals = [refusal(unpacked, [layer("zip", password=f"guess{n}")], received, "a.zip") for n in guesses]

    assert "wrong_key: The zip layer's password does not open a.zip." in refusals
    assert all("password" in each and "guess" not in each for each in refusals)
    assert "Give the zip layer that password" in refusal(unpacked, [layer("zip")], received)


def test_open_member_is_refused_where_a_password_was_agreed():
    assert "without a password" in refusal(unpacked, LOCKED, zipped({"a": "1"}))


@pytest.mark.parametrize("cipher", ["AES256", "ZipCrypto"])
@pytest.mark.parametrize("method", ["Copy", "Deflate"])
def test_any_damage_is_refused_or_harmless(tmp_path, cipher, method):
    content, chance = b"content" * 9, random.Random(3)
    sound = zipped_by_7zip(tmp_path, {"a": content}, f"-p{PASSWORD}", f"-mem={cipher}", f"-mm={method}")
    for position in range(len(sound)):
        for flipped in (1, chance.randrange(1, 256)):
            spoiled = sound[:position] + bytes([sound[position] ^ flipped]) + sound[position + 1 :]
            try:
                assert list(unpacked(LOCKED, spoiled).values()) == [content]
            except FileFailure as failure:
                assert failure.code in ("bad_archive", "wrong_key")


def test_memory_stays_flat(tmp_path):
    source, sizes = io.BytesIO(random.Random(1).randbytes(12 << 20) + bytes(40 << 20)), []
    counter = SimpleNamespace(write=lambda chunk: sizes.append(len(chunk)))
    tracemalloc.start()
    try:
        with (tmp_path / "a.zip").open("w+b") as archive:
            pack(LOCKED, "a", source, archive, lambda: None)
            unpack(LOCKED, "a.zip", archive, lambda _: nullcontext(counter), lambda: None)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert sum(sizes) == 52 << 20 and peak < 8 << 20
