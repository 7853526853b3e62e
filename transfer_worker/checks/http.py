"""Asks an HTTP service about a file. docs/check-services.md has the protocol."""

import ssl
from contextlib import closing, suppress
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import httpx

from shared.crypto.tls import client_context
from shared.definitions.checks import Hold, HoldCode
from shared.definitions.connections.checks import HttpCheckConnection
from shared.endpoints.endpoint import StopCheck
from shared.errors import Code, Failure, FileFailure
from transfer_worker.checks.candidate import Candidate
from transfer_worker.checks.exchange import Exchange
from transfer_worker.checks.streams import LONGEST_CAUSE, as_cause, chunks_of

# Not 200, which is also the status of a sign-in page, and of many a service's {"ok": false}.
_PASSES = 204
_REFUSES = 422
_SAME_FOR_EVERY_FILE = {*range(300, 400), 401, 403, 404, 405, 407, 429, 503}


def ask(connection: HttpCheckConnection, file: Candidate, raise_if_stopped: StopCheck) -> Hold | None:
    service = f"The service {connection.name}"
    exchange = Exchange(service, connection.timeout, raise_if_stopped)
    try:
        status, cause = exchange.run(f"checking {file.name}", lambda: _post(connection, file, exchange))
    except (httpx.ConnectError, httpx.ConnectTimeout, UnicodeError) as error:
        raise _not_connected(service, error) from None
    except httpx.HTTPError as error:
        reason = as_cause(str(error).encode())
        raise FileFailure(Code.CHECK_FAILED, f"{service} gave no verdict on {file.name}: {reason}") from None
    if status == _PASSES:
        return None
    if status == _REFUSES:
        return Hold(HoldCode.REFUSED, f"{service} refused it" + (f": {cause}" if cause else "."))
    failure = Failure if status in _SAME_FOR_EVERY_FILE else FileFailure
    answer = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
    rule = f"Only {_PASSES} passes a file, and only {_REFUSES} refuses it."
    raise failure(Code.CHECK_FAILED, f"{service} answered {answer} for {file.name}. {rule}")


def _post(connection: HttpCheckConnection, file: Candidate, exchange: Exchange) -> tuple[int, str]:
    def trace(event: str, details: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            exchange.watch(details["return_value"].get_extra_info("socket"))

    timeout = httpx.Timeout(None, connect=exchange.seconds_to_connect)
    with (
        httpx.Client(verify=_tls(connection.ca_certificate), trust_env=False, timeout=timeout) as client,
        closing(chunks_of(file)) as chunks,
        client.stream(
            "POST",
            connection.url,
            content=chunks,
            headers=_headers(connection, file),
            extensions={"trace": trace},
        ) as answer,
    ):
        # Any other answer's body may quote the URL, which is a secret.
        return answer.status_code, _cause(answer) if answer.status_code == _REFUSES else ""


def _headers(connection: HttpCheckConnection, file: Candidate) -> dict[str, str]:
    return {
        "Content-Type": "application/octet-stream",
        "Content-Length": str(file.size),
        "Accept": "text/plain",
        "Accept-Encoding": "identity",
        "Packhorse-File-Id": str(file.id),
        "Packhorse-File-Name": quote(file.name, errors="surrogateescape"),
        "Packhorse-File-Sha256": file.sha256,
        "Packhorse-Job": quote(file.job),
        **({"Authorization": connection.authorization} if connection.authorization else {}),
    }


def _cause(answer: httpx.Response) -> str:
    body = b""
    with suppress(httpx.HTTPError):  # A refusal stands even if its cause is cut short.
        for chunk in answer.iter_raw():
            body += chunk
            if len(body) > LONGEST_CAUSE:
                break
    return as_cause(body)


@lru_cache(maxsize=16)
def _tls(ca_certificate: str | None) -> ssl.SSLContext:
    """Kept, because reading the system's authorities takes longer than checking a small file."""
    return client_context(ca_text=ca_certificate)


def _not_connected(service: str, error: Exception) -> Failure:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        flaw = cause.verify_message.rstrip(".")
        advice = "If a private authority signed it, give the connection that ca_certificate."
        return Failure(Code.CHECK_FAILED, f"{service} has an untrusted certificate: {flaw}. {advice}")
    return Failure(Code.UNREACHABLE, f"{service} could not be reached: {error}.")
