"""What packing and unpacking do to a file's name."""

import posixpath
from collections.abc import Iterable

from shared.definitions.layers import LayerSpec

# Unless a layer has its own `suffix`, packing adds the first, and unpacking takes off any.
_SUFFIXES = {"zip": (".zip",), "gzip": (".gz",), "pgp": (".pgp", ".gpg", ".asc"), "text": ("",)}
_SIGNATURE = ".sig"


def suffix(layers: Iterable[LayerSpec]) -> str:
    """What packing adds to the name."""
    return "".join(_suffixes(layer)[0] for layer in layers)


def signature_suffix(layers: Iterable[LayerSpec]) -> str | None:
    """What the name of a detached signature adds to the packed file's, or None if there is no such file."""
    return next((layer.suffix or _SIGNATURE for layer in layers if layer.detached), None)


def unpacked_path(layers: Iterable[LayerSpec], path: str) -> str:
    """Only a zip itself knows its members' names, so `*` stands for them."""
    for layer in layers:
        folder, name = posixpath.split(path)
        if layer.type == "zip":
            path = posixpath.join(folder, "*")
        elif ending := next((each for each in _suffixes(layer) if _has_suffix(name, each)), None):
            path = path[: -len(ending)]
    return path


def signed_path(layers: Iterable[LayerSpec], path: str) -> str | None:
    """If this is the path of a detached signature, that of the file which it signs."""
    ending = next(filter(path.endswith, _signature_endings(layers)), None)
    return path[: -len(ending)] if ending and _has_suffix(posixpath.basename(path), ending) else None


def signature_paths(layers: Iterable[LayerSpec], path: str) -> list[str]:
    """Where a file's detached signature may lie."""
    return [path + ending for ending in _signature_endings(layers)]


def _signature_endings(layers: Iterable[LayerSpec]) -> list[str]:
    ending = signature_suffix(layers)
    return list(dict.fromkeys([ending, ending.lower(), ending.upper()])) if ending else []


def _has_suffix(name: str, ending: str) -> bool:
    """In any case, and only if a name would be left without it."""
    stem, end = name[: -len(ending)], name[-len(ending) :]
    return bool(stem.strip(".")) and end.lower() == ending.lower()


def _suffixes(layer: LayerSpec) -> tuple[str, ...]:
    if layer.detached:
        return ("",)
    return _SUFFIXES[layer.type] if layer.suffix is None else (layer.suffix,)
