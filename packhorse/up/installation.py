"""A whole Packhorse in one data folder: its servers, its settings and its admin."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from packhorse.database import admin_link, open_database
from packhorse.up.host import LOOPBACK, UpError, kept_secret, lock, private_folder, write_private
from packhorse.up.postgres import PrivatePostgres
from packhorse.up.rabbitmq import PrivateRabbitMQ
from packhorse.up.services import Gateway, Service, SftpServer
from packhorse.up.store_choice import remember_store, require_own_store
from packhorse.up.supervisor import Supervisor
from shared.db import restores
from shared.db.accounts import first_admin, has_identity, has_password, issue_admin_token, token_holder
from shared.db.installation import Pause, current_pause
from shared.db.migrate import migrate
from shared.db.pool import Tx
from shared.errors import Failure
from shared.process.settings import Settings
from shared.store.marks import Marks


def wants_private(url: str | None, server_folder: Path) -> bool:
    """A shell that has loaded our env file names the private server, which we still have to start."""
    password = server_folder / "password"
    return url is None or (password.exists() and kept_secret(password) in url)


class Installation:
    """Making one checks all that can be checked before anything starts, and locks the folder until exit."""

    def __init__(self, folder: Path, port: int, workers: int) -> None:
        self.folder = folder.resolve()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock(self.folder, patience=0)
        self.token_file = self.folder / "admin-token"
        self.welcome_link: str | None = None
        self.pause: Pause | None = None

        self._variables = {
            name: value
            for name, value in os.environ.items()
            if name.startswith("PACKHORSE_") and value.strip()
        }
        self.settings = Settings(self._variables)
        self._variables |= {variable: str(path) for variable, path in self.settings.files().items()}
        if not self.settings.given("STORE_URL"):
            require_own_store(self.folder)
        self._servers: dict[str, PrivateRabbitMQ | PrivatePostgres] = {}
        if wants_private(self.settings.given("AMQP_URL"), self.folder / "rabbitmq"):
            self._servers["PACKHORSE_AMQP_URL"] = PrivateRabbitMQ(self.folder / "rabbitmq")
        if wants_private(self.settings.given("DATABASE_URL"), self.folder / "postgres"):
            self._servers["PACKHORSE_DATABASE_URL"] = PrivatePostgres(self.folder / "postgres")

        services = private_folder(self.folder / "services")
        self.gateway = Gateway(services, port, self._variables)
        self.gateway.check_port()
        self.sftp_server = SftpServer(services, self._variables)
        self._services = [
            self.gateway,
            self.sftp_server,
            *(
                Service(services, name, self._variables)
                for name in ("scheduler", "import-worker", "notifier")
            ),
            *(Service(services, "transfer-worker", self._variables, n + 1) for n in range(workers)),
        ]
        self._complete_settings()

    def start(self, supervisor: Supervisor) -> None:
        supervisor.start(*self._servers.values())
        self._save_settings()
        self._prepare_database()
        supervisor.start(*self._services, first_to_stop=True)
        if not supervisor.watch_until(self.gateway.reaches_its_servers, timeout=15):
            raise UpError(
                f"The gateway can't reach RabbitMQ. Check PACKHORSE_AMQP_URL and {self.gateway.log}."
            )

    def serve(self, supervisor: Supervisor) -> None:
        """Never returns."""
        while True:
            # A server that finds its port taken when it restarts moves, and the services have to follow.
            supervisor.watch_until(lambda: not self._server_urls().items() <= self._variables.items())
            self._save_settings()
            for service in self._services:
                service.ask_to_stop()

    def _server_urls(self) -> dict[str, str]:
        return {variable: server.url for variable, server in self._servers.items()}

    def _complete_settings(self) -> None:
        self._variables.pop("PACKHORSE_TOKEN", None)
        chosen = self._server_urls()
        chosen["PACKHORSE_DATA_DIR"] = str(self.folder)
        chosen["PACKHORSE_BIND"] = f"{LOOPBACK}:{self.gateway.port}"
        chosen["PACKHORSE_SFTP_BIND"] = self.sftp_server.choose_bind()
        if urlsplit(self.settings.url).hostname == LOOPBACK:
            chosen["PACKHORSE_URL"] = self.gateway.url
        if not self.settings.given("SECRET_KEY"):
            chosen["PACKHORSE_SECRET_KEY"] = kept_secret(self.folder / "secret-key")
        store, mail = private_folder(self.folder / "store"), private_folder(self.folder / "mail")
        if not self.settings.given("STORE_URL"):
            chosen["PACKHORSE_STORE_URL"] = str(store)
        if not self.settings.given("SMTP_URL"):
            chosen["PACKHORSE_SMTP_URL"] = mail.as_uri()
        for variable, value in chosen.items():
            self._variables.pop(f"{variable}_FILE", None)
            self._variables[variable] = value

        # Better one message now than a service that keeps dying.
        for name, attribute in vars(Settings).items():
            if isinstance(attribute, property):
                getattr(self.settings, name)

    def _save_settings(self) -> None:
        self._variables |= self._server_urls()
        saved = sorted(pair for pair in self._variables.items() if pair[0] != "PACKHORSE_TOKEN_FILE")
        lines = (f"{name}={shlex.quote(value)}\n" for name, value in saved)
        write_private(self.folder / "env", "".join(lines))
        remember_store(self.folder, self.settings.store_url)

    def _prepare_database(self) -> None:
        token = self.token_file.read_text().strip() if self.token_file.exists() else ""
        with open_database(self.settings, any_schema=True) as database:
            migrate(database)
            with suppress(Failure):  # The scheduler checks once the store is back.
                restores.check(database, Marks.of(self._variables))
            with database.transaction() as tx:
                self.pause = current_pause(tx)
                holder = token_holder(tx, token)
                if not holder or holder["role"] != "admin":
                    token = issue_admin_token(tx, "admin@localhost")
                if not self._can_sign_in(tx, first_admin(tx)):
                    self.welcome_link = admin_link(tx, self.settings.url)
        write_private(self.token_file, f"{token}\n")

    def _can_sign_in(self, tx: Tx, user_id: int) -> bool:
        sign_on = self.settings.single_sign_on
        return has_password(tx, user_id) or bool(sign_on and has_identity(tx, user_id, sign_on.issuer))
