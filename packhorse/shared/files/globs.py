"""A source's `path`: `*` and `?` within a name, and `**` for any depth of folders. `[` is plain."""

import fnmatch
import posixpath
import re
from collections.abc import Iterable

from packhorse.shared.files.paths import tidy

States = frozenset[int]


class Glob:
    """Matches a name at a time, so that a search enters only the folders that could hold a match."""

    def __init__(self, path: str, ignore_case: bool = False) -> None:
        pattern = tidy(path + "*" if path.endswith("/") else path)
        self.is_literal = not _has_wildcard(pattern)
        self.pattern = pattern
        self.folder = posixpath.dirname(pattern)
        while _has_wildcard(self.folder):
            self.folder = posixpath.dirname(self.folder)
        parts = self.below(pattern).split("/")
        if parts[-1] == "**":
            parts.append("*")
        self._parts = [None if part == "**" else _compile(part, ignore_case) for part in parts]

    def below(self, path: str) -> str:
        return path.removeprefix(self.folder).lstrip("/")

    def start(self) -> States:
        return self._with_skips([0])

    def enter(self, states: States, folder_name: str) -> States:
        """Empty if nothing in that folder can match."""
        stay = [n for n in states if self._parts[n] is None]
        move = [n + 1 for n in states if n < len(self._parts) - 1 and self._fits(n, folder_name)]
        return self._with_skips(stay + move)

    def accepts(self, states: States, name: str) -> bool:
        last = len(self._parts) - 1
        return last in states and self._fits(last, name)

    def matches(self, path: str) -> bool:
        if self.folder and not path.startswith(self.folder.rstrip("/") + "/"):
            return False
        *folders, name = self.below(path).split("/")
        states = self.start()
        for folder in folders:
            states = self.enter(states, folder)
        return self.accepts(states, name)

    def _fits(self, state: int, name: str) -> bool:
        part = self._parts[state]
        return part is not None and part.match(name) is not None

    def _with_skips(self, states: Iterable[int]) -> States:
        reached = set()
        for state in states:
            reached.add(state)
            while self._parts[state] is None:
                state += 1
                reached.add(state)
        return frozenset(reached)


class Exclusions:
    """A glob with no `/` names files and folders at any depth; one with `/` is below the source's folder."""

    def __init__(self, globs: Iterable[str], ignore_case: bool) -> None:
        trimmed = [glob.strip("/") for glob in globs]
        names = [_compile(glob, ignore_case).pattern for glob in trimmed if "/" not in glob]
        self._names = re.compile("|".join(names) or "(?!)", re.IGNORECASE if ignore_case else 0)
        self._paths = [Glob(glob, ignore_case) for glob in trimmed if "/" in glob]

    def cover(self, name: str, below: str) -> bool:
        return self._names.match(name) is not None or any(glob.matches(below) for glob in self._paths)


def _has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text


def _compile(part: str, ignore_case: bool) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(part.replace("[", "[[]")), re.IGNORECASE if ignore_case else 0)
