"""What the tests of the checks that read a file share."""

import hashlib
import io
import socket
import threading
import time
import tracemalloc
from contextlib import contextmanager, suppress

import pytest

from shared.errors import Code, Failure
from transfer_worker.checks.candidate import Candidate

MIB = 1 << 20


def candidate(content=b"content", name="pay.xml", size=None):
    digest, size = hashlib.sha256(content).hexdigest(), len(content) if size is None else size
    return Candidate(7, "payments", name, size, digest, lambda: io.BytesIO(content))


def never_stopped():
    pass


def cancelled_when(condition):
    def raise_if_stopped():
        if condition():
            raise Failure(Code.CANCELLED, "Cancelled.")

    return raise_if_stopped


@contextmanager
def soon_fails(kind, code, words=""):
    """With exactly that kind, since a FileFailure lets the other files go on and a Failure does not."""
    began = time.monotonic()
    with pytest.raises(Failure) as raised:
        yield
    assert (type(raised.value), raised.value.code) == (kind, code), raised.value
    assert words in raised.value.message
    assert len(raised.value.message) < 2500
    assert time.monotonic() - began < 10


@contextmanager
def flat_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 8 * MIB
    finally:
        tracemalloc.stop()


class OddServer:
    """Gives one connection to `behave`, and then waits for its client to hang up."""

    def __init__(self, behave):
        self._listener, self._behave = socket.create_server(("127.0.0.1", 0)), behave
        self.port = self._listener.getsockname()[1]
        self.was_called, self.is_done = threading.Event(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.close()

    def _serve(self):
        with suppress(OSError), self._listener.accept()[0] as sock:
            self.was_called.set()
            self._behave(sock)
            while sock.recv(MIB):
                pass
        self.is_done.set()


def saying(words):
    def behave(sock):
        sock.sendall(words)
        sock.shutdown(socket.SHUT_WR)

    return behave


def endlessly(start, more, pause=0):
    def behave(sock):
        sock.sendall(start)
        while True:
            sock.sendall(more)
            time.sleep(pause)

    return behave


def silent(sock):
    pass
