"""`packhorse backup` and `packhorse restore`, for separate services."""

import os
import shutil

import click
import psycopg
import pytest

from packhorse.backup import save
from shared.db.migrate import migrate
from shared.process.settings import Settings
from tests.support.places import Place
from tests.support.s3 import S3Server
from tests.support.seven_zip import opened_by_7zip
from tests.support.sftp_stub import SftpStub
from tests.support.stack import Stack, create_database

SERVICES = ("gateway", "scheduler", "transfer-worker")
LOGIN = {"username": "me", "password": "hunter2"}


@pytest.mark.parametrize("kind", ["folder", "s3"])
def test_restored_installation_waits_for_review_and_sends_only_the_rest(servers, exits, tmp_path, kind):
    s3 = exits.enter_context(S3Server()) if kind == "s3" else None
    settings = {"store_url": s3.new_store(), **s3.variables} if s3 else {}
    stack = exits.enter_context(Stack(tmp_path / "stack", *servers, SERVICES, **settings))
    server = exits.enter_context(SftpStub(tmp_path / "bank"))
    api = stack.admin
    bank = Place(server.root, api.post("/connections", server.connection("bank")))
    job = api.job(name="payments", targets=[bank.target(schedule={"type": "manual"})])
    early = api.upload(job, "early.csv", b"early")
    api.run(job, target="bank")
    api.upload(job, "waiting.csv", b"waiting")
    gone = api.upload(job, "gone.csv")
    assert "is the secret key" in stack.packhorse("backup", tmp_path / "backup")
    api.run(job, target="bank")
    later = api.upload(job, "later.csv")
    shutil.rmtree(bank.root / "in")
    stack.stop_services()

    stack.use_database(create_database(servers[0]))
    stack.settings["store_url"] = s3.new_store() if s3 else tmp_path / "new-store"
    migrate(stack.database)  # As Compose does before anything else.
    stack.packhorse("restore", tmp_path / "backup")
    stack.start_services()

    pause = api.get("/pause")
    assert pause["reason"] == "restored" and "from a backup" in pause["message"]
    assert [each["name"] for each in pause["review"]["deliveries"]["items"]] == ["waiting.csv", "gone.csv"]
    stack.packhorse("maintenance", "skip", "payments", "--file", gone["id"])
    stack.packhorse("maintenance", "off")
    assert api.run(job, target="bank")["status"] == "succeeded"
    assert bank.contents() == {"in/waiting.csv": b"waiting"}
    assert api.http.get(f"/files/{early['id']}/content").content == b"early"
    assert api.upload(job, "new.csv")["id"] > later["id"]


def test_zip_password_comes_back_with_a_restore(servers, exits, tmp_path):
    stack = exits.enter_context(Stack(tmp_path / "stack", *servers, SERVICES))
    api, server = stack.admin, exits.enter_context(SftpStub(tmp_path / "bank"))
    bank = Place(server.root, api.post("/connections", server.connection("bank")))
    job = api.job(targets=[bank.target(pack=[{"type": "zip", "password": "sesame"}])])
    stack.packhorse("backup", tmp_path / "backup")
    stack.stop_services()

    stack.use_database(create_database(servers[0]))
    stack.settings["store_url"] = tmp_path / "new-store"
    stack.packhorse("restore", tmp_path / "backup")
    stack.start_services()
    stack.packhorse("maintenance", "off")
    api.upload(job, "a.csv", b"1")
    api.settle(job)

    assert opened_by_7zip(tmp_path, bank.contents()["in/a.csv.zip"], "sesame") == b"1"


class TestMishaps:
    @pytest.fixture(scope="class")
    @staticmethod
    def stack(servers, tmp_path_factory):
        with Stack(tmp_path_factory.mktemp("stack"), *servers, ["gateway"]) as stack:
            stack.admin.post("/connections", {"name": "bank", "type": "ftp", "host": "127.0.0.1"} | LOGIN)
            stack.admin.upload(stack.admin.job(), "a.csv")
            stack.backup = stack.folder / "backup"
            stack.packhorse("backup", stack.backup, "--without-key")
            yield stack

    @pytest.fixture
    def empty(self, servers, tmp_path):
        return {"database_url": create_database(servers[0]), "store_url": tmp_path / "store"}

    def copy_of(self, stack, file):
        [row] = stack.sql("SELECT store_key FROM files WHERE id = %s", file["id"])
        return next(stack.store.glob(f"*/{row['store_key']}"))

    def test_nothing_is_overwritten(self, stack):
        assert "is not empty" in stack.packhorse("backup", stack.backup, status=1)
        assert "connections (1). A restore replaces" in stack.packhorse("restore", stack.backup, status=1)
        assert stack.admin.get("/pause")["paused"] is False

    def test_folder_inside_the_store_is_refused(self, stack):
        assert "is inside the store" in stack.packhorse("backup", stack.store / "backup", status=1)
        assert not (stack.store / "backup").exists()

    def test_full_disk_is_named_and_the_same_folder_will_do_afterwards(self, stack, tmp_path, monkeypatch):
        with monkeypatch.context() as patch, pytest.raises(click.ClickException) as refusal:
            patch.setattr(os, "environ", stack.environment())
            patch.setattr(save, "Settings", lambda: Settings(stack.environment()))
            patch.setattr(shutil, "disk_usage", lambda _: (1000, 1000, 0))
            save.save(tmp_path / "backup", None, with_key=True)

        assert f"The disk of {tmp_path / 'backup'} has too little room" in refusal.value.message
        assert "Saved" in stack.packhorse("backup", tmp_path / "backup")

    def test_database_with_other_tables_is_not_empty(self, stack, empty):
        with psycopg.connect(empty["database_url"]) as database:
            database.execute("CREATE TABLE users (name text)")
        assert "has the table users" in stack.packhorse("restore", stack.backup, status=1, **empty)

    def test_wrong_key_is_refused_unless_the_right_one_is_lost(self, stack, empty):
        assert not (stack.backup / "secret-key").exists()
        empty |= {"secret_key": "w" * 32}
        assert "does not open" in stack.packhorse("restore", stack.backup, status=1, **empty)
        assert "Restored" in stack.packhorse("restore", stack.backup, "--key-is-lost", **empty)

    @pytest.mark.parametrize(
        ("part", "reason"),
        [("database", "is damaged"), ("store/*/*", "copy of 'a.csv'"), ("manifest.json", "is damaged")],
    )
    def test_damaged_backup_is_refused_and_a_sound_one_then_taken(self, stack, empty, tmp_path, part, reason):
        damaged = shutil.copytree(stack.backup, tmp_path / "damaged")
        file = next(damaged.glob(part))
        file.write_bytes(file.read_bytes()[::-1])

        assert reason in stack.packhorse("restore", damaged, status=1, **empty)
        assert "Restored" in stack.packhorse("restore", stack.backup, **empty)

    def test_copy_that_the_store_has_damaged_is_named(self, stack, empty, tmp_path):
        copy = self.copy_of(stack, stack.admin.upload(stack.admin.job(), "rotten.csv", b"sound"))
        copy.write_bytes(b"found")
        said = stack.packhorse("backup", tmp_path / "backup", status=1)
        copy.write_bytes(b"sound")

        assert "damaged its copy of 'rotten.csv'. The backup has all the rest" in said
        assert "Restored" in stack.packhorse("restore", tmp_path / "backup", **empty)

    def test_files_that_come_and_expire_meanwhile_leave_it_whole(self, stack, empty, tmp_path, monkeypatch):
        job, transfer, arrived = stack.admin.job(), save.transfer, []

        def transfer_amid_changes(*arguments):
            if len(arrived) == 1:
                stack.sql("UPDATE files SET expired_at = now() WHERE id = %s", arrived[0]["id"])
                self.copy_of(stack, arrived[0]).unlink()
            arrived.append(stack.admin.upload(job, f"{len(arrived)}.csv"))
            return transfer(*arguments)

        monkeypatch.setattr(save, "transfer", transfer_amid_changes)
        monkeypatch.setattr(os, "environ", stack.environment())
        monkeypatch.setattr(save, "Settings", lambda: Settings(stack.environment()))
        save.save(tmp_path / "backup", None, with_key=True)

        stack.packhorse("restore", tmp_path / "backup", **empty)
        with psycopg.connect(empty["database_url"]) as database:
            kept = dict(database.execute("SELECT store_key, name FROM files WHERE expired_at IS NULL"))
        assert {path.name for path in empty["store_url"].glob("*/*")} == set(kept)
        assert {"0.csv", "1.csv", "2.csv"} & set(kept.values()) == {"1.csv"}
