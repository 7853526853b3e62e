"""examples/commands/check-xml-schema, with a real xmllint."""

import gzip
import shutil
from datetime import timedelta

import pytest

from shared.definitions.checks import CommandCheck
from shared.errors import Code, FileFailure
from tests.checks.readers import candidate, never_stopped, soon_fails
from tests.support.stack import REPOSITORY
from transfer_worker.checks.command import run

COMMANDS = REPOSITORY / "examples/commands"
SAMPLE = (COMMANDS / "payments-sample.xml").read_bytes()


def validated(content, args=("payments.xsd",), folder=COMMANDS):
    check = CommandCheck(program="check-xml-schema", args=args, timeout=timedelta(seconds=60))
    return run(check, folder, candidate(content), never_stopped)


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
def test_sample_is_valid(encoding):
    assert validated(SAMPLE.decode().replace("UTF-8", encoding).encode(encoding)) is None


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (SAMPLE.replace(b"87.50", b"-1"), "line 13: element amount"),
        (SAMPLE.replace(b"</payments>", b"<payment/>" * 20_000 + b"</payments>"), "Missing child"),
        (SAMPLE[:300], "line 10"),
        (b"", "not XML"),
        (gzip.compress(SAMPLE), "not XML"),
    ],
    ids=["invalid", "many errors", "cut off", "empty", "compressed"],
)
def test_bad_file_is_refused_with_the_cause(content, words):
    assert words in validated(content).message


def test_external_entity_is_not_read(tmp_path):
    (tmp_path / "amount").write_text("87.50")
    doctype = f'<!DOCTYPE payments [<!ENTITY amount SYSTEM "{(tmp_path / "amount").as_uri()}">]>\n<payments '

    hold = validated(SAMPLE.replace(b"<payments ", doctype.encode()).replace(b"87.50", b"&amount;"))

    assert "entity reference" in hold.message


@pytest.mark.parametrize(
    "args", [(), ("payments.xsd", "--noent"), ("../commands/payments.xsd",), ("--help",), ("none.xsd",)]
)
def test_argument_must_name_a_schema_in_the_folder(args):
    with soon_fails(FileFailure, Code.CHECK_FAILED, "status 2"):
        validated(SAMPLE, args)


def test_broken_schema_cannot_tell(tmp_path):
    shutil.copy(COMMANDS / "check-xml-schema", tmp_path)
    (tmp_path / "payments.xsd").write_text("<schema/>")

    with soon_fails(FileFailure, Code.CHECK_FAILED, "xmllint ended with status 5"):
        validated(SAMPLE, folder=tmp_path)
