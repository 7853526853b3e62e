"""An SFTP server for what OpenSSH can't show. Subclass `Files` or `Gate` to make it misbehave.

As it stands it is a careless partner: it has no posix-rename, its rename clobbers, and it ignores the flag
for an exclusive create.
"""

import logging
import os
import socket
import struct
import threading
from contextlib import suppress
from itertools import count, islice
from pathlib import Path

import paramiko
from paramiko.sftp import CMD_NAMES, int64

PASSWORD = "correct horse"
OK, END, NO_SUCH_FILE, DENIED, FAILURE, UNSUPPORTED = 0, 1, 2, 3, 4, 8
WRITE, CREATE = 2, 8

logging.getLogger(__name__).setLevel(logging.CRITICAL)


def fields(*values):
    message = paramiko.Message()
    for value in values:
        if isinstance(value, int64):
            message.add_int64(value)
        elif isinstance(value, int):
            message.add_int(value)
        else:
            message.add_string(value)
    return message.asbytes()


def status(number, text=""):
    return 101, fields(number, text, "")


def data(content):
    return 103, fields(content)


def names(entries):
    """From pairs of a name and its packed attributes."""
    return 104, fields(len(entries)) + b"".join(fields(name, "") + packed for name, packed in entries)


def attributes(found):
    return fields(0xD, int64(found.st_size), found.st_mode, int(found.st_atime), int(found.st_mtime))


def frame(request_id, reply):
    kind, body = reply
    return struct.pack(">IBI", 5 + len(body), kind, request_id) + body


class Files:
    """One session. Each request goes to the method of its name, which gives the reply."""

    def __init__(self, stub, channel):
        self.stub, self.channel = stub, channel
        self.handles = {}
        self._numbers = count()

    def serve(self):
        with suppress(OSError, EOFError):
            while header := self._receive(4):
                request = paramiko.Message(self._receive(int.from_bytes(header)))
                name, request_id = CMD_NAMES[request.get_byte()[0]], request.get_int()
                self.stub.requests.append(name)
                if name == "init":
                    self.greet()
                else:
                    self.send(frame(request_id, self.answer(name, request)))

    def greet(self):
        self.channel.sendall(frame(3, (2, b"")))

    def send(self, packet):
        self.channel.sendall(packet)

    def answer(self, name, request):
        arguments = [request.get_binary()]
        if name == "open":
            arguments += [request.get_int()]
        elif name == "rename":
            arguments += [request.get_binary()]
        elif name in ("read", "write"):
            arguments += [request.get_int64(), request.get_int() if name == "read" else request.get_binary()]
        try:
            return getattr(self, name)(*arguments) or status(OK)
        except (FileNotFoundError, NotADirectoryError):
            return status(NO_SUCH_FILE)
        except OSError as error:
            return status(FAILURE, error.strerror)

    def path(self, raw):
        return self.stub.root / os.fsdecode(raw).lstrip("/")

    def hold(self, thing):
        handle = b"%d" % next(self._numbers)
        self.handles[handle] = thing
        self.stub.most_handles = max(self.stub.most_handles, len(self.handles))
        return 102, fields(handle)

    def open(self, path, flags):
        mode = "wb" if flags & CREATE else "r+b" if flags & WRITE else "rb"
        return self.hold(self.path(path).open(mode, buffering=0))

    def read(self, handle, offset, length):
        content = os.pread(self.handles[handle].fileno(), length, offset)
        return data(content) if content else status(END)

    def write(self, handle, offset, content):
        os.pwrite(self.handles[handle].fileno(), content, offset)

    def close(self, handle):
        self.handles.pop(handle).close()

    def stat(self, path):
        return 105, attributes(self.path(path).stat())

    def lstat(self, path):
        return 105, attributes(self.path(path).lstat())

    def opendir(self, path):
        found = [(os.fsencode(each.name), attributes(each.lstat())) for each in self.path(path).iterdir()]
        return self.hold(entry for entry in found)

    def readdir(self, handle):
        batch = list(islice(self.handles[handle], 100))
        return names(batch) if batch else status(END)

    def rename(self, path, to):
        self.path(path).replace(self.path(to))

    def remove(self, path):
        self.path(path).unlink()

    def mkdir(self, path):
        self.path(path).mkdir()

    def _receive(self, size):
        received = b""
        while len(received) < size and (more := self.channel.recv(size - len(received))):
            received += more
        return received


class Gate(paramiko.ServerInterface):
    """One connection's login. It takes `PASSWORD`, and notes each credential in the stub's `logins`."""

    def __init__(self, stub, transport):
        self.stub, self.transport = stub, transport

    def get_allowed_auths(self, username):
        return "password"

    def check_auth_password(self, username, password):
        self.stub.logins.append("password")
        return paramiko.AUTH_SUCCESSFUL if password == PASSWORD else paramiko.AUTH_FAILED

    def check_auth_publickey(self, username, key):
        self.stub.logins.append("publickey")
        return paramiko.AUTH_FAILED

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_subsystem_request(self, channel, name):
        threading.Thread(target=self.stub.files(self.stub, channel).serve, daemon=True).start()
        return True


class SftpStub:
    def __init__(self, folder: Path, files=Files, gate=Gate):
        self.root = folder / "files"
        self.root.mkdir(parents=True, exist_ok=True)
        self.files, self.gate = files, gate
        self.logins, self.requests, self.most_handles = [], [], 0
        self._key = paramiko.ECDSAKey.generate()
        self._transports = []

    def connection(self, name, **overrides):
        """The API's document for a connection to this server."""
        return {
            "name": name,
            "type": "sftp",
            "host": "127.0.0.1",
            "port": self.port,
            "username": "dana",
            "password": PASSWORD,
            "host_keys": [self._key.fingerprint],
        } | overrides

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                transport = paramiko.Transport(client)
                transport.set_log_channel(__name__)
                transport.add_server_key(self._key)
                self._transports.append(transport)
                transport.start_server(threading.Event(), self.gate(self, transport))

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        for transport in self._transports:
            transport.close()
