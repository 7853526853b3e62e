import pytest

from tests.support.s3 import S3Server


@pytest.fixture(scope="package")
def s3():
    with S3Server() as server:
        yield server


@pytest.fixture
def bucket_url(s3, monkeypatch):
    for name, value in s3.variables.items():
        monkeypatch.setenv(name, value)
    return s3.new_store()
