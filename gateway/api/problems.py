"""Every error as an RFC 9457 problem document."""

import logging
from enum import StrEnum
from http import HTTPStatus
from typing import Any

from flask import Flask, Response, jsonify
from marshmallow import Schema, ValidationError, fields
from werkzeug.exceptions import HTTPException

from shared.bus import BusDown
from shared.db.pool import DatabaseBusy, DatabaseError, DatabaseRefused
from shared.definitions.fields import by_field, choice
from shared.errors import Failure
from shared.runs.fencing import LeaseLost

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"


class ProblemCode(StrEnum):
    """The refusals on which a client can act, whatever their wording."""

    IN_USE = "in_use"
    FILES_WAITING = "files_waiting"
    TEMPORARY_FILES = "temporary_files"
    WINDOW_WOULD_MOVE = "window_would_move"
    NUMBERS_WOULD_REPEAT = "numbers_would_repeat"
    STALE_CSRF = "stale_csrf"


class UseSchema(Schema):
    kind = choice("job", "import", "counter", "key", "connection")
    id = fields.Integer()
    name = fields.String()


class UsesSchema(Schema):
    items = fields.List(fields.Nested(UseSchema), metadata={"description": "Up to 100 that you may see."})
    more = fields.Integer(metadata={"description": "How many others there are."})


class ProblemSchema(Schema):
    type = fields.String()
    title = fields.String()
    status = fields.Integer()
    detail = fields.String()
    errors = fields.Dict(
        fields.String(),
        fields.List(fields.String()),
        metadata={"description": "Messages by field, such as `targets.0.path`."},
    )
    code = choice(*(code.value for code in ProblemCode))
    used_by = fields.Nested(UsesSchema, metadata={"description": "With the code `in_use`."})
    reason = fields.String(
        metadata={"description": "If `?force=true` would overrule the refusal: what stands in the way."}
    )


class Problem(Exception):
    def __init__(
        self,
        status: int,
        detail: str,
        errors: dict[str, list[str]] | None = None,
        retry_after: int = 0,
        **members: Any,
    ) -> None:
        """`members` are the further fields of `ProblemSchema`."""
        self.status, self.detail, self.errors, self.retry_after = status, detail, errors, retry_after
        self.members = members

    def as_json(self) -> dict[str, Any]:
        document = {"type": "about:blank", "title": HTTPStatus(self.status).phrase, "status": self.status}
        document |= {"detail": self.detail} | self.members
        return document | ({"errors": self.errors} if self.errors else {})


def needs_force(code: ProblemCode, reason: str, advice: str, field: str | None = None) -> Problem:
    """A refusal that `?force=true` overrules. Only the advice speaks of that, not the reason."""
    detail = f"{reason} {advice}"
    return Problem(409, detail, {field: [detail]} if field else None, code=code, reason=reason)


def not_found(noun: str) -> Problem:
    return Problem(404, f"There is no such {noun}.")


def invalid(field: str, message: str) -> ValidationError:
    return ValidationError({field: [message]})


def register(app: Flask) -> None:
    for kind in (Problem, ValidationError, HTTPException, DatabaseError, BusDown, Failure, LeaseLost):
        app.register_error_handler(kind, respond)


def respond(error: Exception) -> Response:
    problem = _as_problem(error)
    response = jsonify(problem.as_json())
    response.status_code, response.content_type = problem.status, MEDIA_TYPE
    if problem.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if problem.retry_after:
        response.headers["Retry-After"] = str(problem.retry_after)
    if isinstance(error, HTTPException):
        response.headers.extend(header for header in error.get_headers() if header[0] == "Allow")
    return response


def _as_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case ValidationError():
            errors = by_field(error)
            field, messages = next(iter(errors.items()))
            return Problem(422, f"{field}: {messages[0]}", errors)
        case HTTPException():
            return Problem(error.code or 500, error.description or "")
        case LeaseLost():
            return Problem(412, "The run is no longer held under this lease.")
        case BusDown():
            return Problem(503, "RabbitMQ does not answer.")
        case Failure():
            return Problem(503, error.message)
        case DatabaseBusy():
            log.warning("A request was rolled back: %s", error)
            return Problem(503, "Another change was in the way. Try again.", retry_after=1)
        case DatabaseRefused():
            log.error("Postgres refused a request: %s", error)
            return Problem(500, f"Packhorse's own database refused this: {error}.")
    log.warning("Postgres does not answer: %s", error)
    return Problem(503, "Postgres does not answer. Try again shortly.")
