import secrets

import pytest

from shared.endpoints.local import check_root
from shared.errors import Failure
from shared.process.settings import SettingError, Settings
from tests.cli.up_process import Up, packhorse
from tests.support.api import unique
from tests.support.stack import create_database

SIGN_ON = {
    "PACKHORSE_OIDC_ISSUER": "https://id.invalid/realm",
    "PACKHORSE_OIDC_CLIENT_ID": "packhorse",
    "PACKHORSE_OIDC_CLIENT_SECRET": "hunter2",
    "PACKHORSE_OIDC_GROUPS": "it=admin",
}


@pytest.mark.parametrize("content", [b"12", b"12\n", b"12\r\n", b"\xef\xbb\xbf12\r\n"])
def test_setting_is_read_from_its_file(tmp_path, content):
    (tmp_path / "slots").write_bytes(content)
    assert Settings({"PACKHORSE_SLOTS": "", "PACKHORSE_SLOTS_FILE": f"{tmp_path}/slots"}).slots == 12


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "can't be read: No such file"),
        (b"", "is empty"),
        (b"\n", "is empty"),
        (b"hunter2\n\n", "more than one line"),
        (b"hunter2\xff", "not UTF-8"),
        (b"hunter2" * 10_000, "too large"),
    ],
    ids=["missing", "empty", "blank", "lines", "binary", "large"],
)
def test_unusable_file_is_an_error_that_quotes_no_secret(tmp_path, content, words):
    if content is not None:
        (tmp_path / "hunter2").write_bytes(content)
    with pytest.raises(SettingError, match=f"^PACKHORSE_SLOTS_FILE: The file.* {words}") as raised:
        assert Settings({"PACKHORSE_SLOTS_FILE": f"{tmp_path}/hunter2"}).slots
    assert "hunter2" not in str(raised.value)


def test_setting_and_its_file_may_not_both_be_set():
    with pytest.raises(SettingError, match="PACKHORSE_SLOTS and PACKHORSE_SLOTS_FILE are both set"):
        assert Settings({"PACKHORSE_SLOTS": "1", "PACKHORSE_SLOTS_FILE": "slots"}).slots


def test_local_root_may_hold_neither_a_settings_file_nor_a_link_to_it(tmp_path):
    for name in ("real", "links"):
        (tmp_path / name).mkdir()
    (tmp_path / "real/key").write_text("key")
    (tmp_path / "links/key").symlink_to(tmp_path / "real/key")
    variables = {"PACKHORSE_STORE_URL": "s3://bucket", "PACKHORSE_SECRET_KEY_FILE": f"{tmp_path}/links/key"}
    private = Settings(variables).private_folders
    for root in ("", "real", "links", "links/..data"):
        with pytest.raises(Failure, match="overlaps"):
            check_root(f"{tmp_path}/{root}", private)
    assert check_root(f"{tmp_path}/real/beside", private)


def test_up_backup_restore_and_the_client_read_files_and_copy_no_secret(servers, tmp_path, exits):
    def in_files(**values):
        for name, value in values.items():
            (tmp_path / "secrets" / name).write_text(f"{value}\n")
        return {f"{name}_FILE": str(tmp_path / "secrets" / name) for name in values}

    (tmp_path / "secrets").mkdir()
    key, database = secrets.token_hex(32), create_database(servers[0])
    files = in_files(
        SECRET_KEY=key,
        DATABASE_URL=database,
        AMQP_URL=servers[1].url,
        STORE_URL=tmp_path / "store",
        QUEUE_PREFIX=unique("up"),
    )
    up = Up(tmp_path / "data", **files, **in_files(BIND="127.0.0.1:1"))
    exits.callback(up.stop)
    up.wait_serving()
    saved = (up.folder / "env").read_text()
    assert key not in saved and database not in saved
    assert not (up.folder / "secret-key").exists() and not (up.folder / "postgres").exists()
    reaching = {"name": "secrets", "type": "local", "root": str(tmp_path / "secrets")}
    assert "overlaps" in up.admin.post("/connections", reaching, 422)["detail"]

    job = up.admin.job()
    up.admin.upload(job, "a.csv")
    client = {"URL": f"http://127.0.0.1:{up.port}", "TOKEN_FILE": str(up.folder / "admin-token")}
    assert "a.csv" in packhorse("files", **client).stdout
    assert "both set" in packhorse("files", **client, TOKEN="ph_another").stderr

    for name, done in (
        ("by-folder", packhorse("backup", tmp_path / "by-folder", "--data", up.folder)),
        ("by-files", packhorse("backup", tmp_path / "by-files", **files)),
    ):
        assert done.returncode == 0, done.stderr
        assert (tmp_path / name / "secret-key").read_text() == key
    up.stop()
    files |= in_files(DATABASE_URL=create_database(servers[0]), STORE_URL=tmp_path / "new-store")
    assert "1 stored files" in packhorse("restore", tmp_path / "by-files", **files).stdout


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("ISSUER", "http://id.invalid", "https://"),
        ("ISSUER", "https://id.invalid/.well-known/openid-configuration", "issuer"),
        ("CLIENT_SECRET", "", "not set"),
        ("GROUPS", "", "not set"),
        ("GROUPS", "it=admin; staff", "Entry 2 must be GROUP=ROLE"),
        ("GROUPS", "it=boss", "Entry 1 may grant only"),
        ("GROUPS", "it=admin,team:a/b", "Entry 1 may grant only"),
        ("GROUPS", "it=team:it", "No group has a role"),
        ("GROUPS", "it=admin,team:it,team:IT", "only in case"),
        ("SCOPES", "email profile", "openid"),
    ],
)
def test_wrong_setting_of_single_sign_on_is_named(name, text, words):
    with pytest.raises(SettingError, match=f"^PACKHORSE_OIDC_{name}.*{words}"):
        assert Settings(SIGN_ON | {f"PACKHORSE_OIDC_{name}": text}).single_sign_on


def test_highest_role_wins_and_a_star_is_everyone():
    mapping = {"PACKHORSE_OIDC_GROUPS": "*=monitor; Domain Users = member , team: all staff ; it=admin;"}
    groups = Settings(SIGN_ON | mapping).single_sign_on.groups
    roles = [groups.role_of(each) for each in ([], ["Domain Users"], ["Domain Users", "it"])]
    assert roles == ["monitor", "member", "admin"]
    assert groups.teams_of(["Domain Users"]) == {"all staff"}
