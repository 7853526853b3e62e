"""Where a job's document has its layers, and the rules for their order."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from gateway.api.problems import invalid
from shared.definitions.parsing import Json


@dataclass(frozen=True)
class LayerList:
    place: str
    """Like `targets.0.pack`."""
    direction: Literal["pack", "unpack"]
    layers: list[Json]
    target: Json | None = None

    def placed(self) -> list[tuple[str, Json]]:
        return [(f"{self.place}.{position}", layer) for position, layer in enumerate(self.layers)]


def lists_of(document: Json) -> Iterator[LayerList]:
    yield LayerList("source.unpack", "unpack", document["source"].get("unpack", []))
    for position, target in enumerate(document["targets"]):
        yield LayerList(f"targets.{position}.pack", "pack", target["pack"], target)


def check_order(document: Json) -> None:
    for each in lists_of(document):
        outwards = each.placed() if each.direction == "pack" else each.placed()[::-1]
        for (inner_place, inner), (outer_place, outer) in pairwise(outwards):
            if inner.get("detached"):
                message = "Must be the outermost layer: the last of pack, or the first of unpack."
                raise invalid(f"{inner_place}.detached", message)
            if outer["type"] == "text" and not _may_be_text(inner):
                side = "before" if each.direction == "pack" else "after"
                message = f"The bytes of a {inner['type']} layer are no text. Put this layer {side} it."
                raise invalid(f"{outer_place}.type", message)


def _may_be_text(layer: Json) -> bool:
    """Unpacking has no `armor`, since it reads either form."""
    return bool(layer["type"] == "text" or (layer["type"] == "pgp" and layer.get("armor", True)))
