"""The other definitions that a document names. The document may be as it was typed, mistakes and all."""

from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from shared.definitions.parsing import Json

_OWNED = ("import", "counter", "key", "job")
# By kind: the paths to the names that it holds, by their kind. A path goes through each entry of a list.
_PATHS = {
    "team": {"user": ["members"]},
    "connection": {"connection": ["via"], "user": ["users"], "team": ["users"]},
    "import": {"connection": ["connection"]},
    "job": {
        "connection": ["source.connection", "targets.connection", "checks.connection", "webhooks"],
        "import": ["import"],
        "counter": ["counter"],
        "key": ["source.unpack.key", "source.unpack.verify", "targets.pack.key", "targets.pack.sign"],
        "job": ["run_on_failure", "run_on_success", "targets.acknowledgement.job"],
    },
}


class Identity(NamedTuple):
    noun: str
    owner: str | None
    name: str


def references(identity: Identity, document: Json) -> Iterator[Identity]:
    """A name that may be a user's or a team's comes as both."""
    if identity.owner:
        yield from (Identity(noun, None, identity.owner) for noun in ("user", "team"))
    for noun, paths in _PATHS.get(identity.noun, {}).items():
        for path in paths:
            for name in values_at(document, *path.split(".")):
                if isinstance(name, str):
                    yield Identity(noun, identity.owner if noun in _OWNED else None, name.strip())


def in_order(documents: Mapping[Identity, Json]) -> list[Identity]:
    """Each after those that it names. Raises CycleError."""
    graph = {
        identity: [other for other in references(identity, document) if other in documents]
        for identity, document in documents.items()
    }
    return list(TopologicalSorter(graph).static_order())


def values_at(value: Any, *path: str) -> Iterator[Any]:
    if isinstance(value, list):
        for each in value:
            yield from values_at(each, *path)
    elif not path:
        yield value
    elif isinstance(value, dict):
        yield from values_at(value.get(path[0]), *path[1:])
