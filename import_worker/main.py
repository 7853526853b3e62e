"""The import worker."""

import gc
from functools import partial

from import_worker.handler import import_files
from import_worker.preview import preview
from shared.definitions import kinds
from shared.process.settings import Settings
from shared.runs.worker import Worker
from shared.store import Store


def serve(settings: Settings) -> None:
    # A batch is thousands of short-lived lists. By default, searching them for cycles takes 40% of the time.
    gc.set_threshold(50_000)
    gc.freeze()  # So that the collection after each file is quick.
    store = Store(settings.store_url, settings.store_reserve)
    handlers = {
        kinds.IMPORT: partial(import_files, store=store),
        kinds.IMPORT_PREVIEW: partial(preview, store=store),
    }
    Worker(settings, "import", handlers).serve()
