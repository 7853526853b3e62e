"""The gateway, as PACKHORSE_URL and PACKHORSE_TOKEN name it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO

import click
import httpx

from packhorse.client.exits import Exit, Stop
from shared.crypto.tls import client_context
from shared.definitions.parsing import Json
from shared.process.settings import SettingError, Settings

_LARGEST_PAGE = 1000
_EXITS = {400: Exit.MISTAKE, 403: Exit.DENIED, 404: Exit.MISTAKE, 413: Exit.MISTAKE, 422: Exit.MISTAKE}


class Refused(Stop):
    def __init__(self, status: int, problem: Json) -> None:
        self.status = Exit.UNREACHABLE if status >= 500 else _EXITS.get(status, Exit.FAILED)
        self.http_status = status
        self.problem = problem
        self.errors: dict[str, list[str]] = problem.get("errors", {})
        super().__init__(self.status, problem["detail"])


class Api:
    def __init__(self, patience: float = 60) -> None:
        try:
            url = httpx.URL(Settings().url)
            token = Settings().given("TOKEN") or ""
        except (SettingError, httpx.InvalidURL) as error:
            raise Stop(Exit.MISTAKE, str(error)) from None
        if not re.fullmatch("[!-~]+", token):
            raise Stop(
                Exit.DENIED, "Set PACKHORSE_TOKEN to an API token. `packhorse up` saves one in admin-token."
            )
        self._address = str(url.copy_with(userinfo=b"")).rstrip("/")
        self._http = httpx.Client(
            base_url=f"{self._address.removesuffix('/api/v1')}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            verify=client_context(),
            timeout=httpx.Timeout(patience, connect=min(patience, 10)),
        )

    def call(self, method: str, path: str, body: Json | BinaryIO | None = None, /, **query: Any) -> Json:
        given = {name: value for name, value in query.items() if value is not None}
        sent: Json = {"json": body} if isinstance(body, dict) else {"content": body}
        try:
            reply = self._http.request(method, path, params=given, **sent)
        except httpx.HTTPError as error:
            raise Stop(Exit.UNREACHABLE, f"Can't reach Packhorse at {self._address}: {error}") from None
        except UnicodeError:
            raise Stop(Exit.MISTAKE, "An argument or a value is not valid UTF-8.") from None
        return self._document(reply)

    def download(self, path: str, /, **query: Any) -> Iterator[bytes]:
        given = {name: value for name, value in query.items() if value is not None}
        try:
            with self._http.stream("GET", path, params=given) as reply:
                if not (reply.is_success and "Content-Disposition" in reply.headers):
                    reply.read()
                    self._document(reply)
                yield from reply.iter_bytes()
        except httpx.HTTPError as error:
            raise Stop(Exit.UNREACHABLE, f"The download from {self._address} failed: {error}") from None
        except UnicodeError:
            raise Stop(Exit.MISTAKE, "An argument or a value is not valid UTF-8.") from None

    def _document(self, reply: httpx.Response) -> Json:
        document: object = {} if reply.status_code == 204 else None
        with suppress(ValueError):
            document = reply.json()
        if not isinstance(document, dict) or not (reply.is_success or "detail" in document):
            answer = f"{self._address} answered {reply.status_code}, and not as Packhorse does."
            raise Stop(Exit.UNREACHABLE, f"{answer} Check PACKHORSE_URL.")
        if reply.status_code == 401:
            raise Stop(Exit.DENIED, f"PACKHORSE_TOKEN: {document['detail']}")
        if not reply.is_success:
            document["detail"] = document["detail"].replace("?force=true", "--force")
            raise Refused(reply.status_code, document)
        return document

    def get(self, path: str, /, **query: Any) -> Json:
        return self.call("GET", path, **query)

    def items(self, path: str, limit: int | None = None, /, **filters: Any) -> list[Json]:
        """Newest first, over as many pages as it takes."""
        filters["limit"] = min(limit or _LARGEST_PAGE, _LARGEST_PAGE)
        return list(islice(self._pages(path, filters), limit))

    def named(self, noun: str, name: str, owner: str | None = None) -> Json:
        found = self.items(f"/{noun}s", name=name, owner=owner)
        if not found:
            where = f"{owner} has" if owner else "There is"
            raise Stop(Exit.MISTAKE, f"{where} no {noun} named {name}.")
        if len(found) > 1:
            owners = " and ".join(sorted(each["owner"] for each in found))
            one = "an import" if noun == "import" else f"a {noun}"
            raise Stop(Exit.MISTAKE, f"{owners} each have {one} named {name}. Choose with --owner.")
        return found[0]

    def _pages(self, path: str, query: Json) -> Iterator[Json]:
        while True:
            page = self.get(path, **query)
            yield from page["items"]
            if not page.get("next"):
                return
            query["cursor"] = page["next"]


def names_of(noun: str) -> Any:
    """Completes a name in the shell, which is no place for an error."""

    def complete(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        with suppress(Stop):
            names = {each["name"] for each in Api(patience=2).items(f"/{noun}s")}
            return sorted(name for name in names if name.startswith(typed))
        return []

    return complete


job_option = click.option("--job", metavar="NAME", shell_complete=names_of("job"), help="Only this job's.")
owner_option = click.option("--owner", metavar="NAME", help="Which user's or team's, if several have one.")
