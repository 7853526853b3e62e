"""Asking an HTTP service about a file."""

from datetime import timedelta
from urllib.parse import unquote_to_bytes

import pytest

from shared.definitions.checks import Hold, HoldCode
from shared.definitions.connections.checks import HttpCheckConnection
from shared.errors import Code, Failure, FileFailure
from tests.checks.readers import (
    MIB,
    OddServer,
    cancelled_when,
    candidate,
    endlessly,
    flat_memory,
    never_stopped,
    saying,
    silent,
    soon_fails,
)
from tests.support.certificates import Certificate
from tests.support.check_service import CheckService
from tests.support.ports import free_port
from transfer_worker.checks.http import ask

REFUSAL = b"HTTP/1.1 422 No\r\n\r\n"


def asked(url, file=None, seconds=60, raise_if_stopped=never_stopped, **settings):
    connection = HttpCheckConnection(
        id=1, name="dlp", url=url, timeout=timedelta(seconds=seconds), **settings
    )
    return ask(connection, file or candidate(), raise_if_stopped)


def at(port):
    return f"http://127.0.0.1:{port}/"


@pytest.mark.parametrize("size", [0, 1, 40 * MIB])
def test_file_is_streamed_with_its_details_and_passes_on_204(size):
    file = candidate(b"x" * size)

    with CheckService() as service, flat_memory():
        assert asked(service.url, file, authorization="Bearer sesame") is None

    [(headers, digest)] = service.requests
    assert digest == headers["Packhorse-File-Sha256"] == file.sha256
    names = "Packhorse-File-Id", "Packhorse-File-Name", "Packhorse-Job", "Authorization"
    assert [headers[name] for name in names] == ["7", "pay.xml", "payments", "Bearer sesame"]


@pytest.mark.parametrize("name", [b"a\r\nX-Extra: 1", "März 100%25+.xml".encode(), b"caf\xe9", b" a/b "])
def test_any_name_arrives_as_it_is(name):
    with CheckService() as service:
        asked(service.url, candidate(name=name.decode(errors="surrogateescape")))

    [(headers, _)] = service.requests
    assert unquote_to_bytes(headers["Packhorse-File-Name"]) == name
    assert "X-Extra" not in headers


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        (b"Card number\r\nin line 3\n", ": Card number\nin line 3"),
        (b"", "."),
        (b"\x1b[2J\0\xff", ": \\x1b[2J\\x00\ufffd"),
    ],
)
def test_422_refuses_with_the_body_as_a_printable_cause(body, ending):
    with CheckService(422, body) as service:
        assert asked(service.url) == Hold(HoldCode.REFUSED, f"The service dlp refused it{ending}")


def test_endless_cause_is_cut_off():
    with OddServer(endlessly(REFUSAL, b"x" * 9999)) as server, flat_memory():
        assert asked(at(server.port)).message == f"The service dlp refused it: {'x' * 2000}…"


def test_service_may_refuse_before_it_has_read_the_file():
    def hasty(sock):
        sock.recv(1000)
        sock.sendall(b"HTTP/1.1 422 No\r\nContent-Length: 9\r\n\r\nToo large")
        sock.close()

    with OddServer(hasty) as server:
        assert asked(at(server.port), candidate(bytes(20 * MIB))).message.endswith("refused it: Too large")


@pytest.mark.parametrize(
    ("status", "kind"),
    [(status, FileFailure) for status in (200, 202, 400, 413, 500, 599)]
    + [(status, Failure) for status in (302, 307, 401, 403, 404, 429, 503)],
)
def test_any_other_status_cannot_tell_and_no_redirect_is_followed(status, kind):
    with (
        CheckService() as elsewhere,
        CheckService(status, headers={"Location": elsewhere.url}) as service,
        soon_fails(kind, Code.CHECK_FAILED, f"answered {status}"),
    ):
        asked(service.url)

    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("behave", "code"),
    [
        (silent, Code.TIMEOUT),
        (endlessly(b"HTTP/1.1 204 Yes\r\nA: ", b"a", pause=0.05), Code.TIMEOUT),
        (endlessly(REFUSAL, b"a", pause=0.05), Code.TIMEOUT),
        (endlessly(b"", b"HTTP/1.1 100 Continue\r\n\r\n"), Code.TIMEOUT),
        (endlessly(b"HTTP/1.1 204 Yes\r\n", b"A: a\r\n" * 1000), Code.CHECK_FAILED),
        (saying(b""), Code.CHECK_FAILED),
        (saying(b"HTTP/1.1 204 Yes\r\n"), Code.CHECK_FAILED),
        (saying(b"SSH-2.0-OpenSSH\r\n\r\n"), Code.CHECK_FAILED),
    ],
    ids=["hangs", "drips", "drips its cause", "stalls", "floods", "dies", "is cut off", "is no HTTP"],
)
def test_service_that_misbehaves_passes_nothing_and_is_hung_up_on(behave, code):
    with OddServer(behave) as server:
        with soon_fails(FileFailure, code), flat_memory():
            asked(at(server.port), seconds=2)

        assert server.is_done.wait(10)


def test_cancelling_ends_the_request():
    with OddServer(silent) as server:
        with soon_fails(Failure, Code.CANCELLED):
            asked(at(server.port), raise_if_stopped=cancelled_when(server.was_called.is_set))

        assert server.is_done.wait(10)


def test_service_that_is_down_ends_the_attempt_without_showing_its_url():
    with pytest.raises(Failure) as raised:
        asked(at(free_port()) + "?key=sesame")

    assert (type(raised.value), raised.value.code) == (Failure, Code.UNREACHABLE)
    assert "sesame" not in raised.value.message


def test_copy_that_is_too_short_gets_no_verdict():
    with CheckService() as service, soon_fails(FileFailure, Code.STORE_FAILED):
        asked(service.url, candidate(b"content", size=8))

    assert service.requests == []


def test_proxy_in_the_environment_is_not_used(monkeypatch):
    with CheckService() as proxy, CheckService() as service:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, at(proxy.server_port))
        monkeypatch.setenv("no_proxy", "")
        asked(service.url)

    assert (len(proxy.requests), len(service.requests)) == (0, 1)


def test_private_authority_is_trusted_only_when_it_is_given(tmp_path):
    authority = Certificate("ours")

    with CheckService(tls=Certificate("dlp", authority, "127.0.0.1").server_context(tmp_path)) as service:
        for other in (None, Certificate("theirs").pem.decode()):
            with soon_fails(Failure, Code.CHECK_FAILED, "untrusted certificate"):
                asked(service.url, ca_certificate=other)
        assert service.requests == []

        assert asked(service.url, ca_certificate=authority.pem.decode()) is None


def test_url_and_credential_are_never_shown(stack, api):
    document = {"name": "dlp", "type": "http", "url": at(1) + "sesame", "authorization": "Bearer sesame"}

    connection = stack.admin.get(f"/connections/{stack.lend(document, api)['id']}")

    assert sorted(connection["secrets"]) == ["authorization", "url"]
    assert "sesame" not in str(connection)


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"url": "ftp://127.0.0.1/"}, "url"),
        ({"authorization": "Bearer a\r\nX-Extra: 1"}, "authorization"),
        ({"authorization": "sesame"}, "authorization"),
        ({"url": "http://dana:sesame@127.0.0.1/", "authorization": "Bearer sesame"}, "authorization"),
        ({"ca_certificate": "none"}, "ca_certificate"),
        ({"timeout": "0s"}, "timeout"),
    ],
)
def test_bad_setting_is_refused_by_name(admin, settings, field):
    problem = admin.post("/connections", {"name": "bad", "type": "http", "url": at(1)} | settings, 422)

    assert list(problem["errors"]) == [field]
