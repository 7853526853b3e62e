import os

import pytest

from shared.process.settings import SettingError, Settings
from tests.cli.up_process import packhorse
from tests.support.ports import free_port

BAD = {
    "DATABASE_URL": [
        "mysql://me:hunter2@db/x",
        "postgresql://me:hunter2%zz@db/x",
        "postgresql://me:hunter2/x@db/x",
        "postgresql://me:x@hunter2@db/x",
        "postgresql://me:hunter2@db:99999/x",
        "postgresql://db/x?hunter2=1",
    ],
    "AMQP_URL": [
        "amqp://",
        "amqp://me:hunter2/x@mq",
        "amqp://me:123/hunter2@mq",
        "amqp://me:[hunter2]@mq:99999",
        "amqp://mq?heartbeat=hunter2",
        "amqps://mq?ssl_options=hunter2(",
        "amqp://mq?hunter2",
    ],
    "QUEUE_PREFIX": ["a b", "amq", "amq.x", "x" * 300],
    "STORE_URL": ["store", "s3://", "s3://me:hunter2@bucket/x", "gs://bucket"],
    "SECRET_KEY": ["hunter2", "x" * 32 + ",hunter2", "x" * 32 + ",", "x" * 32 + "\udcff"],
    "SMTP_URL": [
        "smtp://me:hunter2@mail:port",
        "smtp://me:hunter2@",
        "smtp://mail..example.com",
        "smtp://me:hunter2@mail?timeout=soon",
        "smtp://mail?timeout=0s",
        "smtp://mail?timout=5s",
        "file://mail",
    ],
    "MAIL_FROM": ["Packhorse", "a@", "a@x.com, b@x.com", "a@x.com\nBcc: b@x.com", "Packhorse <a@x.com"],
    "LEASE": ["30", "10ms"],
    "GRACE": ["-1s"],
    "SLOTS": ["0", "many"],
    "RETENTION": ["for ever"],
    "AUDIT_RETENTION": ["for ever", "12m", "0d"],
    "BIND": ["8080", "localhost:http", "127.0.0.1:70000", "http://127.0.0.1:8080"],
    "URL": ["example.com", "https://", "https://example.com:x", "https://example.com/?a=b"],
}
GOOD = {
    "DATABASE_URL": ["postgresql:///x?host=/run/postgresql", "postgres://me:p%40ss@a:1,b/x?sslmode=require"],
    "AMQP_URL": ["amqps://me:p%2Fss@[::1]:5671/%2F?heartbeat=10&ssl_options={'cafile':'/ca.pem'}"],
    "STORE_URL": ["s3://bucket", "s3://my.bucket/a/b/"],
    "SMTP_URL": ["smtp+starttls://me@example.com:pw@mail?timeout=5s", "file:///var/mail"],
    "MAIL_FROM": ["a@example.com", '"Müller, Dana" <dana@example.com>', "Acme Inc. <a@example.com>"],
    "BIND": ["[::]:8080", "localhost:80", "unix:/run/packhorse.sock"],
}
COMMON = "DATABASE_URL AMQP_URL QUEUE_PREFIX LEASE"
USED_BY = {
    "gateway": f"{COMMON} STORE_URL SECRET_KEY BIND",
    "scheduler": f"{COMMON} STORE_URL RETENTION AUDIT_RETENTION",
    "transfer-worker": f"{COMMON} STORE_URL SECRET_KEY SLOTS GRACE",
    "import-worker": f"{COMMON} STORE_URL SECRET_KEY SLOTS GRACE",
    "notifier": f"{COMMON} SECRET_KEY SLOTS GRACE SMTP_URL MAIL_FROM URL",
}


def read(name, text):
    return getattr(Settings({f"PACKHORSE_{name}": text}), name.lower())


@pytest.mark.parametrize(("name", "text"), [(name, text) for name in BAD for text in BAD[name]], ids=ascii)
def test_a_bad_setting_is_named_and_not_quoted(name, text):
    with pytest.raises(SettingError, match=f"^PACKHORSE_{name}: ") as raised:
        read(name, text)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(("name", "text"), [(name, text) for name in GOOD for text in GOOD[name]])
def test_a_good_setting_is_taken_as_it_is(name, text):
    assert read(name, text) == text


@pytest.fixture
def sound(tmp_path):
    nobody = f"127.0.0.1:{free_port()}"
    return {
        "DATABASE_URL": f"postgresql://{nobody}/x",
        "AMQP_URL": f"amqp://{nobody}",
        "SMTP_URL": f"smtp://{nobody}",
        "STORE_URL": str(tmp_path),
        "SECRET_KEY": "x" * 32,
        "BIND": f"127.0.0.1:{free_port()}",
    }


@pytest.mark.parametrize(("service", "name"), [(s, name) for s in USED_BY for name in USED_BY[s].split()])
def test_each_setting_that_a_service_uses_is_checked_at_its_start(sound, service, name):
    outcome = packhorse(service, **sound | {name: "not valid!"})
    assert outcome.returncode == 1
    assert outcome.stderr.startswith(f"Error: PACKHORSE_{name}: ")


def test_a_store_folder_that_cannot_be_made_stops_a_service(sound):
    outcome = packhorse("transfer-worker", **sound | {"STORE_URL": f"{os.devnull}/store"})
    assert outcome.stderr == "Error: PACKHORSE_STORE_URL: The folder can't be made: Not a directory.\n"
