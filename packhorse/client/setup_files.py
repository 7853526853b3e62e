"""Several files of definitions as one document, which remembers the file that each item came from."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

import click

from packhorse.client.exits import Exit, Stop
from packhorse.client.setup_file import LARGEST, SetupFile
from shared.definitions.parsing import Json

_SUFFIXES = (".yaml", ".yml", ".json")


class SetupFiles:
    def __init__(self, paths: Sequence[str]) -> None:
        self._files = _read_all(paths)
        self.unset_variables = {name for file in self._files for name in file.unset_variables}
        self._origins: dict[str, list[tuple[SetupFile, int]]] = defaultdict(list)
        self.document: Json = {}
        for file in self._files:
            for plural, items in file.document.items():
                self.document.setdefault(plural, []).extend(items)
                self._origins[plural] += [(file, position) for position in range(len(items))]
        if mistakes := [*self._repeated_names(), *self._rival_projects()]:
            raise Stop(Exit.MISTAKE, *mistakes)
        self.document["project"] = next((file.project for file in self._files if file.project), None)

    def describe(self, field: str, message: str) -> str:
        """A mistake in the document's `field`, such as `jobs.7.source`, under the name of its own file."""
        plural, *rest = field.split(".")
        if rest and rest[0].isdecimal() and int(rest[0]) < len(self._origins[plural]):
            file, position = self._origins[plural][int(rest[0])]
            return file.describe((plural, str(position), *rest[1:]), message)
        for file in self._files:
            if field in file.document or (field == "project" and file.project):
                return file.describe((field,), message)
        return message if plural in ("prune", "project") else f"{field}: {message}"

    def _repeated_names(self) -> Iterator[str]:
        """The gateway would refuse them too, but can't name the other file."""
        first_seen: dict[tuple[str, str, str], SetupFile] = {}
        for plural, origins in self._origins.items():
            for item, (file, position) in zip(self.document[plural], origins, strict=True):
                if isinstance(item, dict) and isinstance(item.get("name"), str):
                    key = plural, str(item.get("owner") or ""), item["name"].strip()
                    if key in first_seen:
                        message = f"Is also defined in {first_seen[key].name}."
                        yield file.describe((plural, str(position)), message)
                    first_seen.setdefault(key, file)

    def _rival_projects(self) -> Iterator[str]:
        named = [file for file in self._files if file.project]
        for file in named:
            if file.project != named[0].project:
                message = (
                    f"{named[0].name} names the project {named[0].project}. Apply one project at a time."
                )
                yield file.describe(("project",), message)


def _read_all(paths: Sequence[str]) -> list[SetupFile]:
    files, mistakes = [], []
    try:
        # A file that is reached twice, by name and through its folder, counts once.
        names = {os.path.realpath(name): name for path in paths for name in _files_at(path)}
        for name in names.values():
            with click.open_file(name, "rb") as stream:
                raw = stream.read(LARGEST + 1)
            try:
                files.append(SetupFile("<stdin>" if name == "-" else name, raw))
            except Stop as stop:
                mistakes += stop.message.split("\n")
    except OSError as error:
        mistakes.append(f"{error.filename}: {error.strerror}.")
    if mistakes:
        raise Stop(Exit.MISTAKE, *mistakes)
    return files


def _files_at(path: str) -> list[str]:
    if path == "-" or not Path(path).is_dir():
        return [path]
    found, visited = [], set()
    # A folder that can't be listed must not pass for an empty one, whose definitions would be pruned.
    for folder, folders, names in os.walk(path, onerror=_raise, followlinks=True):
        is_new = (real := os.path.realpath(folder)) not in visited
        visited.add(real)
        folders[:] = sorted(name for name in folders if is_new and not name.startswith("."))
        found += [str(Path(folder, name)) for name in sorted(names) if is_new and _holds_definitions(name)]
    if not found:
        raise Stop(Exit.MISTAKE, f"{path}: Holds no .yaml, .yml or .json file.")
    return found


def _holds_definitions(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".")


def _raise(error: OSError) -> NoReturn:
    raise error
