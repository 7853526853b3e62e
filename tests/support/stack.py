"""The real services, as processes, with a database, queues and a store of their own."""

import os
import secrets
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import httpx
import psycopg

from shared.db.accounts import issue_admin_token
from shared.db.migrate import migrate
from shared.db.pool import Database
from tests.support.api import Api, unique
from tests.support.fork_server import kill_group, run_module, start_module
from tests.support.mailboxes import is_listening
from tests.support.ports import free_port
from tests.support.smtp import MailServer
from tests.support.waiting import eventually

SERVICES = ("gateway", "scheduler", "transfer-worker", "import-worker", "notifier")
WITH_SFTP = (*SERVICES, "sftp-server")
REPOSITORY = Path(__file__).parents[2]
# Packhorse takes a copy of its database for a restore, and pauses. These rows make the copy an original.
_NEW_INSTALLATION = """
    UPDATE installation SET id = DEFAULT;
    DELETE FROM restore_check;
    INSERT INTO restore_check (database_oid) SELECT oid FROM pg_database WHERE datname = current_database()"""


def create_database(postgres, template="template1"):
    name = f"test_{secrets.token_hex(4)}"
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return postgres.url.removesuffix("packhorse") + name


def create_migrated_database(postgres):
    url = create_database(postgres, _migrated_template(postgres))
    with psycopg.connect(url) as connection:
        connection.execute(_NEW_INSTALLATION)
    return url


@cache
def _migrated_template(postgres):
    with closing(Database(create_database(postgres), size=1)) as database:
        migrate(database)
    return database.url.rpartition("/")[2]


class Stack:
    """`settings` are PACKHORSE_ variables, in lower case and without that prefix."""

    def __init__(self, folder, postgres, rabbitmq, services=SERVICES, **settings):
        self.folder, self.store, self.mail = folder, folder / "store", MailServer()
        self.store.mkdir(parents=True)
        self.postgres, self.rabbitmq = postgres, rabbitmq
        self.processes, self.started, self.module = {}, [], "packhorse"
        self._services, address = services, f"127.0.0.1:{free_port()}"
        self.url, self.sftp_port = f"http://{address}", free_port()
        self.settings = {
            "database_url": self.new_database(),
            "amqp_url": rabbitmq.url,
            "queue_prefix": unique("test"),
            "store_url": str(self.store),
            "secret_key": secrets.token_hex(32),
            "smtp_url": f"smtp://127.0.0.1:{self.mail.port}",
            "bind": address,
            "url": self.url,
            "sftp_bind": f"127.0.0.1:{self.sftp_port}",
        } | settings

    def __enter__(self):
        self.database = Database(self.settings["database_url"], size=2)
        try:
            with self.database.transaction() as tx:
                self.admin = Api(self.url, issue_admin_token(tx, "admin@example.com"))
            self.mail.start()
            self.start_services()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill(*self.started)
        self.mail.stop()
        self.database.close()

    def new_database(self):
        return create_migrated_database(self.postgres)

    def environment(self, **settings):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PACKHORSE_")}
        ours = self.settings | settings
        return inherited | {n if n.isupper() else f"PACKHORSE_{n.upper()}": str(v) for n, v in ours.items()}

    def start(self, service, fault=(), **settings):
        """`fault` is the rest of the command line of tests.support.faults."""
        module = "tests.support.faults" if fault else self.module
        with (self.folder / f"{service}.log").open("ab") as log:
            process = start_module(module, [service, *fault], self.environment(**settings), log, log)
        self.processes[service] = process
        self.started.append(process)
        return process

    def packhorse(self, *arguments, status=0, **settings):
        """What the command printed. A client's command calls as the admin."""
        environment = self.environment(**{"token": self.admin.token} | settings)
        done = run_module("packhorse", arguments, environment, timeout=120)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout + done.stderr

    def stop_services(self):
        """In good order."""
        for process in self.started:
            if process.poll() is None:
                process.terminate()
        for process in self.started:
            process.wait(60)
        self.started.clear()

    def start_services(self):
        for service in self._services:
            self.start(service)
        eventually(self._is_ready, 60)

    def use_database(self, url):
        self.database.close()
        self.settings["database_url"], self.database = url, Database(url, size=2)

    def kill(self, *processes):
        for process in processes:
            kill_group(process)

    def log(self, service="*"):
        return "".join(path.read_text() for path in sorted(self.folder.glob(f"{service}.log")))

    def sql(self, statement, *values):
        with self.database.transaction() as tx:
            cursor = tx.execute(statement, values or None)
            return cursor.fetchall() if cursor.description is not None else None

    def user(self, role="member", scope="api"):
        name = unique(role)
        user = self.admin.post("/users", {"name": name, "email": f"{name}@example.com", "role": role})
        api = Api(
            self.url, self.admin.post(f"/users/{user['id']}/tokens", {"name": "t", "scope": scope})["token"]
        )
        api.user = user
        return api

    def team(self, *members, **fields):
        names = [member.user["name"] for member in members]
        return self.admin.post("/teams", {"name": unique("team"), "members": names} | fields)

    def lend(self, document, api):
        """Make a connection that this user may use."""
        return self.admin.post(
            "/connections", document | {"name": unique(document["name"]), "users": [api.user["name"]]}
        )

    def mails(self, job, address=None):
        """All the mail that the job has caused, once no notice of it is open. By default, its owner's."""
        unsent = """SELECT FROM runs WHERE job_id = %s AND kind = 'notice' AND finished_at IS NULL
                    AND not_before < now() + interval '1 minute'"""
        eventually(lambda: not self.sql(unsent, job["id"]))
        address = address or f"{job['owner']}@example.com"
        return [mail for mail in self.mail.to(address) if f" {job['name']}: " in mail["Subject"]]

    def subjects(self, job):
        return sorted(mail["Subject"].partition(": ")[2] for mail in self.mails(job))

    def stored_copies(self):
        return {path.name for path in self.store.glob("*/*")}

    def _is_ready(self):
        assert all(process.poll() is None for process in self.started), self.log()
        if "sftp-server" in self._services and not is_listening(self.sftp_port):
            return False
        with suppress(httpx.TransportError):
            return self.admin.http.get(f"{self.url}/readyz").status_code == 200
