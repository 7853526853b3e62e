"""Speaks OpenID Connect with the provider: the authorization code flow, with PKCE."""

import hashlib
import logging
import secrets
import time
from base64 import urlsafe_b64encode
from dataclasses import dataclass, field
from threading import BoundedSemaphore
from typing import Any
from urllib.parse import quote

import httpx

from gateway.api.problems import Problem
from gateway.sessions import id_tokens
from gateway.sessions.id_tokens import Person
from shared.crypto.tls import client_context
from shared.definitions.parsing import Json
from shared.process.sign_on_settings import SignOnSettings, is_protected

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 10
_REDISCOVER_SECONDS = 300
# Anyone can make us call the provider. If it hangs, that must not take all the gateway's threads.
_MOST_CALLS = 8


def _random() -> str:
    return secrets.token_urlsafe(32)


@dataclass(frozen=True)
class Challenge:
    """What ties the provider's answer to the one sign-in that asked for it."""

    state: str = field(default_factory=_random)
    nonce: str = field(default_factory=_random)
    verifier: str = field(default_factory=_random)


@dataclass(frozen=True)
class _Endpoints:
    authorization: str
    token: str
    keys: str
    user_info: str | None
    takes_basic_login: bool
    found_at: float = field(default_factory=time.monotonic)


class Provider:
    """Calls nobody until someone signs in, so the gateway starts and works while the provider is down."""

    def __init__(self, settings: SignOnSettings) -> None:
        self.settings = settings
        self._known: _Endpoints | None = None
        self._calls = BoundedSemaphore(_MOST_CALLS)

    def sign_in_url(self, challenge: Challenge) -> str:
        digest = hashlib.sha256(challenge.verifier.encode()).digest()
        query = {
            "response_type": "code",
            "client_id": self.settings.client_id,
            "redirect_uri": self.settings.redirect_uri,
            "scope": self.settings.scopes,
            "state": challenge.state,
            "nonce": challenge.nonce,
            "code_challenge": urlsafe_b64encode(digest).decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        return str(httpx.URL(self._endpoints().authorization).copy_merge_params(query))

    def identify(self, code: str, challenge: Challenge) -> Person:
        endpoints = self._endpoints()
        tokens = self._redeem(endpoints, code, challenge)
        keys = self._call("GET", endpoints.keys)  # Each time, so that a new or withdrawn key counts at once.
        claims = id_tokens.verify(str(tokens.get("id_token")), keys, self.settings, challenge.nonce)
        if endpoints.user_info and not id_tokens.tells_all(claims, self.settings):
            bearer = {"Authorization": f"Bearer {tokens.get('access_token')}"}
            claims = id_tokens.complete(claims, self._call("GET", endpoints.user_info, headers=bearer))
        return id_tokens.person(claims, self.settings)

    def _redeem(self, endpoints: _Endpoints, code: str, challenge: Challenge) -> Json:
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self.settings.redirect_uri,
            "code_verifier": challenge.verifier,
        }
        login = {"client_id": self.settings.client_id, "client_secret": self.settings.client_secret}
        if not endpoints.takes_basic_login:
            return self._call("POST", endpoints.token, data=form | login)
        escaped = tuple(quote(part, safe="") for part in login.values())  # As RFC 6749, 2.3.1 has it.
        return self._call("POST", endpoints.token, data=form, auth=escaped)

    def _endpoints(self) -> _Endpoints:
        if not self._known or time.monotonic() - self._known.found_at > _REDISCOVER_SECONDS:
            self._known = self._discover()
        return self._known

    def _discover(self) -> _Endpoints:
        found = self._call("GET", f"{self.settings.issuer.rstrip('/')}/.well-known/openid-configuration")
        if found.get("issuer") != self.settings.issuer:
            raise _unusable(f"calls itself {found.get('issuer')!r:.200}, unlike PACKHORSE_OIDC_ISSUER")
        logins = found.get("token_endpoint_auth_methods_supported")
        return _Endpoints(
            _address(found, "authorization_endpoint"),
            _address(found, "token_endpoint"),
            _address(found, "jwks_uri"),
            _address(found, "userinfo_endpoint") if found.get("userinfo_endpoint") else None,
            takes_basic_login=not isinstance(logins, list) or "client_secret_basic" in logins,
        )

    def _call(self, method: str, url: str, **options: Any) -> Json:
        if not self._calls.acquire(blocking=False):
            raise Problem(503, "Too many sign-ins are waiting for the provider. Try again shortly.")
        try:
            reply = httpx.request(method, url, verify=client_context(), timeout=_PATIENCE_SECONDS, **options)
        except (httpx.HTTPError, UnicodeError) as error:
            log.warning("Can't reach %s: %s", url, error)
            raise _unusable("can't be reached") from None
        finally:
            self._calls.release()
        return _document(reply)


def _document(reply: httpx.Response) -> Json:
    try:
        document = reply.json()
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise _unusable(f"answered {reply.status_code} at {reply.url.path}, and not as OpenID Connect does")
    if reply.is_success:
        return document
    error = document.get("error")
    if error == "invalid_grant":
        raise Problem(401, "The provider did not accept this sign-in. It may be used up. Try again.")
    if error in ("invalid_client", "unauthorized_client"):
        raise _unusable("refuses PACKHORSE_OIDC_CLIENT_ID or PACKHORSE_OIDC_CLIENT_SECRET")
    raise _unusable(f"answered {reply.status_code} at {reply.url.path}, with the error {error!r:.100}")


def _address(discovered: Json, name: str) -> str:
    try:
        url = str(httpx.URL(str(discovered.get(name))))
        if is_protected(url):
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise _unusable(f"gives no https:// address as its {name}")


def _unusable(fault: str) -> Problem:
    log.warning("The sign-on provider %s.", fault)
    return Problem(503, f"The sign-on provider {fault}. An admin can get in with `packhorse admin-link`.")
