from typing import Any

from marshmallow import Schema, fields, validate, validates_schema

from gateway.api.problems import invalid
from gateway.users.schemas import UserSchema
from shared.definitions.fields import LongText, Text
from shared.definitions.parsing import Json


class SignOnSchema(Schema):
    url = fields.String(metadata={"description": "The provider's page, to send the browser to."})
    ticket = fields.String(metadata={"description": "Keep it, and send it with the provider's answer."})


class ProviderAnswerSchema(Schema):
    """The ticket, and the query with which the provider sent the browser back."""

    ticket = Text(load_default="")
    state = Text(load_default="")
    code = LongText(load_default="")
    error = Text(load_default="")
    error_description = LongText(load_default="")


class SignInSchema(Schema):
    name = Text(load_default=None)
    password = Text(load_default=None)
    link = Text(load_default=None, about="The token of a one-time link, in place of a name and a password.")
    sign_on = fields.Nested(ProviderAnswerSchema, load_default=None)

    @validates_schema
    def _is_complete(self, data: Json, **_: Any) -> None:
        for field in ("name", "password"):
            if not (data["link"] or data["sign_on"] or data[field]):
                raise invalid(field, f"Enter your {field}.")


class SessionSchema(Schema):
    user = fields.Nested(UserSchema, allow_none=True)
    csrf = fields.String(
        allow_none=True, metadata={"description": "Send it as `X-CSRF-Token` with every change."}
    )
    needs_password = fields.Boolean(
        metadata={"description": "The user came by a one-time link, and has not set a password since."}
    )
    offers_sign_on = fields.Boolean(metadata={"description": "Single sign-on is set up."})
    uses_sign_on = fields.Boolean(
        metadata={"description": "The user signs in that way, and has no password."}
    )


class PasswordSchema(Schema):
    password = Text(
        required=True,
        about="At least 12 characters.",
        validate=validate.Length(min=12, error="Must be at least 12 characters."),
    )
    current = Text(
        load_default=None,
        about="Needed to change your own, unless you have none yet or came by a one-time link.",
    )
