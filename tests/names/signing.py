"""A layer that signs apart, and the partner's check of its signature."""

import pytest

SIGNED = [{"type": "pgp", "sign": "ours", "detached": True}]


@pytest.fixture
def verify(gpg, tmp_path):
    def verify(contents, path, suffix=".sig"):
        (tmp_path / "signature").write_bytes(contents[path + suffix])
        gpg.run("--verify", tmp_path / "signature", "-", input=contents[path])
        return contents[path]

    return verify
