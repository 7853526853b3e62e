"""The transfer worker's handlers, by kind of run."""

from collections.abc import Callable
from functools import partial

from shared.definitions import kinds
from shared.definitions.kinds import Kind
from shared.process.settings import Settings
from shared.runs.attempt import Attempt, Handler
from shared.runs.worker import Worker
from shared.store import Store
from transfer_worker.check import check
from transfer_worker.checks.handler import check_files
from transfer_worker.delivery import deliver
from transfer_worker.pickup import pick_up
from transfer_worker.query import run_query
from transfer_worker.resources import WorkerResources
from transfer_worker.unpacking import unpack_files

HANDLERS: dict[Kind, Callable[[Attempt, WorkerResources], None]] = {
    kinds.PICKUP: pick_up,
    kinds.UNPACK: unpack_files,
    kinds.FILE_CHECKS: check_files,
    kinds.DELIVERY: deliver,
    kinds.QUERY: lambda attempt, _: run_query(attempt),
    kinds.CHECK: check,
}


def serve(settings: Settings) -> None:
    store = Store(settings.store_url, settings.store_reserve)
    resources = partial(WorkerResources, store, settings.private_folders, settings.commands_dir)
    handlers = {kind: _given(resources, handler) for kind, handler in HANDLERS.items()}
    Worker(settings, "transfer", handlers).serve()


def _given(
    resources: Callable[[Attempt], WorkerResources], handler: Callable[[Attempt, WorkerResources], None]
) -> Handler:
    return lambda attempt: handler(attempt, resources(attempt))
