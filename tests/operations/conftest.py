import pytest

from tests.support.stack import Stack


@pytest.fixture
def lone_gateway(servers, tmp_path):
    with Stack(tmp_path / "stack", *servers, ["gateway"]) as stack:
        yield stack
