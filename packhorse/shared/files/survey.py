"""One look at a source: which files it offers."""

import posixpath
from collections.abc import Collection
from dataclasses import dataclass, field

from packhorse.shared.errors import Code, Failure, FileFailure
from packhorse.shared.files.endpoint import Endpoint, Entry
from packhorse.shared.files.globs import Exclusions, Glob, States
from packhorse.shared.files.looks import Blank, look
from packhorse.shared.files.paths import OWN_PREFIX
from packhorse.shared.model import Source
from packhorse.shared.templates import marker_for

MOST_ENTRIES = 2_000_000
DEEPEST = 64


@dataclass
class Survey:
    ready: dict[str, Entry] = field(default_factory=dict)
    """The files that match, are not excluded, and have their marker."""
    listed: set[str] = field(default_factory=set)
    failures: dict[str, FileFailure] = field(default_factory=dict)
    """The subfolders that could not be read."""


def survey(endpoint: Endpoint, source: Source, unmarked: Collection[str] = ()) -> Survey:
    """The `unmarked` paths need no marker, as a clean-up that has not finished took theirs away."""
    glob, found = Glob(source.path, source.ignore_case), Survey()
    if not (glob.is_literal and _look_at_one(endpoint, source, glob, found)):
        # A file that is asked for by name is wanted, whatever it is called.
        _walk(
            endpoint, glob, Exclusions(() if glob.is_literal else source.exclude, source.ignore_case), found
        )
    _resolve(endpoint, found)
    if source.ready_marker:
        markers = {path: marker_for(source.ready_marker, path) for path in found.ready}
        are_markers = set(markers.values())
        found.ready = {
            path: entry
            for path, entry in found.ready.items()
            if (markers[path] in found.listed or path in unmarked) and path not in are_markers
        }
    return found


def _look_at_one(endpoint: Endpoint, source: Source, glob: Glob, found: Survey) -> bool:
    """Spare the listing, which may be long or forbidden. False if only a listing can tell."""
    marker = [marker_for(source.ready_marker, glob.pattern)] if source.ready_marker else []
    looks = look(endpoint, [glob.pattern, *marker])
    entry = looks[glob.pattern]
    if isinstance(entry, Blank):
        return False
    if entry.kind == "folder":
        raise Failure(Code.BAD_PATH, f"{glob.pattern} is a folder. For its files, write {glob.pattern}/*")
    found.ready[glob.pattern] = entry
    found.listed.update(path for path, answer in looks.items() if isinstance(answer, Entry))
    return True


def _walk(endpoint: Endpoint, glob: Glob, exclusions: Exclusions, found: Survey) -> None:
    folders: list[tuple[str, States, int]] = [(glob.folder, glob.start(), 0)]
    while folders:
        folder, states, depth = folders.pop()
        prefix = posixpath.join(folder, "")
        try:
            if depth > DEEPEST:
                raise FileFailure(Code.BAD_PATH, f"{folder} lies more than {DEEPEST} folders deep.")
            for name, entry in endpoint.list(folder):
                path = prefix + name
                found.listed.add(path)
                if len(found.listed) > MOST_ENTRIES:
                    raise Failure(Code.BAD_PATH, f"The source's folders hold over {MOST_ENTRIES:,} entries.")
                if name.startswith(OWN_PREFIX) or exclusions.cover(name, glob.below(path)):
                    continue
                if entry.kind != "folder":
                    if glob.accepts(states, name):
                        found.ready[path] = entry
                elif inside := glob.enter(states, name):
                    folders.append((path, inside, depth + 1))
        except FileFailure as failure:
            if depth == 0:
                raise
            if failure.code is not Code.NOT_FOUND:
                found.failures[folder] = failure


def _resolve(endpoint: Endpoint, found: Survey) -> None:
    """Follow links to files, ask for the sizes that the listing left out, and drop what is no file."""
    vague = [path for path, entry in found.ready.items() if entry.kind == "link" or entry.size is None]
    found.ready.update(
        (path, entry) for path, entry in look(endpoint, vague).items() if isinstance(entry, Entry)
    )
    found.ready = {path: entry for path, entry in found.ready.items() if entry.kind == "file"}
