from tests.agent.conftest import site  # noqa: F401
from tests.flows.test_packing import gpg, keys  # noqa: F401
from tests.names.signing import verify  # noqa: F401
