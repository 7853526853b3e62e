"""Refuses the paths of a job that can never work at their connection."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import PureWindowsPath

from gateway.api.problems import invalid
from shared.definitions import braces, templates
from shared.definitions.connections.smb import FORBIDDEN_IN_NAMES
from shared.definitions.parsing import Json

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://[^/]*/*(?P<path>.*)")
_SLASHES_ONLY = ("smb", "agent", "s3", "azure_blob")
_ANY_DAY = datetime(2001, 2, 3, tzinfo=UTC)
_ANY_FILE = dict.fromkeys(templates.TARGET_FIELDS, "a") | {"date": _ANY_DAY, "sent": _ANY_DAY}


def paths_of(step: Json) -> dict[str, str]:
    """By field."""
    own = {name: step[name] for name in ("path", "move_to", "ready_marker") if step.get(name)}
    return own | {f"exclude.{n}": glob for n, glob in enumerate(step.get("exclude") or ())}


def check_paths(field: str, paths: Mapping[str, str], type: str | None, root: str | None) -> None:
    """`field` names the step in the job. `type` and `root` are its connection's, if it has one."""
    is_windows = type == "smb" or (type == "agent" and PureWindowsPath(root or "").is_absolute())
    for name, path in paths.items():
        is_glob = field == "source" and name not in ("move_to", "ready_marker")
        fault = _url_fault(path)
        if type in _SLASHES_ONLY:
            fault = fault or _backslash_fault(path)
        if is_windows:
            fault = fault or _windows_fault(path, is_glob)
        if fault:
            raise invalid(f"{field}.{name}", fault)


def _url_fault(path: str) -> str | None:
    if not (url := _URL.match(path)):
        return None
    return (
        "Must be a path, not a URL. The connection names the server, and any bucket, container, share or "
        f"root folder. Write only what comes after those, like {url['path'] or './'}"
    )


def _backslash_fault(path: str) -> str | None:
    if re.match(r"\\\\|[A-Za-z]:\\", path):
        return "Write only the part below the connection's share or root folder, with / between folders."
    if "\\" in path:
        return "Write / between folders, not a backslash: " + path.replace("\\", "/")
    return None


def _windows_fault(path: str, is_glob: bool) -> str | None:
    if is_glob:
        examples = [re.sub(r"[*?]", "a", glob) for glob in braces.expand(path, [_ANY_DAY])]
    else:
        examples = [templates.expand(path, _ANY_FILE)]
    for name in "/".join(examples).split("/"):
        if forbidden := FORBIDDEN_IN_NAMES.search(name):
            return f"Windows forbids the character {forbidden[0]} in a name."
        if name != "." and name.endswith((".", " ")):
            return "Windows forbids a name that ends in a dot or a space."
    return None
