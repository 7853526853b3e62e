"""A real OpenID provider on loopback. It is made to check PKCE, and can be made to answer wrongly."""

import re
from contextlib import closing
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import flask
import httpx
import oidc_provider_mock
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jwt
from joserfc.jwk import RSAKey
from werkzeug.serving import make_server

from tests.support.api import unique

GROUPS = "it=admin; staff=member; cn=audit,dc=example=auditor; pay=member,team:payments; ops=team:operations"


class OpenIdProvider:
    def __init__(self):
        app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        app.before_request(self._before)
        app.after_request(self._after)
        self._server = make_server("127.0.0.1", 0, app, threaded=True)
        # To a browser, this is another site than Packhorse's 127.0.0.1.
        self.url = f"http://localhost:{self._server.server_port}"
        self._challenges = {}
        self.behave()

    def __enter__(self):
        Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        with closing(self._server.socket):
            self._server.shutdown()

    def behave(self):
        self.is_down = False
        self.claims = {}
        """Replace those in each ID token. None removes one."""
        self.sign = lambda header, claims, key: jwt.encode(header, claims, key)

    def settings_for(self, url):
        client = httpx.post(f"{self.url}/oauth2/clients", json={"redirect_uris": [f"{url}/"]}).json()
        return {
            "oidc_issuer": self.url,
            "oidc_client_id": client["client_id"],
            "oidc_client_secret": client["client_secret"],
            "oidc_groups": GROUPS,
        }

    def person(self, *groups, sub=None, **claims):
        """Makes or replaces one, and returns their claims."""
        sub = sub or unique("sub")
        name = sub.replace("sub", "person")
        usual = {"preferred_username": name, "email": f"{name}@example.com", "email_verified": True}
        claims = _without_none(usual | {"groups": list(groups)} | claims)
        httpx.put(f"{self.url}/users/{sub}", json=claims).raise_for_status()
        return claims | {"sub": sub}

    def answer(self, url, person):
        """The query with which it sends back this person, who has signed in at `url`."""
        return query_of(httpx.post(url, data={"sub": person["sub"]}).headers["Location"])

    def _before(self):
        if self.is_down:
            return "Down for maintenance", 503
        if flask.request.path == "/oauth2/token":
            form = flask.request.form
            if self._challenges.get(form["code"]) != create_s256_code_challenge(form["code_verifier"]):
                return {"error": "invalid_grant"}, 400
        return None

    def _after(self, response):
        request = flask.request
        if request.path == "/oauth2/authorize" and (code := query_of(response.location or "").get("code")):
            assert request.args["code_challenge_method"] == "S256"
            self._challenges[code] = request.args["code_challenge"]
        elif request.path == "/oauth2/token" and response.status_code == 200:
            key = RSAKey.import_key(flask.g.oidc_provider_mock_storage.jwk.as_dict(is_private=True))
            token = jwt.decode(response.json["id_token"], key)
            changed = self.sign(token.header, _without_none(token.claims | self.claims), key)
            response.data = flask.json.dumps(response.json | {"id_token": changed})
        elif response.mimetype == "text/html":
            # Its pages would fetch a style sheet from the internet.
            response.data = re.sub(r"<link[^>]*>", "", response.get_data(as_text=True))
        return response


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def _without_none(claims):
    return {name: value for name, value in claims.items() if value is not None}
