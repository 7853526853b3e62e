"""The handler of checks: trying a connection, and previewing a job. Only a probe writes anything."""

from itertools import islice

from shared.db import jump_hosts
from shared.definitions.connections.base import Connection, FileConnection
from shared.definitions.connections.buckets import BucketConnection
from shared.definitions.connections.checks import ClamdConnection
from shared.definitions.connections.databases import DatabaseConnection
from shared.definitions.parsing import Json
from shared.definitions.probes import WriteProbe
from shared.endpoints.endpoint import Endpoint
from shared.errors import MOST_LISTED, Code, FileFailure, printable
from shared.runs.attempt import Attempt
from shared.runs.requests import ConnectionCheck
from transfer_worker import query
from transfer_worker.checks.scan import describe_scanner
from transfer_worker.preview import preview
from transfer_worker.probe.search import SettingsSearch
from transfer_worker.protocols.absence import PassingFailure
from transfer_worker.protocols.sftp.ssh import NoSftp
from transfer_worker.protocols.trust import UntrustedServer
from transfer_worker.resources import WorkerResources

_UPLOAD_ONLY = "That is usual for a folder that is only for uploads. A check that writes can try one."


def check(attempt: Attempt, resources: WorkerResources) -> None:
    try:
        if attempt.claim.job:
            preview(attempt, resources)
        elif isinstance(connection := attempt.connection, DatabaseConnection):
            attempt.result = {"server_version": query.server_version(connection)}
        elif isinstance(connection, ClamdConnection):
            attempt.result = describe_scanner(connection, attempt.raise_if_stopped)
        else:
            _list(attempt, resources)
            if probe := attempt.run.params_as(ConnectionCheck).write:
                _write(attempt, resources, probe)
    except UntrustedServer as failure:
        attempt.result = {**failure.identity, "identity_changed": failure.is_changed}
        raise
    except NoSftp as failure:
        attempt.result = {**(attempt.result or {}), **failure.identity, "algorithms": failure.algorithms}
        if not _needs_only_a_login(attempt):
            raise
        attempt.result["caution"] = f"It can serve only as a jump host. {failure}"


def _needs_only_a_login(attempt: Attempt) -> bool:
    if attempt.claim.job or attempt.run.params_as(ConnectionCheck).write:
        return False
    with attempt.unfenced_transaction() as tx:
        return jump_hosts.serves_only_as_jump_host(tx, attempt.connection.id)


def _list(attempt: Attempt, resources: WorkerResources) -> None:
    with resources.connect(attempt.connection, attempt.raise_if_stopped) as endpoint:
        attempt.result = dict(endpoint.identity)
        if endpoint.algorithms:
            attempt.result["algorithms"] = dict(endpoint.algorithms)
        attempt.result |= _listing(endpoint, attempt.connection)


def _listing(endpoint: Endpoint, connection: Connection) -> Json:
    try:
        return {"entries": sorted(printable(name) for name, _ in islice(endpoint.list(""), MOST_LISTED))}
    except FileFailure as failure:
        # A bucket has no login before the listing, so only a missing right shows that its keys are good.
        has_logged_in = not isinstance(connection, BucketConnection)
        is_forbidden = failure.code is Code.PERMISSION_DENIED or (
            has_logged_in and failure.code in (Code.REFUSED, Code.UNSUPPORTED)
        )
        if not is_forbidden or isinstance(failure, PassingFailure):
            raise
        return {"entries": [], "cannot_list": f"{failure.message} {_UPLOAD_ONLY}"}


def _write(attempt: Attempt, resources: WorkerResources, probe: WriteProbe) -> None:
    connection = attempt.connection.expect(FileConnection)
    search = SettingsSearch(probe, connection, resources.connect, attempt.raise_if_stopped)
    try:
        search.run()
    finally:
        attempt.result = (attempt.result or {}) | {"write": search.report()}
