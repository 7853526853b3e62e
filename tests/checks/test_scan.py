"""The virus scan, against a real clamd and against servers that misbehave."""

import gzip
import io
import os
import zipfile
from datetime import timedelta

import pytest

from shared.definitions.checks import Hold, HoldCode
from shared.definitions.connections.checks import ClamdConnection
from shared.errors import Code, Failure, FileFailure
from tests.checks.readers import (
    MIB,
    OddServer,
    cancelled_when,
    candidate,
    endlessly,
    flat_memory,
    never_stopped,
    saying,
    silent,
    soon_fails,
)
from tests.support.clamd import VIRUS, VIRUS_NAME, Clamd
from tests.support.ports import free_port
from transfer_worker.checks.scan import scan

SILENT_ABOUT_SKIPPING = {"AlertExceedsMax": "no", "AlertEncrypted": "no"}


def scanned(port, file, seconds=60, raise_if_stopped=never_stopped):
    timeout = timedelta(seconds=seconds)
    connection = ClamdConnection(id=1, name="clam", host="127.0.0.1", port=port, timeout=timeout)
    return scan(connection, file, raise_if_stopped)


def zipped(*members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(members):
            archive.writestr(str(number), content)
    return buffer.getvalue()


def nested(depth):
    return gzip.compress(nested(depth - 1)) if depth else VIRUS


def encrypted():
    archive = bytearray(zipped(os.urandom(500)))
    archive[6] |= 1
    archive[archive.rindex(b"PK\1\2") + 8] |= 1
    return bytes(archive)


@pytest.mark.parametrize("content", [b"", b"x", b"\0" * 4, zipped(b"1,oats")], ids=len)
def test_clean_file_passes(clamd, content):
    assert scanned(clamd.port, candidate(content)) is None


@pytest.mark.parametrize("content", [VIRUS, zipped(VIRUS * 3), b"x" * (MIB - 9) + VIRUS], ids=len)
def test_virus_is_held_by_name(clamd, content):
    hold = scanned(clamd.port, candidate(content))

    assert hold == Hold(HoldCode.INFECTED, f"The scanner clam found {VIRUS_NAME}.")


def test_large_file_streams(clamd):
    file = candidate(os.urandom(40 * MIB))

    with flat_memory():
        assert scanned(clamd.port, file) is None


@pytest.mark.parametrize(
    ("setting", "limits", "content"),
    [
        ("StreamMaxLength", {"StreamMaxLength": "1M"}, lambda: os.urandom(MIB + 1)),
        ("StreamMaxLength", {"StreamMaxLength": "1M"}, lambda: os.urandom(50 * MIB)),
        ("MaxFileSize", {"MaxFileSize": "1M"}, lambda: os.urandom(2 * MIB) + VIRUS),
        ("MaxScanSize", {"MaxFileSize": "1M", "MaxScanSize": "1M"}, lambda: zipped(b"\1" * 2 * MIB + VIRUS)),
        ("MaxFiles", {"MaxFiles": 5}, lambda: zipped(*(os.urandom(50) for _ in range(9)), VIRUS * 3)),
        ("MaxRecursion", {}, lambda: nested(30)),
        ("AlertEncrypted", {}, encrypted),
        (
            "AlertExceedsMax",
            {"MaxFileSize": "25M"} | SILENT_ABOUT_SKIPPING,
            lambda: VIRUS + os.urandom(25 * MIB),
        ),
    ],
)
def test_file_that_was_not_scanned_is_held_and_the_setting_is_named(tmp_path, setting, limits, content):
    with Clamd(tmp_path, **limits) as clamd:
        hold = scanned(clamd.port, candidate(content()))

    assert hold.code is HoldCode.UNSCANNABLE
    assert setting in hold.message


def test_file_too_large_for_any_clamd_is_held(clamd):
    assert scanned(clamd.port, candidate(size=2048 * MIB)).code is HoldCode.UNSCANNABLE


@pytest.mark.parametrize("size", [6, 8])
def test_copy_of_the_wrong_length_gets_no_verdict(clamd, size):
    with soon_fails(FileFailure, Code.STORE_FAILED):
        scanned(clamd.port, candidate(b"content", size=size))


def test_scanner_that_is_down_ends_the_attempt():
    with soon_fails(Failure, Code.UNREACHABLE, "clam could not be reached at 127.0.0.1"):
        scanned(free_port(), candidate())


@pytest.mark.parametrize(
    ("behave", "kind", "code"),
    [
        (silent, FileFailure, Code.TIMEOUT),
        (endlessly(b"", b"s", pause=0.05), FileFailure, Code.TIMEOUT),
        (endlessly(b"", b"stream: OK" * 1000), Failure, Code.PROTOCOL_ERROR),
        (saying(b""), FileFailure, Code.CONNECTION_LOST),
        (saying(b"stream: OK"), Failure, Code.PROTOCOL_ERROR),
        (saying(b"stream: OK?\0"), FileFailure, Code.CHECK_FAILED),
        (saying(b"stream: Can't allocate memory ERROR\0"), FileFailure, Code.CHECK_FAILED),
    ],
    ids=["hangs", "drips", "floods", "dies", "is cut off", "is unclear", "fails"],
)
def test_scanner_that_misbehaves_passes_nothing_and_is_hung_up_on(behave, kind, code):
    with OddServer(behave) as server:
        with soon_fails(kind, code), flat_memory():
            scanned(server.port, candidate(), seconds=1)

        assert server.is_done.wait(10)


def test_ok_before_the_whole_file_was_taken_is_no_verdict():
    def hasty(sock):
        sock.sendall(b"stream: OK\0")
        sock.close()

    with OddServer(hasty) as server, soon_fails(FileFailure, Code.CONNECTION_LOST):
        scanned(server.port, candidate(bytes(20 * MIB)))


def test_cancelling_ends_a_scan():
    with OddServer(silent) as server:
        with soon_fails(Failure, Code.CANCELLED):
            scanned(server.port, candidate(), raise_if_stopped=cancelled_when(server.was_called.is_set))

        assert server.is_done.wait(10)


def test_connections_test_gives_the_version(api, scanner):
    result = api.wait(api.post(f"/connections/{scanner['id']}/check", status=202))["result"]

    assert list(result) == ["server_version"]
    assert result["server_version"].startswith("ClamAV 1.")


def test_connections_test_warns_of_a_scanner_that_skips_in_silence(stack, api, tmp_path):
    with Clamd(tmp_path, **SILENT_ABOUT_SKIPPING) as clamd:
        printed = stack.packhorse("connections", "check", stack.lend(clamd.connection(), api)["name"])

    assert "Set AlertExceedsMax yes and AlertEncrypted yes in clamd.conf." in printed
