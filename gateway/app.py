"""Puts the application together."""

from decimal import Decimal
from typing import Any

import simplejson
from flask import Flask, Response
from flask.json.provider import DefaultJSONProvider

from gateway import health
from gateway.agents import routes as agents
from gateway.api import access, problems, shares
from gateway.api.context import Services
from gateway.api.openapi import PREFIX, create_api
from gateway.api.parsing import LARGEST_JSON
from gateway.apply import routes as apply
from gateway.audit import routes as audit
from gateway.connections import routes as connections
from gateway.console import routes as console
from gateway.counters import routes as counters
from gateway.files import hold_routes as holds
from gateway.files import routes as files
from gateway.imports import routes as imports
from gateway.jobs import number_routes
from gateway.jobs import routes as jobs
from gateway.keys import routes as keys
from gateway.mailboxes import routes as mailboxes
from gateway.operations import routes as operations
from gateway.overview import routes as overview
from gateway.pauses import routes as pauses
from gateway.runs import routes as runs
from gateway.sessions import routes as sessions
from gateway.users import routes as users
from shared.decimals import plain_digits

_CONTENT_POLICY = (
    "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


class _ExactJson(DefaultJSONProvider):
    """Writes a Decimal as a number with all its digits, which the standard library can't."""

    def dumps(self, obj: Any, **options: Any) -> str:
        return simplejson.dumps(obj, default=self._encode, use_decimal=False, **options)

    def _encode(self, value: object) -> object:
        return simplejson.RawJSON(plain_digits(value)) if isinstance(value, Decimal) else self.default(value)


def create_app(services: Services) -> Flask:
    services.open()
    app = Flask("packhorse", static_folder=None)
    app.extensions["packhorse"] = services
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_JSON + 1
    app.json = _ExactJson(app)
    app.url_map.merge_slashes = False

    api = create_api(app)
    for resource in (
        overview,
        sessions,
        users,
        connections,
        mailboxes,
        imports,
        counters,
        keys,
        jobs,
        number_routes,
        pauses,
        runs,
        files,
        holds,
        agents,
        audit,
        operations,
    ):
        api.register_blueprint(resource.blueprint, url_prefix=PREFIX)
    api.register_blueprint(users.teams_blueprint, url_prefix=PREFIX)
    api.register_blueprint(apply.blueprint, url_prefix=PREFIX)
    api.register_blueprint(runs.flow_blueprint)
    api.register_blueprint(operations.metrics_blueprint)
    api.register_blueprint(health.blueprint)
    app.register_blueprint(console.blueprint)

    problems.register(app)
    app.before_request(access.authenticate)
    app.after_request(_secure)
    app.after_request(shares.count_download)  # Runs before `_secure`.
    return app


def _secure(response: Response) -> Response:
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Content-Security-Policy"] = _CONTENT_POLICY
    response.headers["Referrer-Policy"] = "no-referrer"
    response.headers.setdefault("Cache-Control", "no-store")
    return response
