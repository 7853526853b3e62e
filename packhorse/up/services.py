"""Packhorse's own services, each run as its `packhorse` command."""

import os
import socket
import sys
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from packhorse.up.child import Child
from packhorse.up.host import LOOPBACK, UpError, kept_port, port_is_free
from packhorse.up.server import Server
from shared.process.settings import Settings


class Service(Server):
    """`settings` is read at each start."""

    def __init__(self, parent: Path, command: str, settings: Mapping[str, str], number: int = 0) -> None:
        self.name = f"{command}-{number}" if number else command
        super().__init__(parent / self.name)
        self._command = command
        self._settings = settings

    def _launch(self, folder_lock: int) -> None:
        command = [sys.executable, "-P", "-m", "packhorse", self._command]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PACKHORSE_")}
        environment = {**inherited, **self._settings}
        self._children.append(Child(command, self.log, env=environment, pass_fds=[folder_lock]))

    def _answers(self) -> bool:
        return self.running


class Gateway(Service):
    def __init__(self, parent: Path, port: int, settings: Mapping[str, str]) -> None:
        super().__init__(parent, "gateway", settings)
        self.port = port
        self.url = f"http://{LOOPBACK}:{port}"

    def check_port(self) -> None:
        os.close(self._lock())
        if not port_is_free(self.port):
            raise UpError(f"Port {self.port} is taken, or not allowed. Choose another with --port.")

    def reaches_its_servers(self) -> bool:
        return self._succeeds("/readyz")

    def _answers(self) -> bool:
        return self._succeeds("/healthz")

    def _succeeds(self, path: str) -> bool:
        try:
            with closing(HTTPConnection(LOOPBACK, self.port, timeout=5)) as connection:
                connection.request("GET", path)
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False


class SftpServer(Service):
    def __init__(self, parent: Path, settings: Mapping[str, str]) -> None:
        super().__init__(parent, "sftp-server", settings)
        self.failure: str | None = None

    def choose_bind(self) -> str:
        """The user's PACKHORSE_SFTP_BIND, or else the port of the last start if that is still free."""
        os.close(self._lock())
        file, given = self.folder / "port", Settings(self._settings).given("SFTP_BIND")
        # A shell that has loaded our env file names the port that we chose.
        if given is None or (file.exists() and given == f"{LOOPBACK}:{file.read_text()}"):
            return f"{LOOPBACK}:{kept_port(file)}"
        host, port = Settings(self._settings).sftp_bind
        if not port_is_free(port, host):
            raise UpError(f"PACKHORSE_SFTP_BIND: {given} is taken, or not allowed.")
        return given

    @property
    def local_address(self) -> tuple[str, int]:
        """Where a program on this machine reaches it."""
        host, port = Settings(self._settings).sftp_bind
        return LOOPBACK if host in ("0.0.0.0", "::") else host, port

    def wait_ready(self) -> None:
        """It alone needs the secret key to start. If that is lost, the rest must run, to take new secrets."""
        try:
            super().wait_ready()
        except UpError as error:
            self.failure = error.message

    def _answers(self) -> bool:
        try:
            with socket.create_connection(self.local_address, timeout=5) as connection:
                return connection.recv(4) == b"SSH-"
        except OSError:
            return False
