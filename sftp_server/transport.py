"""SSH, as asyncssh gives it, with what it has no option for. This is why its minor version is pinned."""

import asyncio
import fcntl
import socket
import sys
import termios
import time
from collections.abc import Callable, Sequence

import asyncssh
from asyncssh.constants import MSG_IGNORE, MSG_SERVICE_ACCEPT
from asyncssh.packet import SSHPacketLogger

from sftp_server import limits

# A client picks the cipher. Most would pick ChaCha20, which takes several times as long here.
_CIPHERS = ["aes128-gcm@openssh.com", "aes256-gcm@openssh.com", "aes128-ctr", "aes192-ctr", "aes256-ctr"]
_MACS = ["hmac-sha2-256-etm@openssh.com", "hmac-sha2-512-etm@openssh.com", "hmac-sha2-256", "hmac-sha2-512"]
_KEY_EXCHANGES = (
    "mlkem*,curve25519-sha256*,ecdh-sha2-nistp*,diffie-hellman-group14-sha256,diffie-hellman-group16-sha512"
)
_SIGNATURES = (
    "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,rsa-sha2-512,rsa-sha2-256"
)
# A far client needs a wide window to fill its link. A near one would only spend its time on its buffers.
_LEAST_WINDOW, _MOST_WINDOW = 2 << 20, 16 << 20
_BYTES_PER_SECOND = 512 << 20


def options(
    new_login: Callable[[], asyncssh.SSHServer], host_keys: Sequence[asyncssh.SSHKey]
) -> asyncssh.SSHServerConnectionOptions:
    return asyncssh.SSHServerConnectionOptions(
        config=None,
        server_factory=new_login,
        server_version="Packhorse",
        server_host_keys=host_keys,
        server_host_key_algs="ssh-ed25519,ecdsa-sha2-nistp256,rsa-sha2-512,rsa-sha2-256",
        kex_algs=_KEY_EXCHANGES,
        encryption_algs=_CIPHERS,
        mac_algs=_MACS,
        signature_algs=_SIGNATURES,
        pubkey_signature_algs=_SIGNATURES,
        compression_algs=["none"],
        gss_host=None,
        x509_trusted_certs=None,
        allow_pty=False,
        agent_forwarding=False,
        line_editor=False,
        encoding=None,
        login_timeout=limits.LOGIN_SECONDS,
        max_auth_tries=limits.TRIES_PER_CONNECTION,
        max_startups=limits.CONNECTIONS_BEFORE_LOGIN,
        per_source_max_startups=limits.CONNECTIONS_BEFORE_LOGIN_PER_ADDRESS,
        max_sessions=limits.CHANNELS_PER_SESSION,
    )


class Transport(asyncssh.SSHServerConnection):
    def __init__(self, options: asyncssh.SSHServerConnectionOptions) -> None:
        super().__init__(asyncio.get_running_loop(), options, limit_startups=True)
        self.is_login_complete: Callable[[], bool] = lambda: False
        self.is_congested = False
        """The socket's buffer is full. SSH's own window is no limit, since the client sets it."""
        self.on_decongested: set[Callable[[], None]] = set()
        self._invited_at = time.monotonic()
        self.window = _MOST_WINDOW
        self.bytes_sent = self._bytes_arrived = self._segment_size = 0

    def bytes_arrived(self) -> int:
        """Of `bytes_sent`, those that the client's machine has acknowledged."""
        if isinstance(self._transport, asyncio.Transport):
            stream = self._transport.get_extra_info("socket")
            unacknowledged = int.from_bytes(fcntl.ioctl(stream, termios.TIOCOUTQ, bytes(4)), sys.byteorder)
            self._bytes_arrived = self.bytes_sent - self._transport.get_write_buffer_size() - unacknowledged
            self._segment_size = stream.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG)
        return self._bytes_arrived

    def bytes_arrived_by_hang_up(self) -> int:
        """At most. A client that resets the connection never acknowledges its last two segments."""
        return self.bytes_arrived() + 2 * self._segment_size

    def note_login_request(self) -> None:
        """It answers our invitation, and so tells the round trip, even through a balancer."""
        fitting = int((time.monotonic() - self._invited_at) * _BYTES_PER_SECOND)
        self.window = max(_LEAST_WINDOW, min(fitting, self.window))

    async def send_userauth_success(self) -> None:
        """An account may ask for a second credential."""
        if self.is_login_complete():
            await super().send_userauth_success()
        else:
            self.send_userauth_failure(partial_success=True)

    def send_userauth_failure(self, partial_success: bool) -> None:
        """paramiko asks for the login service anew before each try, which asyncssh would end it for."""
        self._next_service = b"ssh-userauth"
        super().send_userauth_failure(partial_success)

    async def reload_config(self) -> None:
        """No option depends on the user, and reloading them would wait for a thread at each login."""

    def send_packet(self, pkttype: int, *args: bytes, handler: SSHPacketLogger | None = None) -> None:
        """asyncssh puts an empty packet before each, to protect CBC ciphers, which we don't offer."""
        if pkttype == MSG_SERVICE_ACCEPT:
            self._invited_at = time.monotonic()
        if pkttype != MSG_IGNORE:
            super().send_packet(pkttype, *args, handler=handler)

    def _send(self, data: bytes) -> None:
        self.bytes_sent += len(data)
        super()._send(data)

    def _force_close(self, exc: Exception | None) -> None:
        self.bytes_arrived()  # The socket can't be asked afterwards.
        super()._force_close(exc)

    def pause_writing(self) -> None:
        self.is_congested = True

    def resume_writing(self) -> None:
        self.is_congested = False
        for wake in self.on_decongested:
            wake()
