"""What a request can reach."""

from contextlib import AbstractContextManager

from flask import current_app

from gateway.sessions.provider import Provider
from shared.bus import Bus
from shared.crypto.secrets import Vault
from shared.db.pool import Database, Tx
from shared.process.settings import Settings
from shared.store import Store


class Services:
    """Made before gunicorn forks, so that a bad setting stops the start; opened after."""

    def __init__(self, settings: Settings) -> None:
        self.vault = Vault(settings.secret_key)
        self.store = Store(settings.store_url, settings.store_reserve)
        self.lease = settings.lease
        self.is_behind_tls = settings.url.lower().startswith("https:")
        self.private_folders = settings.private_folders
        self.provider = Provider(sign_on) if (sign_on := settings.single_sign_on) else None
        self._database_url = settings.database_url
        self._amqp_url, self._queue_prefix = settings.amqp_url, settings.queue_prefix

    def open(self) -> None:
        self.database = Database(self._database_url, size=8)

    def connect_bus(self) -> Bus:
        return Bus(self._amqp_url, self._queue_prefix)


def services() -> Services:
    found: Services = current_app.extensions["packhorse"]
    return found


def transaction() -> AbstractContextManager[Tx]:
    return services().database.transaction()
