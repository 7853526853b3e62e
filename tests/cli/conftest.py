import json

import pytest
from click.testing import CliRunner

from packhorse.main import main
from tests.cli.up_process import Up


@pytest.fixture
def packhorse(stack, api):
    def packhorse(*arguments, status=0, user=api, input=None, **variables):
        environment = {"PACKHORSE_URL": stack.url, "PACKHORSE_TOKEN": user.token} | variables
        done = CliRunner().invoke(
            main, list(map(str, arguments)), input, environment, False, prog_name="packhorse"
        )
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.output

    return packhorse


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
