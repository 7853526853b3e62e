import pytest

from tests.agent.conftest import site  # noqa: F401
from tests.flows.test_packing import gpg, keys  # noqa: F401
from tests.names.signing import verify  # noqa: F401
from tests.support.stack import Stack


@pytest.fixture(scope="package")
def workerless_stack(servers, tmp_path_factory):
    services = ("gateway", "scheduler", "notifier")
    with Stack(tmp_path_factory.mktemp("crashes"), *servers, services, lease="2s") as stack:
        yield stack


@pytest.fixture
def stack(workerless_stack):
    """A stack with a short lease, to which each test adds its own workers."""
    lasting = len(workerless_stack.started)
    yield workerless_stack
    workerless_stack.kill(*workerless_stack.started[lasting:])
