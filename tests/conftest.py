"""Each pytest process starts one Postgres and one RabbitMQ. Most tests share one set of services on them,
and keep apart by having users of their own."""

from contextlib import ExitStack
from functools import partial
from itertools import count

import psycopg
import pytest
from hypothesis import settings

from packhorse.up.postgres import PrivatePostgres
from packhorse.up.rabbitmq import PrivateRabbitMQ
from tests.support import fork_server
from tests.support.azurite import Azurite
from tests.support.buckets import BucketPlace, Container, S3Bucket
from tests.support.clamd import Clamd
from tests.support.ftp_stub import FtpStub
from tests.support.mailboxes import Mailbox
from tests.support.mariadb import MariaDB
from tests.support.places import Place
from tests.support.proftpd import ProFtpPartner
from tests.support.pureftpd import PureFtpPartner
from tests.support.s3 import S3Server
from tests.support.samba import SmbPartner
from tests.support.sftp_stub import SftpStub
from tests.support.sshd import SftpPartner
from tests.support.stack import WITH_SFTP, Stack, create_database
from tests.support.vsftpd import FTP_TYPES, FtpPartner

PARTNERS = {
    "sftp": SftpPartner,
    **{kind: partial(FtpPartner, type=kind) for kind in FTP_TYPES},
    "proftpd": ProFtpPartner,
    "pure-ftpd": PureFtpPartner,
    "smb": SmbPartner,
    "stub": SftpStub,
    "ftp-stub": FtpStub,
}

# These go first, so that no process is left alone with a slow file at the end.
SLOW_FOLDERS = {"cli", "crashes", "upgrade"}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.parent.name not in SLOW_FOLDERS)


@pytest.fixture(scope="session", autouse=True)
def forked_services():
    with fork_server.running():
        yield


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    with (
        PrivatePostgres(folder / "postgres", "fsync = off") as postgres,
        PrivateRabbitMQ(folder / "rabbitmq") as rabbitmq,
    ):
        yield postgres, rabbitmq


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    with MariaDB(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture(scope="session")
def shared_stack(servers, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), *servers, WITH_SFTP, slots=8) as stack:
        yield stack


@pytest.fixture
def stack(shared_stack):
    """A module whose tests stop services overrides this with a stack of its own."""
    return shared_stack


@pytest.fixture
def exits():
    with ExitStack() as exits:
        yield exits


@pytest.fixture
def admin(stack):
    return stack.admin


@pytest.fixture
def api(stack):
    """A member. The member's jobs are paused afterwards, so that they don't burden later tests."""
    member, tracebacks = stack.user(), stack.log().count("Traceback")
    yield member
    stack.sql("UPDATE jobs SET active = false WHERE owner_id = %s", member.user["id"])
    stack.sql("UPDATE steps SET next_run_at = NULL FROM jobs j WHERE j.id = job_id AND NOT j.active")
    assert stack.log().count("Traceback") == tracebacks, stack.log().rpartition("Traceback")[2][:4000]


@pytest.fixture
def outsider(stack):
    return stack.user()


@pytest.fixture
def new_place(stack, api, exits, tmp_path):
    """Makes a local folder, or one of the `PARTNERS`, lent to `api`. `settings` are the connection's."""
    numbers = count()

    def new_place(kind="local", *arguments, settings=None, **options):
        folder = tmp_path / f"{kind}{next(numbers)}"
        if kind == "local":
            folder.mkdir()
            return Place(folder, stack.lend({"name": kind, "type": "local", "root": str(folder)}, api))
        server = exits.enter_context(PARTNERS[kind](folder, *arguments, **options))
        return Place(server.root, stack.lend(server.connection(kind, **settings or {}), api), server)

    return new_place


@pytest.fixture
def folder(new_place):
    return new_place()


@pytest.fixture
def partner(new_place):
    return new_place("sftp")


@pytest.fixture(params=["local", "sftp"])
def place(request, new_place):
    return new_place(request.param)


@pytest.fixture(scope="session")
def moto():
    with S3Server() as server:
        yield server


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    with Azurite(tmp_path_factory.mktemp("azurite")) as server:
        yield server


@pytest.fixture(params=["s3", "azure_blob"])
def bucket(request):
    """A new bucket or container, as its owner sees it."""
    kind, server = (S3Bucket, "moto") if request.param == "s3" else (Container, "azurite")
    with kind(request.getfixturevalue(server)) as bucket:
        yield bucket


@pytest.fixture
def bucket_place(stack, api, bucket):
    return BucketPlace(bucket, stack.lend(bucket.connection("bucket"), api))


@pytest.fixture
def new_mailbox(stack, api, tmp_path):
    return lambda **settings: Mailbox(stack, api, tmp_path / "partner", **settings)


@pytest.fixture
def mailbox(new_mailbox):
    return new_mailbox()


@pytest.fixture(scope="session")
def clamd(tmp_path_factory):
    with Clamd(tmp_path_factory.mktemp("clamd")) as server:
        yield server


@pytest.fixture
def scanner(stack, api, clamd):
    """A connection to it, lent to `api`."""
    return stack.lend(clamd.connection(), api)


class Warehouse:
    """A user's database."""

    def __init__(self, url, connection):
        self.url, self.connection, self.name = url, connection, connection["name"]

    def sql(self, statement, *values):
        with psycopg.connect(self.url) as database:
            cursor = database.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None


@pytest.fixture
def warehouse(stack, api, servers):
    url = create_database(servers[0])
    return Warehouse(url, stack.lend({"name": "warehouse", "type": "postgres", "url": url}, api))


@pytest.fixture
def orders_import(api, warehouse):
    warehouse.sql("CREATE TABLE orders (id integer, item text)")
    document = {"name": "orders", "connection": warehouse.name, "table": "orders", "mode": "append"}
    return api.post("/imports", document)["name"]
