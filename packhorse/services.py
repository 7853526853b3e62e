"""Starts a service, once its store and its database have been found fit."""

import logging
import signal
import sys
import time
from contextlib import closing
from importlib import import_module

from shared.db import restores
from shared.db.migrate import require_current_schema
from shared.db.pool import Database, DatabaseError
from shared.db.pooler import refuse_transaction_pooler
from shared.process.memory import share_one_heap
from shared.process.settings import SettingError, Settings
from shared.process.shutdown import start_duty
from shared.store import Store
from shared.store.marks import Marks

log = logging.getLogger(__name__)

_COMMON = ("database_url", "amqp_url", "queue_prefix", "lease")
_WORKER = (*_COMMON, "secret_key", "slots", "grace")
# Read before the wait for Postgres, so that an outage does not hide a mistake.
_SETTINGS = {
    "gateway": (*_COMMON, "store_url", "store_reserve", "secret_key", "bind", "url", "single_sign_on"),
    "scheduler": (*_COMMON, "store_url", "retention", "audit_retention"),
    "transfer-worker": (*_WORKER, "store_url", "store_reserve"),
    "import-worker": (*_WORKER, "store_url", "store_reserve"),
    "notifier": (*_WORKER, "smtp_url", "mail_from", "url"),
    "sftp-server": (
        "database_url",
        "store_url",
        "store_reserve",
        "secret_key",
        "grace",
        "sftp_bind",
        "sftp_address",
        "sftp_idle",
    ),
}
_LOOK_EVERY_SECONDS = 0.25
_MARK_EVERY_SECONDS = 2


def serve(name: str, settings: Settings) -> None:
    share_one_heap()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))  # Until the service sets its own.
    has_store = "store_url" in _SETTINGS[name]
    if has_store and (config_error := Store(settings.store_url).config_error()):
        raise SettingError(f"PACKHORSE_STORE_URL: {config_error}")
    for setting in _SETTINGS[name]:
        getattr(settings, setting)
    # The gateway answers its probes during an outage, and makes these checks at its first request.
    while not _check_database(settings, has_store) and name != "gateway":
        time.sleep(1)
    if name == "scheduler":
        start_duty(lambda: _watch_for_restores(settings))
    import_module(f"{name.replace('-', '_')}.main").serve(settings)


def _check_database(settings: Settings, has_store: bool) -> bool:
    """Return whether Postgres answered."""
    try:
        refuse_transaction_pooler(settings.database_url)
        with closing(Database(settings.database_url, size=1)) as database:
            with database.transaction() as tx:
                require_current_schema(tx)
            if has_store:
                _check_for_restore(database, Marks.of())
    except DatabaseError as error:
        log.warning("Waiting for Postgres: %s", error)
        return False
    return True


def _check_for_restore(database: Database, marks: Marks) -> None:
    """If this fails, the claim holds back every step until the scheduler has made up for it."""
    try:
        restores.check(database, marks)
    except Exception as error:
        log.warning("Can't tell yet whether the database has been restored: %s", error)


def _watch_for_restores(settings: Settings) -> None:
    database, marks = Database(settings.database_url, size=1), Marks.of()
    mark_due = time.monotonic()
    while True:
        time.sleep(_LOOK_EVERY_SECONDS)
        try:
            with database.transaction() as tx:
                must_check = not restores.is_checked(tx)
                if time.monotonic() > mark_due:
                    mark_due = time.monotonic() + _MARK_EVERY_SECONDS
                    must_check |= restores.has_worked_since_mark(tx)
            if must_check:
                restores.check(database, marks)
        except Exception as error:  # Anything may fail while pg_restore is at work on the tables.
            log.warning("Can't tell yet whether the database has been restored: %s", error)
            time.sleep(1)
