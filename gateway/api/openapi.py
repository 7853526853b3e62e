"""The OpenAPI document, made from the routes' schemas."""

from importlib.metadata import version
from typing import Any

from apispec.ext.marshmallow import MarshmallowPlugin
from apispec.ext.marshmallow.openapi import OpenAPIConverter
from flask import Flask, Response, current_app, jsonify
from flask_smorest import Api
from werkzeug.routing import BaseConverter, IntegerConverter, Map

from gateway.api import problems
from gateway.api.access import public
from gateway.api.schemas import OneOrSeveral, PlainOrObject, Tagged
from shared.bus import QUEUES
from shared.definitions.fields import LARGEST_ID
from shared.definitions.parsing import Json

PREFIX = "/api/v1"


class _IdConverter(IntegerConverter):
    regex = "[0-9]{1,19}"

    def __init__(self, url_map: Map) -> None:
        super().__init__(url_map, min=1, max=LARGEST_ID)


class _KeyConverter(BaseConverter):
    regex = "[0-9a-f]{32}"


class _QueueConverter(BaseConverter):
    regex = f"(?:{'|'.join(QUEUES)})"


class _Converter(OpenAPIConverter):
    def field2property(self, field: Any) -> Any:
        described = super().field2property(field)
        if isinstance(field, PlainOrObject):
            forms = [self.field2property(field.plain), self.resolve_nested_schema(field.schema)]  # type: ignore[no-untyped-call]
        elif isinstance(field, OneOrSeveral):
            forms = [self.field2property(field.one), self.field2property(field.several)]
        else:
            return described
        about = {key: value for key, value in described.items() if key != "type"}
        return about | {"anyOf": forms + [{"type": "null"}] * field.allow_none}

    def schema2jsonschema(self, schema: Any) -> Any:
        if isinstance(schema, Tagged):
            return {"oneOf": [self.resolve_nested_schema(variant) for variant in schema.variants.values()]}  # type: ignore[no-untyped-call]
        return super().schema2jsonschema(schema)  # type: ignore[no-untyped-call]


class _Plugin(MarshmallowPlugin):
    Converter = _Converter


class _Api(Api):  # type: ignore[misc]
    ERROR_SCHEMA = problems.ProblemSchema


def create_api(app: Flask) -> Api:
    app.url_map.converters.update(id=_IdConverter, key=_KeyConverter, queue=_QueueConverter)
    about = {"title": "Packhorse", "version": version("packhorse"), "openapi_version": "3.1.0"}
    api = _Api(app, spec_kwargs=about | {"marshmallow_plugin": _Plugin(), "security": [{"token": []}]})
    api.register_converter(_IdConverter, lambda _: {"type": "integer", "minimum": 1, "maximum": LARGEST_ID})
    api.register_converter(_KeyConverter, lambda _: {"type": "string", "pattern": f"^{_KeyConverter.regex}$"})
    api.register_converter(_QueueConverter, lambda _: {"type": "string", "enum": list(QUEUES)})
    api.spec.components.security_scheme("token", {"type": "http", "scheme": "bearer"})

    @app.get(f"{PREFIX}/openapi.json")
    @public
    def serve_document() -> Response:
        return jsonify(document())

    app.extensions["openapi"] = api.spec
    return api


def document() -> Json:
    return _with_problem_media_type(current_app.extensions["openapi"].to_dict())


def _with_problem_media_type(document: Json) -> Json:
    content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    errors = {
        name: reply | {"content": content} for name, reply in document["components"]["responses"].items()
    }
    return document | {"components": document["components"] | {"responses": errors}}
