"""Runs one of the operator's programs on a file."""

import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from shared.definitions.checks import CommandCheck, Hold, HoldCode
from shared.definitions.durations import format_duration
from shared.endpoints.endpoint import StopCheck
from shared.errors import Code, Failure, FileFailure
from transfer_worker.checks.candidate import Candidate
from transfer_worker.checks.process_group import process_group
from transfer_worker.checks.streams import as_cause, chunks_of
from transfer_worker.protocols.waiting import TICK_SECONDS

MOST_OUTPUT = 1024 * 1024


def run(
    check: CommandCheck, commands_dir: Path | None, file: Candidate, raise_if_stopped: StopCheck
) -> Hold | None:
    def cannot_tell(what: str) -> FileFailure:
        return FileFailure(Code.CHECK_FAILED, f"The command {check.program}, given {file.name}, {what}")

    deadline = time.monotonic() + check.timeout.total_seconds()
    with (
        _started(_find(check.program, commands_dir), check.args, file) as process,
        closing(chunks_of(file)) as chunks,
        closing(_Pipes(process, chunks)) as pipes,
    ):
        while pipes.pump():
            raise_if_stopped()
            if len(pipes.output) > MOST_OUTPUT:
                raise cannot_tell(f"wrote more than 1 MiB, and was stopped: {as_cause(pipes.output)}")
            if time.monotonic() > deadline:
                raise cannot_tell(f"was stopped after {format_duration(check.timeout)}.")
    if process.returncode == 0:
        return None
    cause = f": {words}" if (words := as_cause(pipes.output)) else "."
    if process.returncode == 1:
        return Hold(HoldCode.REFUSED, f"The command {check.program} refused it{cause}")
    raise cannot_tell(_ending(process.returncode) + cause)


def _find(name: str, commands_dir: Path | None) -> Path:
    if commands_dir is None:
        message = f"The command {name} can't run, because this worker has no PACKHORSE_COMMANDS_DIR."
        raise Failure(Code.CHECK_FAILED, message)
    with suppress(OSError):
        if "/" not in name and (commands_dir / name).is_file():
            return commands_dir / name
    raise Failure(Code.CHECK_FAILED, f"There is no program {name} in this worker's PACKHORSE_COMMANDS_DIR.")


@contextmanager
def _started(program: Path, args: tuple[str, ...], file: Candidate) -> Iterator[subprocess.Popen[bytes]]:
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="packhorse-check-", ignore_cleanup_errors=True)
            )
            process = subprocess.Popen(
                [program, *args],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                cwd=folder,
                env=_environment(file, folder),
                process_group=stack.enter_context(process_group()),
            )
        except (OSError, ValueError) as error:
            raise _not_started(program, error) from error
        stack.enter_context(process)
        stack.callback(process.kill)  # It may have left the group.
        yield process


def _environment(file: Candidate, folder: str) -> dict[str, str]:
    return {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "HOME": folder,
        "TMPDIR": folder,
        "PACKHORSE_FILE_ID": str(file.id),
        "PACKHORSE_FILE_NAME": file.name,
        "PACKHORSE_FILE_SIZE": str(file.size),
        "PACKHORSE_FILE_SHA256": file.sha256,
        "PACKHORSE_JOB": file.job,
    }


def _not_started(program: Path, error: Exception) -> Failure:
    reason = getattr(error, "strerror", None) or error
    advice = "It must be executable, and a script's #! line must name an interpreter that is installed."
    return Failure(Code.CHECK_FAILED, f"The command {program.name} did not start: {reason}. {advice}")


def _ending(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"ended with status {status}"


class _Pipes:
    """Feeds a process and gathers its output, and never blocks on either for longer than a tick."""

    def __init__(self, process: subprocess.Popen[bytes], chunks: Iterator[bytes]) -> None:
        assert process.stdin and process.stdout
        self.output = b""
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout
        self._chunks, self._unsent = chunks, memoryview(b"")
        self._selector = selectors.DefaultSelector()
        os.set_blocking(self._stdin.fileno(), False)
        self._selector.register(self._stdin, selectors.EVENT_WRITE, self._feed)
        self._selector.register(self._stdout, selectors.EVENT_READ, self._gather)

    def pump(self) -> bool:
        """False once the process has ended and its output is read, even if its child still holds a pipe."""
        has_ended = self._process.poll() is not None
        if has_ended:
            self._stop_feeding()
        if not self._selector.get_map():
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(TICK_SECONDS)
            return not has_ended
        ready = self._selector.select(0 if has_ended else TICK_SECONDS)
        for key, _ in ready:
            key.data()
        return bool(ready) or not has_ended

    def close(self) -> None:
        self._selector.close()

    def _feed(self) -> None:
        self._unsent = self._unsent or memoryview(next(self._chunks, b""))
        if not self._unsent:
            self._stop_feeding()
            return
        try:
            self._unsent = self._unsent[self._stdin.write(self._unsent) or 0 :]
        except BrokenPipeError:  # It need not read the whole file.
            self._stop_feeding()

    def _stop_feeding(self) -> None:
        if not self._stdin.closed:
            self._selector.unregister(self._stdin)
            self._stdin.close()

    def _gather(self) -> None:
        if more := self._stdout.read(65536):
            self.output += more
        else:
            self._selector.unregister(self._stdout)
