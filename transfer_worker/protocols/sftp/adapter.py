"""The SFTP endpoint. A single call is a batch of one."""

from collections.abc import Iterator, Sequence

from shared.definitions.connections.sftp import SftpConnection
from shared.endpoints.endpoint import Entry, Op, Read, Remove, Rename, Stat, StopCheck, Write
from shared.errors import Code, Failure, FileFailure
from transfer_worker.protocols.batching import BatchingEndpoint
from transfer_worker.protocols.sftp import listing, names, ssh
from transfer_worker.protocols.sftp.download import download
from transfer_worker.protocols.sftp.link import Link
from transfer_worker.protocols.sftp.pipeline import Pipeline, Steps
from transfer_worker.protocols.sftp.session import Session
from transfer_worker.protocols.sftp.upload import upload

OPEN_FILES = (64, 8, 1)
"""Files open at once: at first, then for those that the server would not open beside others."""
SMALL_OPEN_FILES = (256, 8, 1)

NAMES_AT_ONCE = 512


class SftpEndpoint(BatchingEndpoint):
    def __init__(self, connection: SftpConnection, raise_if_stopped: StopCheck) -> None:
        waiter = ssh.waiter_for(connection, raise_if_stopped)
        transport, channel, self.identity = ssh.connect(connection, waiter)
        self.algorithms = transport.algorithms_in_use
        self._link = Link(transport, channel, raise_if_stopped)
        self._pipeline = Pipeline(self._link, waiter, connection.sequential)
        try:
            with ssh.starting_sftp(transport, self.identity):
                self._session = Session(self._pipeline, connection.root, transport.is_openssh)
        except BaseException:
            self.close()
            raise
        self.keeps_read_files = self._session.is_openssh

    def list(self, folder: str) -> Iterator[tuple[str, Entry]]:
        return listing.entries(self._session, folder)

    def makedirs(self, folder: str) -> None:
        self._pipeline.drive([names.makedirs(self._session, folder)], 1)

    def explain_garbling(self, error: FileFailure) -> FileFailure:
        return _suggest_sequential(self._session, error)

    def close(self) -> None:
        self._link.close(Failure(Code.CONNECTION_LOST, "The connection is closed."))

    def run(self, ops: Sequence[Op]) -> None:
        batch = _Batch(self._session)
        batch.run([op for op in ops if not isinstance(op, Read | Write)], NAMES_AT_ONCE)
        files = [op for op in ops if isinstance(op, Read | Write)]
        is_small = self._session.is_small
        batch.move([op for op in files if is_small(op)], SMALL_OPEN_FILES)
        batch.move([op for op in files if not is_small(op)], OPEN_FILES)


class _Batch:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._lookout = names.Lookout(session)
        self._opened_reads: set[int] = set()

    def run(self, ops: Sequence[Op], at_once: int) -> None:
        self._session.pipeline.drive(map(self._steps, ops), at_once)

    def move(self, files: Sequence[Read | Write], limits: Sequence[int]) -> None:
        for at_once in limits:
            self.run(files, at_once)
            # A server that limits open files doesn't say so. It shows by opening some and refusing others.
            if not any(map(self.was_opened, files)):
                return
            files = [op for op in files if not self.was_opened(op) and _may_be_crowding(op.error)]

    def was_opened(self, op: Read | Write) -> bool:
        return op.opened if isinstance(op, Write) else id(op) in self._opened_reads

    def _steps(self, op: Op) -> Steps[None]:
        op.error = None
        try:
            match op:
                case Stat():
                    yield from names.stat(self._session, op)
                case Read():
                    yield from download(self._session, op, self._opened_reads)
                case Write():
                    yield from upload(self._session, op, self._lookout)
                case Rename():
                    yield from names.rename(self._session, op, self._lookout)
                case Remove():
                    yield from names.remove(self._session, op)
        except FileFailure as failure:
            was_in_mid_file = isinstance(op, Read | Write) and self.was_opened(op)
            op.error = _suggest_sequential(self._session, failure) if was_in_mid_file else failure


def _suggest_sequential(session: Session, error: FileFailure) -> FileFailure:
    may_help = not (session.is_openssh or session.pipeline.is_sequential)
    if may_help and error.code in (Code.SIZE_MISMATCH, Code.REFUSED, Code.UNSUPPORTED):
        hint = "If this server can take only one request at a time, set the connection's sequential to true."
        return type(error)(error.code, f"{error.message} {hint}")
    return error


def _may_be_crowding(error: FileFailure | None) -> bool:
    return error is not None and error.code in (Code.REFUSED, Code.PERMISSION_DENIED, Code.UNSUPPORTED)
