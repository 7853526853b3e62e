"""Running an operator's program on a file."""

import json
import multiprocessing
import sys
from datetime import timedelta
from pathlib import Path

import psutil
import pytest

from shared.definitions.checks import CommandCheck, Hold, HoldCode
from shared.errors import Code, Failure, FileFailure
from shared.process.settings import SettingError, Settings
from tests.checks.readers import MIB, cancelled_when, candidate, flat_memory, never_stopped, soon_fails
from tests.support.waiting import eventually
from transfer_worker.checks.command import run

# It leaves a child behind, and writes that child's id beside itself.
WITH_A_CHILD = 'sleep 100 & echo $! >"$0.new"; mv "$0.new" "$0.child"; '


def write_program(folder, script, interpreter="/bin/sh"):
    (folder / "judge").write_text(f"#!{interpreter}\n{script}\n")
    (folder / "judge").chmod(0o755)


def judged(folder, file=None, program="judge", args=(), seconds=60, raise_if_stopped=never_stopped):
    check = CommandCheck(program=program, args=args, timeout=timedelta(seconds=seconds))
    return run(check, folder, file or candidate(), raise_if_stopped)


def child_is_gone(folder):
    try:
        return psutil.Process(int((folder / "judge.child").read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("size", [0, 1, 40 * MIB])
def test_file_is_streamed_to_standard_input_and_passes_on_0(tmp_path, size):
    write_program(tmp_path, '[ "$(sha256sum)" = "$PACKHORSE_FILE_SHA256  -" ]')
    file = candidate(b"x" * size)

    with flat_memory():
        assert judged(tmp_path, file) is None


@pytest.mark.parametrize(
    ("script", "ending"),
    [
        ("echo No total; echo in line 3 >&2", ": No total\nin line 3"),
        (":", "."),
        (r"printf '\033[2J\000\377'", ": \\x1b[2J\\x00\ufffd"),
        ("head -c 500000 /dev/zero | tr '\\0' x", f": {'x' * 2000}…"),
    ],
    ids=["both outputs", "silent", "unprintable", "long"],
)
def test_1_refuses_with_the_output_as_a_short_printable_cause(tmp_path, script, ending):
    write_program(tmp_path, f"{script}; exit 1")

    assert judged(tmp_path) == Hold(HoldCode.REFUSED, f"The command judge refused it{ending}")


@pytest.mark.parametrize("script", ["exit 0", "head -c 1", "exec <&- >&- 2>&-; sleep 0.3"])
def test_program_need_not_read_its_input(tmp_path, script):
    write_program(tmp_path, script)

    assert judged(tmp_path, candidate(bytes(5 * MIB))) is None


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo No licence; exit 2", "ended with status 2: No licence"),
        ("kill -s KILL $$", "was ended by signal 9"),
        ("kill 0", "was ended by signal 15"),
        ("sleep 100", "was stopped after 1s"),
        ("trap '' TERM; exec >&- 2>&-; sleep 100", "was stopped after 1s"),
        ("kill -s STOP 0", "was stopped after 1s"),
        ("while :; do echo .; sleep 0.05; done", "was stopped after 1s"),
        ("yes", "wrote more than 1 MiB"),
        ("head -c 1100000 /dev/zero", "wrote more than 1 MiB"),
    ],
)
def test_program_that_misbehaves_passes_nothing_and_leaves_no_child(tmp_path, script, words):
    write_program(tmp_path, WITH_A_CHILD + script)
    file = candidate(bytes(MIB))

    with soon_fails(FileFailure, Code.CHECK_FAILED, words), flat_memory():
        judged(tmp_path, file, seconds=1)

    eventually(lambda: child_is_gone(tmp_path))


def test_verdict_does_not_wait_for_a_child_that_holds_the_output(tmp_path):
    write_program(tmp_path, WITH_A_CHILD)

    assert judged(tmp_path, seconds=10) is None
    eventually(lambda: child_is_gone(tmp_path))


def test_cancelling_stops_the_program(tmp_path):
    write_program(tmp_path, WITH_A_CHILD + "wait")

    with soon_fails(Failure, Code.CANCELLED):
        judged(tmp_path, raise_if_stopped=cancelled_when((tmp_path / "judge.child").exists))

    eventually(lambda: child_is_gone(tmp_path))


def test_program_is_stopped_when_its_worker_is_killed(tmp_path):
    write_program(tmp_path, WITH_A_CHILD + "wait")
    worker = multiprocessing.get_context("spawn").Process(target=judged, args=(tmp_path,))
    worker.start()
    eventually((tmp_path / "judge.child").exists)
    assert not child_is_gone(tmp_path)

    worker.kill()
    worker.join()

    eventually(lambda: child_is_gone(tmp_path))


def test_copy_that_is_too_short_gets_no_verdict(tmp_path):
    write_program(tmp_path, "cat")

    with soon_fails(FileFailure, Code.STORE_FAILED):
        judged(tmp_path, candidate(b"content", size=8))


def test_program_gets_literal_arguments_a_clean_environment_and_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PACKHORSE_SECRET_KEY", "sesame")
    report = "[sys.argv[1:], dict(os.environ), os.getcwd(), os.listdir()]"
    script = f"import json, os, sys; print(json.dumps({report})); open('litter', 'w'); sys.exit(1)"
    write_program(tmp_path, script, sys.executable)
    args, file = ("$HOME; `id` *", "", "{name}"), candidate(name="--help $(id)\ncaf\udce9")

    hold = judged(tmp_path, file, args=args)

    given, environment, folder, found = json.loads(hold.message.partition(": ")[2])
    assert (given, found, Path(folder).exists()) == (list(args), [], False)
    assert environment == {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "HOME": folder,
        "TMPDIR": folder,
        "PACKHORSE_FILE_ID": "7",
        "PACKHORSE_FILE_NAME": file.name,
        "PACKHORSE_FILE_SIZE": "7",
        "PACKHORSE_FILE_SHA256": file.sha256,
        "PACKHORSE_JOB": "payments",
    }


@pytest.mark.parametrize(
    "name", ["true", "../judge", "{above}/judge", "inner/judge", "inner", "", "a\0", "a" * 300]
)
def test_only_a_program_directly_in_the_folder_runs(tmp_path, name):
    (tmp_path / "commands/inner").mkdir(parents=True)
    write_program(tmp_path, "exit 0")
    write_program(tmp_path / "commands/inner", "exit 0")

    with soon_fails(Failure, Code.CHECK_FAILED, "There is no program"):
        judged(tmp_path / "commands", program=name.format(above=tmp_path))


def test_nothing_runs_without_the_setting():
    with soon_fails(Failure, Code.CHECK_FAILED, "has no PACKHORSE_COMMANDS_DIR"):
        judged(Settings({}).commands_dir, program="true")


@pytest.mark.parametrize(
    ("text", "mode"), [("#!/bin/sh\n", 0o644), ("exit 0\n", 0o755), ("#!/no/such\n", 0o755)]
)
def test_program_that_cannot_start_ends_the_attempt(tmp_path, text, mode):
    (tmp_path / "judge").write_text(text)
    (tmp_path / "judge").chmod(mode)

    with soon_fails(Failure, Code.CHECK_FAILED, "did not start"):
        judged(tmp_path)


def test_folder_must_be_absolute():
    with pytest.raises(SettingError, match="PACKHORSE_COMMANDS_DIR: Must be the absolute path"):
        _ = Settings({"PACKHORSE_COMMANDS_DIR": "commands"}).commands_dir
