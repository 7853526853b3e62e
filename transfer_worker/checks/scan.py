"""A virus scan by clamd, which by default calls a file clean when it has not scanned it."""

import gzip
import io
import re
import secrets
import zipfile

from shared.definitions.checks import Hold, HoldCode
from shared.definitions.connections.checks import ClamdConnection
from shared.definitions.parsing import Json
from shared.endpoints.endpoint import StopCheck
from shared.errors import Code, FileFailure
from transfer_worker.checks.candidate import Candidate
from transfer_worker.checks.clamd import CLEAN, Clamd
from transfer_worker.checks.streams import chunks_of

# What clamd lowers any greater MaxFileSize to.
LARGEST_SCANNABLE = 2**31 - 3
# Debian's. ClamAV's own default is higher.
USUAL_MAX_FILE_SIZE = 25 * 1024 * 1024

_OVER_A_LIMIT = "Heuristics.Limits.Exceeded."
_ENCRYPTED = "Heuristics.Encrypted."


def scan(connection: ClamdConnection, file: Candidate, raise_if_stopped: StopCheck) -> Hold | None:
    clamd = Clamd(connection, raise_if_stopped)

    def unscannable(why: str) -> Hold:
        return Hold(HoldCode.UNSCANNABLE, f"{clamd.title} {why}")

    if file.size > LARGEST_SCANNABLE:
        return unscannable("can't scan a file of 2 GiB or more, whatever its MaxFileSize.")
    reply = clamd.scan(file.name, chunks_of(file))
    if reply == CLEAN:
        if file.size > USUAL_MAX_FILE_SIZE and not _reports_limits(clamd):
            return unscannable(
                "may have skipped it as larger than MaxFileSize. Set AlertExceedsMax yes in clamd.conf, "
                "so that it says when it does."
            )
        return None
    if reply.startswith("INSTREAM size limit exceeded"):
        return unscannable("did not scan it, because it is larger than StreamMaxLength in clamd.conf.")
    if not (found := re.fullmatch("stream: (.+) FOUND", reply)):
        raise FileFailure(Code.CHECK_FAILED, f"{clamd.title} gave no verdict on {file.name}: {reply}")
    if found[1].startswith(_OVER_A_LIMIT):
        limit = found[1].removeprefix(_OVER_A_LIMIT)
        return unscannable(f"did not scan all of it, because it is over {limit} in clamd.conf.")
    if found[1].startswith(_ENCRYPTED):
        return unscannable(f"can't see into it, because it is encrypted (AlertEncrypted: {found[1]}).")
    return Hold(HoldCode.INFECTED, f"{clamd.title} found {found[1]}.")


def describe_scanner(connection: ClamdConnection, raise_if_stopped: StopCheck) -> Json:
    """The result of the connection's test."""
    clamd = Clamd(connection, raise_if_stopped)
    result = {"server_version": clamd.version()}
    alerts = {"AlertExceedsMax": _reports_limits(clamd), "AlertEncrypted": _reports_encryption(clamd)}
    if advised := " and ".join(f"{name} yes" for name, is_on in alerts.items() if not is_on):
        result["caution"] = f"It calls some files clean that it has not scanned. Set {advised} in clamd.conf."
    return result


def _reports_limits(clamd: Clamd) -> bool:
    """No command shows clamd's settings, so it gets a few kilobytes that are nested past MaxRecursion."""
    sample = secrets.token_bytes(64)  # Or the verdict might come from its cache.
    for _ in range(128):
        sample = gzip.compress(sample)
    return _OVER_A_LIMIT in clamd.scan("a test file", [sample])


def _reports_encryption(clamd: Clamd) -> bool:
    return _ENCRYPTED in clamd.scan("a test file", [_zip_marked_as_encrypted()])


def _zip_marked_as_encrypted() -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("test", secrets.token_hex(32))
        archive.getinfo("test").flag_bits |= 1
    sample = bytearray(buffer.getvalue())
    sample[6] |= 1  # The same flag, in the member's own header.
    return bytes(sample)
