"""Which files a target's `match` takes, and which names answer a delivery. Pure."""

import posixpath
import re
from collections.abc import Sequence

from shared.definitions import braces
from shared.definitions.templates import expand, fields_in, name_values
from shared.pickup.globs import Exclusions

# No file has a longer name, and an index could not hold one much longer.
_LONGEST_NAME = 300
_ANY_TEXT = "\0"


class Match:
    """A glob with no `/` is for the file's name. One with `/` is for its path below the source's folder."""

    def __init__(self, globs: Sequence[str]) -> None:
        self._takes_all = not globs
        self._globs = Exclusions([plain for glob in globs for plain in braces.expand(glob, ())], True)

    def takes(self, relative_path: str) -> bool:
        return self._takes_all or self._globs.cover(posixpath.basename(relative_path), relative_path)


def like_pattern(name: str) -> str:
    """For SQL's LIKE, and only this name in any case."""
    return re.sub(r"[\\%_]", r"\\\g<0>", name.lower())


def answer_patterns(template: str | None, delivered_path: str, suffix: str, seq: int | None) -> list[str]:
    """Some partners name an answer after the file as it came, and others after what they unpacked."""
    if template is None or (seq is None and "seq" in fields_in(template)):
        return []
    paths = dict.fromkeys([delivered_path, delivered_path.removesuffix(suffix)])
    names = [expand(template.replace("*", _ANY_TEXT), name_values(path) | {"seq": seq}) for path in paths]
    return [like_pattern(name).replace(_ANY_TEXT, "%") for name in names if len(name) <= _LONGEST_NAME]
