"""Looking paths up on servers that may not say."""

import posixpath
from collections.abc import Iterable, Sequence
from enum import Enum

from packhorse.shared.errors import Code, Failure, FileFailure
from packhorse.shared.files.endpoint import Endpoint, Entry, Stat
from packhorse.shared.files.paths import numbered

_HIGHEST_NUMBER = 2**17


class Blank(Enum):
    ABSENT = "absent"
    UNKNOWN = "unknown"


Look = Entry | Blank


def look(endpoint: Endpoint, paths: Iterable[str]) -> dict[str, Look]:
    """What is at each path. Where the server forbids stat, its listing is asked."""
    ops = [Stat(path) for path in dict.fromkeys(paths)]
    endpoint.run(ops)
    looks: dict[str, Look] = {}
    unanswered: dict[str, set[str]] = {}
    for op in ops:
        if op.entry or (op.error and op.error.code is Code.NOT_FOUND):
            looks[op.path] = op.entry or Blank.ABSENT
        else:
            folder, name = posixpath.split(op.path)
            unanswered.setdefault(folder, set()).add(name)
    for folder, names in unanswered.items():
        for name, answer in _look_in_listing(endpoint, folder, names).items():
            looks[posixpath.join(folder, name)] = answer
    return looks


def _look_in_listing(endpoint: Endpoint, folder: str, names: set[str]) -> dict[str, Look]:
    try:
        listed = {name: entry for name, entry in endpoint.list(folder) if name in names}
    except FileFailure as failure:
        return dict.fromkeys(names, Blank.ABSENT if failure.code is Code.NOT_FOUND else Blank.UNKNOWN)
    # Many servers leave dot files out of their listings.
    return {name: listed.get(name, Blank.UNKNOWN if name[0] == "." else Blank.ABSENT) for name in names}


def free_names(endpoint: Endpoint, paths: Sequence[str], reserved: Iterable[str] = ()) -> list[str]:
    """Each path, or the first numbered form of it, that nothing is known to hold and that no other gets."""
    chosen: dict[int, str] = {}
    used, numbers = set(reserved), range(1)
    while len(chosen) < len(paths):
        open_paths = {index: path for index, path in enumerate(paths) if index not in chosen}
        looks = look(endpoint, [numbered(path, n) for path in set(open_paths.values()) for n in numbers])
        for index, path in open_paths.items():
            candidates = (numbered(path, n) for n in numbers)
            if free := next((c for c in candidates if c not in used and isinstance(looks[c], Blank)), None):
                chosen[index] = free
                used.add(free)
        # Doubling, because a name that comes daily is soon at a high number, and each look is a round trip.
        numbers = range(numbers.stop, numbers.stop * 2)
        if numbers.start > _HIGHEST_NUMBER:
            raise Failure(Code.NAME_TAKEN, f"Every number for {min(open_paths.values())} is taken.")
    return [chosen[index] for index in range(len(paths))]
