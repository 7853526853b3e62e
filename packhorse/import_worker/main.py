"""The import worker."""

from packhorse.import_worker.handler import import_files
from packhorse.shared.runner import Worker
from packhorse.shared.settings import Settings
from packhorse.shared.store import Store


def serve(settings: Settings) -> None:
    store = Store(settings.store_url)
    Worker(settings, "import", {"import": lambda attempt: import_files(attempt, store)}).serve()
