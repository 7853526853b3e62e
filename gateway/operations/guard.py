"""Keeps requests from a database that is not the one that the gateway expects."""

from contextlib import suppress
from functools import cache

from flask import current_app, request

from gateway.api.context import services, transaction
from gateway.api.problems import Problem
from shared.db import restores
from shared.db.migrate import require_current_schema
from shared.db.pooler import refuse_transaction_pooler
from shared.errors import Failure
from shared.process.settings import SettingError
from shared.store.marks import Marks


def check_database() -> None:
    view = current_app.view_functions.get(request.endpoint or "")
    is_public = view is None or getattr(view, "roles", None) == ()
    if is_public and request.path != "/readyz":
        return
    try:
        _require_fit_once()
    except SettingError as error:
        raise Problem(503, str(error)) from None
    if request.method not in ("GET", "HEAD"):
        _check_for_restore()


@cache
def _require_fit_once() -> None:
    """The start could not tell, if Postgres was away then."""
    with transaction() as tx:
        require_current_schema(tx)
    refuse_transaction_pooler(services().database.url)


def _check_for_restore() -> None:
    """Before a request can take an id that the database had given out once already."""
    if not services().database.autocommit(restores.is_checked):
        with suppress(Failure):  # While the store is away no file can arrive, and admins must be able to act.
            restores.check(services().database, _marks())


@cache
def _marks() -> Marks:
    """Many requests check at once after an outage, and an S3 client for each would take much memory."""
    return Marks.of()
