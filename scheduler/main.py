"""Runs the duties. Any number of schedulers may run at once: the schema keeps them from doubling work."""

import logging
import threading
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from scheduler import (
    acknowledgements,
    deadlines,
    digests,
    due_runs,
    key_expiry,
    mailboxes,
    pauses,
    queue_depths,
    rescue,
    retention,
    stalled_steps,
    successes,
)
from scheduler.alarm import Alarm
from scheduler.relay import Relay
from shared.bus import BusDown
from shared.db.pool import Database, DatabaseBusy, DatabaseDown
from shared.errors import Failure
from shared.process.presence import note_broker, presence
from shared.process.settings import Settings
from shared.process.shutdown import start_duty, stop_on_signal
from shared.store import Store

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    lease, keep_for = settings.lease, settings.retention
    keep_audit_for = settings.audit_retention
    store = Store(settings.store_url, settings.store_reserve)
    database = Database(settings.database_url)
    relay = Relay(database, settings.amqp_url, settings.queue_prefix)
    alarm = Alarm(database.url)
    stopping = stop_on_signal()

    def dispatch() -> None:
        try:
            pause = due_runs.fire(database)
        finally:
            relay.publish()
        alarm.wait(min(pause, 1))

    duties = [
        (dispatch, timedelta(0)),
        (lambda: rescue.rescue(database, lease), min(lease / 4, timedelta(seconds=2))),
        (lambda: deadlines.watch(database), timedelta(seconds=1)),
        (lambda: mailboxes.hand_over_uploads(database), timedelta(milliseconds=500)),
        (lambda: mailboxes.report_uncollected(database), timedelta(seconds=1)),
        (lambda: stalled_steps.resume(database), timedelta(milliseconds=500)),
        (lambda: pauses.follow(database), timedelta(milliseconds=500)),
        (lambda: acknowledgements.watch(database), timedelta(milliseconds=500)),
        (lambda: successes.follow_up(database), timedelta(milliseconds=500)),
        (lambda: queue_depths.sample(database), timedelta(seconds=2)),
        (lambda: note_broker(database, relay.is_cut_off), timedelta(seconds=2)),
        (lambda: digests.send(database), timedelta(seconds=2)),
        (lambda: key_expiry.warn(database), timedelta(seconds=10)),
        (lambda: retention.expire(database, store, keep_for), min(keep_for / 4, timedelta(minutes=1))),
        (lambda: retention.expire_audit(database, keep_audit_for), timedelta(seconds=10)),
    ]
    threads = [start_duty(partial(_repeat, duty, pause, stopping)) for duty, pause in duties]
    log.info("Scheduling")
    with presence(database, "scheduler"):
        stopping.wait()
    for thread in threads:
        thread.join(2)
    relay.close()
    database.close()


def _repeat(duty: Callable[[], None], pause: timedelta, stopping: threading.Event) -> None:
    while not stopping.wait(pause.total_seconds()):
        try:
            duty()
        except (DatabaseDown, DatabaseBusy, BusDown, Failure) as error:
            log.warning("Will try again. %s", error)
            stopping.wait(1)
        except Exception:
            log.exception("A duty met a fault")
            stopping.wait(1)
