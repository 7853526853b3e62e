"""The text layer."""

import codecs
import subprocess

import pytest

from tests.packing.helpers import layer, packed, refusal, unpacked
from transfer_worker.packing import streams

TEXT = "Müller;12,50 €\nZoë;7\n"


@pytest.fixture(autouse=True, params=[1, 3, streams.CHUNK], ids=lambda size: f"chunks of {size}")
def chunk_size(request, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK", request.param)


def converted(content, source="utf-8", to="utf-8", line_ends="keep"):
    layers = [layer("text", from_encoding=source, to_encoding=to, line_ends=line_ends)]
    sent = packed(layers, content)
    assert unpacked(layers, content, "a.csv") == {"a.csv": sent}
    return sent


@pytest.mark.parametrize(
    ("line_ends", "expected"),
    [("crlf", b"a\r\nb\r\nc\r\n\r\nd"), ("lf", b"a\nb\nc\n\nd"), ("keep", b"a\r\nb\nc\r\r\nd")],
)
def test_every_kind_of_line_end_is_changed_and_none_is_added(line_ends, expected):
    assert converted(b"a\r\nb\nc\r\r\nd", line_ends=line_ends) == expected


def test_carriage_return_at_the_very_end_is_a_line_end():
    assert converted(b"a\r", line_ends="crlf") == b"a\r\n"


def test_other_separators_are_no_line_ends():
    content = "a\fb\x85c\u2028d\x1a".encode()

    assert converted(content, line_ends="crlf") == content


@pytest.mark.parametrize(
    ("ours", "theirs"), [("cp1252", "CP1252"), ("cp1140", "IBM1140"), ("utf-16-be", "UTF-16BE")]
)
def test_encodings_agree_with_iconv(ours, theirs):
    crlf = TEXT.replace("\n", "\r\n").encode()
    expected = subprocess.check_output(["iconv", "-f", "UTF-8", "-t", theirs], input=crlf)

    assert converted(TEXT.encode(), to=ours, line_ends="crlf") == expected
    assert converted(expected, source=ours, line_ends="lf") == TEXT.encode()


def test_mainframes_own_line_end_is_one():
    assert converted(b"\xc1\x15\xc2\x25", source="cp037", line_ends="crlf") == b"A\r\nB\r\n"


@pytest.mark.parametrize("source", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("actual", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_byte_order_mark_decides_and_is_dropped(source, actual):
    assert converted(f"\ufeff{TEXT}".encode(actual), source, "cp1252") == TEXT.encode("cp1252")


@pytest.mark.parametrize("to", ["utf-8-sig", "utf-16"])
def test_byte_order_mark_is_written_once_if_the_encoding_has_one(to):
    assert converted(codecs.BOM_UTF8 + TEXT.encode(), to=to) == TEXT.encode(to)


def test_empty_file_stays_empty():
    assert converted(b"", line_ends="crlf") == b""


@pytest.mark.parametrize(
    ("content", "source", "to", "cause"),
    [
        (b"a\r\nb\rc\nM\xfcller\n", "utf-8", "utf-8", "Line 4 of a.csv is not utf-8 text. Set the text"),
        (b"a\r\xff", "utf-8", "utf-8", "Line 2 of a.csv is not utf-8 text"),
        (b"a\n\xe2\x82", "utf-8", "utf-8", "Line 2 of a.csv is not utf-8 text"),
        (b"\xef\xbb", "utf-8-sig", "utf-8", "Line 1 of a.csv is not utf-8 text"),
        (b"a\n\x81", "cp1252", "utf-8", "Line 2 of a.csv is not cp1252 text"),
        ("a\nb".encode("utf-16")[:-1], "utf-8", "utf-8", "Line 2 of a.csv is not utf-16-le text"),
        ("a\nb".encode("utf-16-le"), "utf-16", "utf-8", "such as utf-16-le"),
        ("a\nb".encode("utf-16-le"), "utf-8", "utf-8", "Line 1 of a.csv has a NUL"),
        ("a\r\nü\r\n€\nŁ".encode(), "utf-8", "latin-1", "Line 3 of a.csv has the character U+20AC EURO SIGN"),
        ("a\n¥".encode(), "utf-8", "shift_jis", "Line 2 of a.csv has the character U+00A5"),
    ],
)
@pytest.mark.parametrize("line_ends", ["keep", "crlf"])
def test_text_that_cannot_be_converted_is_refused_by_its_line(content, source, to, cause, line_ends):
    refused = refusal(converted, content, source, to, line_ends)

    assert refused.startswith("bad_text") and cause in refused
