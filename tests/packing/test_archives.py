import gzip
import io
import random
import stat
import struct
import tempfile
import tracemalloc
import zipfile
import zlib
from contextlib import nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import inflate64
import pytest

from shared.definitions.layer_names import suffix
from shared.definitions.layers import LayerSpec
from shared.errors import Failure, FileFailure
from tests.packing.helpers import CONTENT, layer, packed, refusal, unpacked, zipped
from transfer_worker.packing import limits, unpack

ZIP, GZIP = layer("zip"), layer("gzip")
SOUND = zipped({"a.csv": CONTENT})


def with_index_field(archive, offset, format, value):
    changed = bytearray(archive)
    struct.pack_into(format, changed, archive.rindex(b"PK\1\2") + offset, value)
    return bytes(changed)


def deflate64_zip(content):
    deflater = inflate64.Deflater()
    archive = zipped({"a.csv": deflater.deflate(content) + deflater.flush()}, zipfile.ZIP_STORED)
    for offset, format, value in ((10, "<H", 9), (16, "<I", zlib.crc32(content)), (24, "<I", len(content))):
        archive = with_index_field(archive, offset, format, value)
    return archive


def link():
    member = zipfile.ZipInfo("a")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return zipped({member: "b"})


@pytest.mark.parametrize("content", [CONTENT, b""], ids=["full", "empty"])
def test_layers_go_on_in_order_and_come_off_again(content):
    sent = packed([GZIP, ZIP], content, "März.csv")

    assert gzip.decompress(zipfile.ZipFile(io.BytesIO(sent)).read("März.csv.gz")) == content
    assert unpacked([ZIP, GZIP], sent, "in/x.zip") == {"in/März.csv": content}
    assert suffix(LayerSpec(type=kind) for kind in ("gzip", "zip", "pgp")) == ".gz.zip.pgp"


@pytest.mark.parametrize(("path", "left"), [("a.csv.GZ", "a.csv"), ("a.csv", "a.csv"), ("in/.gz", "in/.gz")])
def test_suffix_is_taken_off_in_any_case_if_there_is_one(path, left):
    assert unpacked([GZIP], gzip.compress(b"a") + gzip.compress(b"b"), path) == {left: b"ab"}


def test_no_changed_byte_in_the_index_drops_a_member():
    sound = zipped({name: name for name in "abc"})
    for position in range(sound.index(b"PK\1\2"), len(sound)):
        for flip in (1, 47, 94, 255):
            damaged = sound[:position] + bytes([sound[position] ^ flip]) + sound[position + 1 :]
            with suppress(FileFailure):
                assert len(unpacked([ZIP], damaged)) == 3, position


def test_members_become_files_and_litter_does_not():
    members = {"a": "1", "d/": "", "d\\b": "2", "./c": "3", "__MACOSX/._a": "x", "d/.DS_Store": "x"}

    assert unpacked([ZIP], zipped(members)) == {"in/a": b"1", "in/d/b": b"2", "in/c": b"3"}


def with_unmarked_name(raw):
    return zipped({"Q" * len(raw): ""}).replace(b"Q" * len(raw), raw)


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_unmarked_member_name_is_read_in_the_layers_encoding(encoding):
    assert list(unpacked([layer("zip", encoding=encoding)], with_unmarked_name("März".encode(encoding)))) == [
        "in/März"
    ]


def test_member_name_that_is_marked_as_utf8_overrules_the_layer():
    assert list(unpacked([layer("zip", encoding="cp437")], zipped({"März": ""}))) == ["in/März"]


def test_member_name_in_another_encoding_is_refused_with_the_cure():
    message = refusal(unpacked, [ZIP], with_unmarked_name("März".encode("cp437")))

    assert "name is not utf-8 text. Set the zip layer's encoding" in message


@pytest.mark.parametrize("name", ["../a", "d/../../a", "..\\a", "/a", "\\a", "C:a"])
def test_no_member_leaves_its_folder(name):
    assert "leaves its folder" in refusal(unpacked, [ZIP], zipped({name: "x"}))


BAD_ZIPS = {
    "empty": (b"", "no zip"),
    "cut off": (SOUND[:-5], "cut off"),
    "trailing garbage": (SOUND + b"x", "does not end"),
    "two joined": (SOUND + SOUND, "does not start"),
    "changed": (SOUND[:999] + b"xxxx" + SOUND[1003:], "damaged"),
    "link": (link(), "link"),
    "password": (with_index_field(SOUND, 8, "<H", 1), "password"),
    "twice": (zipped({"a": "1", "./a": "2"}), "twice"),
    "line break": (zipped({"a\nb": "1"}), "control character"),
    "bzip2": (zipped({"a": "1"}, zipfile.ZIP_BZIP2), "Deflate"),
    "says less": (with_index_field(SOUND, 24, "<I", 10), "damaged"),
    "says more": (with_index_field(SOUND, 24, "<I", 10**6), "shorter"),
    "says too much": (with_index_field(SOUND, 24, "<I", 2 << 30), "more than 1,073,741,824 bytes"),
    "many": (zipped(dict.fromkeys(map(str, range(10_001)), ""), zipfile.ZIP_STORED), "10,000 members"),
    "long index": (zipped({f"{n:060000}": "" for n in range(70)}), "list of members"),
}


@pytest.mark.parametrize("case", BAD_ZIPS)
def test_bad_zip_is_refused_with_its_cause(case):
    content, cause = BAD_ZIPS[case]

    refused = refusal(unpacked, [ZIP], content)

    assert refused.startswith("bad_archive: in/a.csv.pgp") and cause in refused


@pytest.mark.parametrize("spoil", [lambda b: b[:-1], lambda b: b + b"x", lambda b: b"", lambda b: b[2:]])
def test_bad_gzip_is_refused(spoil):
    assert refusal(unpacked, [GZIP], spoil(gzip.compress(b"content"))).startswith("bad_archive")


@pytest.mark.parametrize("each", [ZIP, GZIP], ids=["zip", "gzip"])
def test_any_damage_is_refused_or_harmless(each):
    sound, chance = packed([each], b"content"), random.Random(2)
    for _ in range(2000):
        spoiled = bytearray(sound)
        spoiled[chance.randrange(len(sound))] = chance.randrange(256)
        try:
            assert list(unpacked([each], spoiled).values()) == [b"content"]
        except Failure as failure:
            assert failure.code == "bad_archive"


def test_limits_hold_over_all_members_of_nested_layers(monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_ALLOWED", 1 << 20)
    monkeypatch.setattr(limits, "MOST_MEMBERS", 3)
    large, pair = gzip.compress(bytes(600_000)), zipped({"a": "", "b": ""})

    assert "1,048,576 bytes" in refusal(unpacked, [ZIP, GZIP], zipped({"a.gz": large, "b.gz": large}))
    assert "3 members" in refusal(unpacked, [ZIP, ZIP], zipped({"x/1.zip": pair, "y/2.zip": pair}))


def test_full_temp_disk_fails_one_file_and_can_be_retried(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: Path("/dev/full").open("w+b"))  # noqa: SIM115

    with pytest.raises(Failure) as caught:
        packed([GZIP, ZIP])

    assert type(caught.value) is FileFailure and caught.value.code.retry


@pytest.mark.parametrize("padding", [b"\r\n", bytes(77), b"  \x1a"])
def test_padding_after_an_archive_does_no_harm(padding):
    assert unpacked([ZIP], SOUND + padding) == {"in/a.csv": CONTENT}
    assert unpacked([GZIP], gzip.compress(CONTENT) + padding, "a.gz") == {"a": CONTENT}
    assert "cut off" in refusal(unpacked, [GZIP], gzip.compress(CONTENT)[:-9] + padding)


def test_deflate64_zip_by_7zip_is_read():
    """Made by `7zz a -tzip -mm=Deflate64`. Its repeat lies further back than plain Deflate can reach."""
    archive = Path(__file__).with_name("deflate64.zip").read_bytes()
    start = random.Random(3).randbytes(500)

    assert unpacked([ZIP], archive) == {"in/a.bin": start + bytes(50_000) + start}


@pytest.mark.parametrize("content", [CONTENT, b"", b"1,oats\n" * 99_999], ids=["random", "empty", "rows"])
def test_deflate64_member_is_read_whole(content):
    assert unpacked([ZIP], deflate64_zip(content)) == {"in/a.csv": content}


def test_unsound_deflate64_member_is_refused():
    sound = deflate64_zip(CONTENT.hex().encode()[:99_999])
    for offset, value in ((16, 0), (20, 1000), (24, 10), (24, 10**6)):  # The checksum, and the two sizes.
        assert refusal(unpacked, [ZIP], with_index_field(sound, offset, "<I", value)).startswith(
            "bad_archive"
        )
    assert "damaged" in refusal(unpacked, [ZIP], sound[:999] + b"xxxx" + sound[1003:])


@pytest.mark.parametrize("piece", [bytes(1 << 20), CONTENT], ids=["zeros", "random"])
def test_deflate64_is_inflated_in_flat_memory(piece):
    content = piece * (40 if piece != CONTENT else 8)
    archive, sizes = io.BytesIO(deflate64_zip(content)), []
    counter = SimpleNamespace(write=lambda chunk: sizes.append(len(chunk)))

    tracemalloc.start()
    try:
        unpack([ZIP], "a.zip", archive, lambda _: nullcontext(counter), lambda: None)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert sum(sizes) == len(content) and peak < len(content) * 0.75
