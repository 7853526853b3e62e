from marshmallow import fields

from packhorse.gateway.api.fields import Line, Name, choice
from packhorse.gateway.api.schemas import Document


class Table(Line):
    def clean(self, text: str) -> str:
        parts = super().clean(text).split(".")
        if len(parts) > 2 or not all(0 < len(part.encode()) <= 63 for part in parts):
            raise ValueError("Write it as table or schema.table, each at most 63 bytes long.")
        return text.strip()


class ImportSchema(Document):
    id = fields.Integer(dump_only=True)
    name = Name(required=True)
    owner = Name(load_default=None)
    connection = Name(required=True)
    table = Table(required=True)
    mode = choice("append", required=True)
