"""Runs `gpg` in a throwaway home, with no network, and reads its status lines."""

import os
import selectors
import shutil
import subprocess
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO, Any, BinaryIO

from packhorse.shared.errors import Code, Failure, FileFailure
from packhorse.shared.files.endpoint import Tick
from packhorse.shared.packing.streams import CHUNK, using_temp_space

_OPTIONS = (
    *("--no-options", "--batch", "--no-tty", "--yes", "--no-random-seed-file", "--lock-never"),
    *("--no-autostart", "--disable-dirmngr", "--no-auto-key-retrieve", "--no-auto-key-locate"),
    *("--trust-model", "always", "--ignore-time-conflict", "--ignore-valid-from"),
    *("--pinentry-mode", "loopback", "--status-fd", "2", "--logger-file", os.devnull),
)
# The home is new and short-lived, so the agent need not spend a second hardening its copy of a key.
_AGENT_OPTIONS = "--no-options", "--disable-scdaemon", "--s2k-count", "65536"
# Waits for its input to close, which even a killed worker's does.
_JANITOR = """echo ready; read _
    gpgconf --homedir "$0" --kill gpg-agent; gpgconf --homedir "$0" --remove-socketdir; rm -rf -- "$0"
"""
_MEMORY = Path("/dev/shm")
_POLL_SECONDS, _MOST_IDLE_POLLS = 0.1, 600
_LONGEST_STATUS = 1 << 20


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    lines: list[list[str]]

    def all(self, *keywords: str) -> list[list[str]]:
        """The arguments of each status line with one of these keywords, as in GnuPG's doc/DETAILS."""
        return [arguments for keyword, *arguments in self.lines if keyword in keywords]


class Home:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def run(
        self, *arguments: str, input: bytes = b"", passphrase: str | None = None
    ) -> tuple[bytes, Outcome]:
        """For output that is small."""
        output, running = [], self.stream(arguments, BytesIO(input), passphrase, lambda: None)
        while True:
            try:
                output.append(next(running))
            except StopIteration as end:
                return b"".join(output), end.value

    def stream(
        self, arguments: Sequence[str], source: BinaryIO, passphrase: str | None, tick: Tick
    ) -> Generator[bytes, None, Outcome]:
        with ExitStack() as stack:
            secret = stack.enter_context(_piped(f"{passphrase or ''}\n".encode()))
            command = ["--homedir", self._folder, *_OPTIONS, "--passphrase-fd", str(secret), *arguments]
            process = stack.enter_context(_start("gpg", command, stderr=subprocess.PIPE, pass_fds=[secret]))
            stack.callback(process.kill)
            status = yield from _pump(process, source, tick)
            if process.wait() < 0:
                raise Failure(Code.INTERNAL, f"gpg was ended by signal {-process.returncode}.")
        lines = [line.decode(errors="replace").split(" ") for line in status.split(b"\n")]
        return Outcome(process.returncode == 0, [line[1:] for line in lines if line[0] == "[GNUPG:]"])


@contextmanager
def throwaway_home() -> Iterator[Home]:
    with using_temp_space():
        folder = tempfile.mkdtemp(
            prefix="packhorse-gpg-", dir=_MEMORY if os.access(_MEMORY, os.W_OK) else None
        )
    try:
        command = [*_AGENT_OPTIONS, "--homedir", folder, "--daemon", "/bin/sh", "-c", _JANITOR, folder]
        with _start("gpg-agent", command, stderr=subprocess.DEVNULL) as janitor:
            if not _pipe(janitor.stdout).readline():
                raise Failure(Code.INTERNAL, f"gpg-agent could not start in {folder}.")
            yield Home(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _start(program: str, arguments: list[str], **options: Any) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            [program, *arguments],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"},
            start_new_session=True,  # Ctrl-C is for the worker, which may want to finish the file.
            **options,
        )
    except FileNotFoundError:
        raise Failure(Code.INTERNAL, f"OpenPGP needs {program}. Install GnuPG on this host.") from None


def _pipe(stream: IO[bytes] | None) -> IO[bytes]:
    assert stream
    return stream


@contextmanager
def _piped(content: bytes) -> Iterator[int]:
    reader, writer = os.pipe()
    try:
        with os.fdopen(writer, "wb") as file:
            file.write(content)
        yield reader
    finally:
        os.close(reader)


def _pump(process: subprocess.Popen[bytes], source: BinaryIO, tick: Tick) -> Generator[bytes, None, bytes]:
    """Feed the process and yield its output, both on the caller's thread. Returns its status lines."""
    stdin, stdout, stderr = map(_pipe, (process.stdin, process.stdout, process.stderr))
    os.set_blocking(stdin.fileno(), False)
    unsent, status, idle_polls = memoryview(b""), bytearray(), 0
    with selectors.DefaultSelector() as selector:
        selector.register(stdin, selectors.EVENT_WRITE)
        selector.register(stdout, selectors.EVENT_READ)
        selector.register(stderr, selectors.EVENT_READ)
        while selector.get_map():
            tick()
            ready = [key.fileobj for key, _ in selector.select(_POLL_SECONDS)]
            idle_polls = 0 if ready else idle_polls + 1
            if idle_polls > _MOST_IDLE_POLLS or len(status) > _LONGEST_STATUS:
                raise FileFailure(Code.BAD_ARCHIVE, "The OpenPGP data keeps gpg busy, and gives no content.")
            if stdin in ready:
                unsent = unsent or memoryview(source.read(CHUNK))
                try:
                    sent = os.write(stdin.fileno(), unsent) if unsent else 0
                except BrokenPipeError:
                    sent = 0
                unsent = unsent[sent:]
                if not sent:
                    selector.unregister(stdin)
                    stdin.close()
            for pipe in (stdout, stderr):
                if pipe not in ready:
                    continue
                if not (chunk := pipe.read(CHUNK)):
                    selector.unregister(pipe)
                elif pipe is stdout:
                    yield chunk
                else:
                    status += chunk
    return bytes(status)
