from contextlib import ExitStack

import pytest

from packhorse.shared.model import Connection, parse
from packhorse.transfer_worker.protocols import open_endpoint
from tests.support.sftp_stub import SftpStub
from tests.support.sshd import SftpPartner


@pytest.fixture
def stack():
    with ExitStack() as exits:
        yield exits


@pytest.fixture
def openssh(stack, tmp_path):
    return lambda **options: stack.enter_context(SftpPartner(tmp_path / "sshd", **options))


@pytest.fixture
def stub(stack, tmp_path):
    return lambda *behaviour, **options: stack.enter_context(
        SftpStub(tmp_path / "stub", *behaviour, **options)
    )


@pytest.fixture
def connect(stack):
    def connect(server, tick=lambda: None, **overrides):
        connection = parse(Connection, server.connection("partner", id=1, **overrides))
        return stack.enter_context(open_endpoint(connection, tick, ()))

    return connect
