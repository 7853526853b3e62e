from tests.cli.conftest import packhorse  # noqa: F401
from tests.flows.test_jump_hosts import bastion  # noqa: F401
