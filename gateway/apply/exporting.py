"""The stored definitions, or a selection of them, as a file that another installation can apply."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from marshmallow import Schema, fields

from gateway.api.access import caller
from gateway.api.context import services
from gateway.api.definitions import Definitions
from gateway.api.problems import invalid
from gateway.apply import queries, variables
from gateway.apply.kept import variant_of
from gateway.apply.kinds import KINDS
from gateway.apply.references import Identity, references
from shared.db.pool import Row, Tx
from shared.definitions.connections import TYPES
from shared.definitions.parsing import Json

# The agent that fills in `os_user`, and the key that has a `fingerprint`, may be others elsewhere.
_OF_THIS_INSTALLATION = ("os_user", "fingerprint")


@dataclass(frozen=True)
class Selection:
    job: tuple[str, ...]
    connection: tuple[str, ...]
    kind: tuple[str, ...]
    owner: tuple[str, ...]
    without: tuple[str, ...]


def export(tx: Tx, selection: Selection, with_variables: bool) -> Json:
    kinds = {
        plural: kind for plural, kind in KINDS.items() if caller().sees_all or caller().role in kind.writers
    }
    rows = {
        Identity(kind.noun, row.get("owner"), row["name"]): row
        for kind in kinds.values()
        for row in queries.all_visible(tx, kind)
    }
    documents = {each: _plain(KINDS[f"{each.noun}s"], row) for each, row in rows.items()}
    chosen = _with_references(_selected(selection, documents), documents)
    setup: Json = {"secret_variables": []} if with_variables else {}
    setup |= {plural: [] for plural in kinds}
    for each in sorted(chosen, key=lambda each: (each.name, each.owner or "")):
        if each.noun not in selection.without:
            plural, document = f"{each.noun}s", documents[each]
            if "user" in selection.without:
                document.pop("members", None)
            if with_variables:
                document, names = variables.for_file(each, document, _secrets(kinds[plural], rows[each]))
                setup["secret_variables"] += names
            setup[plural].append(document)
    setup.get("secret_variables", []).sort()
    return setup


def _selected(selection: Selection, known: Collection[Identity]) -> set[Identity]:
    owners = selection.owner
    eligible = {each for each in known if not owners or each.owner in owners}
    if idle := set(owners) - {each.owner for each in eligible}:
        raise invalid("owner", f"{min(idle)} owns nothing that you may export.")
    selected = {each for each in eligible if each.noun in selection.kind}
    for noun, names, among in (("job", selection.job, eligible), ("connection", selection.connection, known)):
        found = {each for each in among if each.noun == noun and each.name in names}
        if unknown := set(names) - {each.name for each in found}:
            raise invalid(noun, f"No {noun} that you may export is named {min(unknown)}.")
        selected |= found
    return selected if selection.job or selection.connection or selection.kind else eligible


def _with_references(selected: set[Identity], documents: Mapping[Identity, Json]) -> set[Identity]:
    reached, pending = set(selected), list(selected)
    while pending:
        each = pending.pop()
        new = {other for other in references(each, documents[each]) if other in documents} - reached
        reached |= new
        pending += new
    return reached


def _plain(kind: Definitions, row: Row) -> Json:
    """Its document, without secrets or defaults."""
    left_out = {*_secrets(kind, row), *_OF_THIS_INSTALLATION}
    document = {key: value for key, value in kind.document(row).items() if key not in left_out}
    if kind.noun == "key" and "armored" not in left_out:
        document.setdefault("armored", row["spec"]["public"])
    return _without_defaults(kind.schema(), document)


def _secrets(kind: Definitions, row: Row) -> list[str]:
    """The fields that hold one. If they can't be read, all that might."""
    names = list(kind.secrets(row))
    if kind.noun == "key":
        # What was entered as a partner's key is shown as it is, unless it claims to be more than that.
        is_private = row["spec"]["private"] or "PRIVATE KEY" in kind.document(row).get("armored", "")
        return (names or ["armored"]) if is_private else [name for name in names if name != "armored"]
    if kind.noun == "connection" and services().vault.try_open(row["secrets"]) is None:
        return TYPES[row["type"]].secret_names()
    return names


def _without_defaults(schema: Schema, document: Json) -> Json:
    declared = {field.data_key or name: field for name, field in variant_of(schema, document).fields.items()}
    return {
        key: _trimmed(declared[key], value)
        for key, value in document.items()
        if not _is_default(declared[key], value)
    }


def _is_default(field: fields.Field[Any], value: Any) -> bool:
    return bool(value == (field.load_default() if callable(field.load_default) else field.load_default))


def _trimmed(field: fields.Field[Any], value: Any) -> Any:
    if isinstance(field, fields.Nested) and isinstance(value, dict):
        return _without_defaults(field.schema, value)
    if isinstance(field, fields.List) and isinstance(value, list):
        return [_trimmed(field.inner, each) for each in value]
    return value
