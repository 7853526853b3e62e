"""What a checker is given, and what is kept of its words."""

from collections.abc import Generator

from shared.errors import Code, FileFailure
from transfer_worker.checks.candidate import Candidate

LONGEST_CAUSE = 2000
_CHUNK_BYTES = 256 * 1024


def chunks_of(file: Candidate) -> Generator[bytes, None, None]:
    """Raises rather than end early, so that no checker takes a part of the file for the whole."""
    size = 0
    try:
        with file.open() as content:
            while chunk := content.read(_CHUNK_BYTES):
                size += len(chunk)
                if size > file.size:
                    break
                yield chunk
    except OSError as error:
        raise FileFailure(Code.STORE_FAILED, f"Could not read the copy of {file.name}: {error}") from error
    if size != file.size:
        raise FileFailure(Code.STORE_FAILED, f"The copy of {file.name} is not {file.size} bytes long.")


def as_cause(words: bytes) -> str:
    """The start of a checker's words, with nothing in it that a terminal would obey."""
    text = "\n".join(words[:LONGEST_CAUSE].decode(errors="replace").expandtabs().strip().splitlines())
    shown = "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)
    is_cut = len(words) > LONGEST_CAUSE or len(shown) > LONGEST_CAUSE
    return shown[:LONGEST_CAUSE] + "…" if is_cut else shown
