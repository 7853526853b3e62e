"""Changes the encoding and the line ends of a text. No character is ever replaced or dropped."""

import codecs
import io
import unicodedata
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from shared.crypto.chunks import Chunks
from shared.definitions.layers import LayerSpec
from shared.errors import Code, FileFailure
from transfer_worker.packing.streams import read_chunks

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_LINE_ENDS = {"crlf": "\r\n", "lf": "\n"}
_EBCDIC_LINE_END, _EBCDIC_ZERO = "\x85", b"\xf0"


class _Fault(Exception):
    """Lies right after `before`, the text that is sound but has not been passed on."""

    def __init__(self, before: str, fault: str) -> None:
        super().__init__(fault)
        self.before = before


def convert(path: str, source: BinaryIO, spec: LayerSpec) -> Chunks:
    encoding = _skip_mark(source) or spec.from_encoding
    if codecs.lookup(encoding).name == "utf-8-sig":  # It would drop a file that is only half a mark.
        encoding = "utf-8"
    is_ebcdic = "0".encode(encoding) == _EBCDIC_ZERO
    encoder = codecs.getincrementalencoder(spec.to_encoding)()

    def with_line_feeds(text: str) -> str:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        return text.replace(_EBCDIC_LINE_END, "\n") if is_ebcdic else text

    line = 1
    try:
        for text in _decode(source, encoding):
            plain = with_line_feeds(text)
            wanted = text if spec.line_ends == "keep" else plain.replace("\n", _LINE_ENDS[spec.line_ends])
            _check_characters(wanted, spec.to_encoding)
            yield encoder.encode(wanted)
            line += plain.count("\n")
    except _Fault as fault:
        line += with_line_feeds(fault.before).count("\n")
        raise FileFailure(Code.BAD_TEXT, f"Line {line} of {path} {fault}.") from None
    yield encoder.encode("", final=True)


def _skip_mark(source: BinaryIO) -> str | None:
    """The encoding that a byte-order mark names, if there is one."""
    head = source.read(len(codecs.BOM_UTF32))
    mark = next((mark for mark in _MARKS if head.startswith(mark)), b"")
    source.seek(len(mark))
    return _MARKS.get(mark)


def _decode(source: BinaryIO, encoding: str) -> Iterator[str]:
    """No piece ends between a CR and its LF."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line_ends = io.IncrementalNewlineDecoder(None, translate=False)
    for chunk in chain(read_chunks(source), [b""]):
        state = decoder.getstate()
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError:
            decoder.setstate(state)
            before = line_ends.decode(_sound_start(decoder, chunk), final=True)
            advice = "Set the text layer's `from` to the file's encoding"
            if encoding in ("utf-16", "utf-32"):
                advice += f", such as {encoding}-le for one with no byte-order mark"
            raise _Fault(before, f"is not {encoding} text. {advice}") from None
        yield line_ends.decode(text, final=not chunk)


def _sound_start(decoder: codecs.IncrementalDecoder, chunk: bytes) -> str:
    """Byte by byte, since decoders differ in what the position in their error counts from."""
    pieces = []
    for position in range(len(chunk)):
        try:
            pieces.append(decoder.decode(chunk[position : position + 1]))
        except UnicodeError:
            break
    return "".join(pieces)


def _check_characters(text: str, encoding: str) -> None:
    if "\0" in text:
        fault = "has a NUL, so the file is no text, or is UTF-16 and the text layer's `from` must say so"
        raise _Fault(text.partition("\0")[0], fault)
    if _survives(text, encoding):
        return
    lacking = [text.index(character) for character in set(text) if not _survives(character, encoding)]
    position = min(lacking, default=0)
    name = f"U+{ord(text[position]):04X} {unicodedata.name(text[position], '')}".strip()
    raise _Fault(text[:position], f"has the character {name}, which {encoding} lacks")


def _survives(text: str, encoding: str) -> bool:
    """Some encoders write a look-alike and raise nothing, as Shift JIS does for a yen sign."""
    try:
        return text.encode(encoding).decode(encoding) == text
    except UnicodeError:
        return False
