"""The partners of a chaos run that connect to Packhorse: a source and a receiver, as in `partners.py`."""

import math
import threading
import time
from collections import deque
from contextlib import suppress
from itertools import cycle

import paramiko

from tests.mailboxes import raw
from tests.support.chaos.background import ask
from tests.support.chaos.counting import Arrival, sha256
from tests.support.mailboxes import Mailbox

PIECE, PATIENCE_SECONDS, IDLE_SECONDS = 32_000, 3, 0.2
BROKEN = OSError, EOFError, paramiko.SSHException, paramiko.SFTPError


class _Client:
    """Acts like a careful script: after any error, or `session_seconds`, it goes on at the next server."""

    def __init__(self, traffic, ports, session_seconds=math.inf):
        self._stack, self._done = traffic.stack, traffic.background.done
        self._mailbox = Mailbox(self._stack, traffic.api, self._stack.folder / "mailboxes")
        self._ports, self._session_seconds, self.broken_sessions = cycle(ports), session_seconds, 0
        traffic.background.repeat(self._session, 0.1)

    def _session(self):
        with suppress(*BROKEN), self._mailbox.session(next(self._ports)) as client:
            client.get_channel().settimeout(PATIENCE_SECONDS)
            end = time.monotonic() + self._session_seconds
            try:
                while not self._done.wait(0.05) and time.monotonic() < end:
                    self._work(client)
            except BROKEN:
                self.broken_sessions += 1

    def _entries(self):
        select = """SELECT path FROM mailbox_entries
                    WHERE connection_id = %s AND state NOT IN ('folder', 'taken')"""
        return [row["path"].decode() for row in ask(self._stack, select, self._mailbox.id)]


class Uploader(_Client):
    def __init__(self, *arguments, **options):
        self.closing, self._unsent, self._sent = threading.Event(), deque(), 0
        super().__init__(*arguments, **options)

    def source(self, route):
        return self._mailbox.source("in/*.bin")

    def put(self, route, name, content):
        self._unsent.append((name, content))

    def left(self):
        return [name for name, _ in self._unsent.copy()] + self._entries()

    def _work(self, client):
        """Every other file has a temporary name first. paramiko's own `put` would hide a failed close."""
        if not self._unsent:
            return
        name, content = self._unsent[0]
        path = f"in/{name}"
        handle = raw.open_file(client, first := path + ".part" * (self._sent % 2))
        for offset in range(0, len(content), PIECE):
            raw.write(client, handle, offset, content[offset : offset + PIECE])
        self.closing.set()
        raw.close(client, handle)
        if first != path:
            client.posix_rename(first, path)
        self._unsent.popleft()
        self._sent += 1


class Collector(_Client):
    name = "mailbox"

    def __init__(self, *arguments, **options):
        self._collected, self._unremoved = [], set()
        """Collected, but the removal has not been answered. To see one of these again is no repeat."""
        super().__init__(*arguments, **options)

    def target(self, file_name):
        """With `rename`, a file that is offered twice shows, instead of failing. A number rules it out."""
        if_exists = "fail" if "{seq}" in file_name else "rename"
        return self._mailbox.target(f"out/{file_name}", self.name, if_exists=if_exists)

    def arrivals(self):
        return list(self._collected)

    def left(self):
        return self._entries()

    def _work(self, client):
        """It keeps a whole file whose close fails. The long run's retention leaves little time to retry."""
        sizes = {each.filename: each.st_size for each in client.listdir_attr("out")}
        self._unremoved &= set(sizes)
        if not sizes:
            self._done.wait(IDLE_SECONDS)
        for name, size in sizes.items():
            with client.open(f"out/{name}") as file:
                if len(content := file.read(size)) < size:
                    raise EOFError  # paramiko takes a lost connection for the file's end.
                if name not in self._unremoved:
                    self._collected.append(Arrival(name, sha256(content)))
                    self._unremoved.add(name)
                raw.close(client, file.handle)
            client.remove(f"out/{name}")
            self._unremoved.remove(name)
