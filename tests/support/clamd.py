"""A real clamd on loopback. It knows one signature, which is ours."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress

from tests.support.ports import free_port
from tests.support.server_process import ServerProcess

VIRUS = b"a harmless line that the tests' scanner takes for a virus"
VIRUS_NAME = "Packhorse.Test.UNOFFICIAL"
# As docs/check-services.md advises.
ALERTS = {"AlertExceedsMax": "yes", "AlertEncrypted": "yes"}


class Clamd(ServerProcess):
    """It flags any file that holds `VIRUS`. `settings` are clamd's own."""

    def __init__(self, folder, **settings):
        self.folder, self.port = folder, free_port()
        self._settings = {
            "Foreground": "yes",
            "TCPAddr": "127.0.0.1",
            "TCPSocket": self.port,
            "DatabaseDirectory": folder / "signatures",
            "TemporaryDirectory": folder,
            **ALERTS,
        } | settings

    def connection(self, name="scanner", **settings):
        return {"name": name, "type": "clamd", "host": "127.0.0.1", "port": self.port} | settings

    def _launch(self):
        (self.folder / "signatures").mkdir(parents=True, exist_ok=True)
        (self.folder / "signatures/ours.ndb").write_text(f"Packhorse.Test:0:*:{VIRUS.hex()}\n")
        config = self.folder / "clamd.conf"
        config.write_text("".join(f"{name} {value}\n" for name, value in self._settings.items()))
        program = shutil.which("clamd", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "clamd is missing: run scripts/install-packages clamav-daemon"
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen([program, "-c", config], stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 5) as sock:
            sock.sendall(b"zPING\0")
            return sock.recv(5) == b"PONG\0"
