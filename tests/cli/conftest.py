import pytest

from tests.cli.up_process import Up


@pytest.fixture
def start_up(tmp_path):
    """Starts `packhorse up`, always on the same data folder."""
    started = []

    def start(*arguments, **options):
        started.append(Up(tmp_path / "dätä 100%", *arguments, **options))
        return started[-1]

    yield start
    for up in started:
        up.stop()
