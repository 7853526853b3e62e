"""Refuses a job that would take its own deliveries, or remove the same files as another job.

Each refusal rests on an example: a path that both ends would match.
"""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from gateway.api.ownership import is_owned
from gateway.api.problems import invalid
from shared.db import jump_hosts
from shared.db.pool import Row, Tx
from shared.definitions import braces, layer_names
from shared.definitions.connections import read_connection
from shared.definitions.connections.base import FileConnection
from shared.definitions.layers import LayerSpec
from shared.definitions.matching import Match
from shared.definitions.parsing import parse
from shared.definitions.steps import MailboxSource, Source, Target
from shared.definitions.templates import Naming
from shared.endpoints.paths import tidy
from shared.errors import FileFailure
from shared.pickup.globs import folder_of
from shared.pickup.selection import Selection

# Two saves at once could each add one half of an overlap.
_LOCK = "SELECT pg_advisory_xact_lock(hashtext('packhorse overlaps'))"
_AGENT = "CASE WHEN s.by_agent THEN concat_ws(' ', 'agent', j.owner_id, lower(s.spec->>'host')) END"
_STEPS = f"""
    SELECT s.kind, s.name, s.spec, s.by_agent, s.job_id, j.name AS job, j.owner_id, u.name AS owner,
           j.spec->>'timezone' AS timezone, c.spec->>'root' AS root, {_AGENT} AS agent, now(),
           to_jsonb(c) - 'secrets' AS connection
    FROM steps s JOIN jobs j ON j.id = s.job_id JOIN users u ON u.id = j.owner_id
    LEFT JOIN connections c ON c.id = s.connection_id
    WHERE j.active AND s.removed_at IS NULL"""
_OF_JOB = f"{_STEPS} AND j.id = %s ORDER BY s.position"
_REMOVES = "(s.spec->>'after_pickup' <> 'keep' OR s.spec->>'type' = 'mailbox')"
_REMOVERS = f"""{_STEPS} AND {_REMOVES} AND s.spec->>'path' IS NOT NULL
                AND (s.connection_id = ANY(%s) OR {_AGENT} = %s)"""
_CONNECTIONS_OF_REMOVERS = f"""
    SELECT id, name, type, spec, via_id FROM connections
    WHERE id IN (SELECT connection_id FROM steps s WHERE removed_at IS NULL AND {_REMOVES})"""
_JOBS_ON_CONNECTION = "SELECT DISTINCT job_id FROM steps WHERE connection_id = %s ORDER BY job_id"


@dataclass(frozen=True)
class _Overlap:
    job: str
    field: str
    message: str


class Removers:
    """The sources that remove what they take. Each server's are read once, however many jobs are checked."""

    def __init__(self, tx: Tx) -> None:
        self._tx = tx
        self._by_server: dict[str, tuple[list[str], dict[str, list[Row]]]] = {}

    def near(self, source: Row, server: str) -> Iterator[Row]:
        """Those of other jobs, in the folders above and below this source's."""
        if server not in self._by_server:
            found = defaultdict(list)
            for step in self._tx.execute(_REMOVERS, [self._connections.get(server, []), source["agent"]]):
                found[_folder(step)].append(step)
            self._by_server[server] = sorted(found), found
        (folders, steps), own = self._by_server[server], _folder(source)
        below = folders[bisect_left(folders, own) : bisect_left(folders, own + "\U0010ffff")]
        for folder in [*(own[:length] for length in range(len(own))), *below]:
            yield from (step for step in steps.get(folder, []) if step["job_id"] != source["job_id"])

    @cached_property
    def _connections(self) -> dict[str, list[int]]:
        self._tx.execute(_LOCK)
        by_server = defaultdict(list)
        for connection in self._tx.execute(_CONNECTIONS_OF_REMOVERS).fetchall():
            by_server[_server(self._tx, connection)].append(connection["id"])
        return by_server


def check_job(tx: Tx, job_id: int, removers: Removers | None = None) -> None:
    """Call it once the job is stored. One that is not active takes nothing, and so passes."""
    for overlap in _overlaps(tx, job_id, removers or Removers(tx)):
        raise invalid(overlap.field, overlap.message)


def check_jobs_on(tx: Tx, connection_id: int) -> None:
    """Call it once the connection leads somewhere else."""
    removers = Removers(tx)
    for job in tx.execute(_JOBS_ON_CONNECTION, [connection_id]).fetchall():
        for overlap in _overlaps(tx, job["job_id"], removers):
            raise invalid("root", f"For the job {overlap.job}: {overlap.message}")


class _SearchedFolder:
    """A source, in paths that hold for its whole server."""

    def __init__(self, step: Row) -> None:
        self._root = step["root"]
        spec = step["spec"] | {"path": _path_of(step)}
        self.source = parse(MailboxSource, spec).as_search() if _is_mailbox(step) else parse(Source, spec)
        self.selection = Selection(self.source, [step["now"].astimezone(ZoneInfo(step["timezone"]))])
        self.patterns = [_on_server(self._root, pattern) for pattern in self.selection.glob.patterns]

    def narrowed(self, match: Sequence[str]) -> list[str]:
        """Its patterns, and patterns for those of its files that a target's `match` takes."""
        top = _on_server(self._root, folder_of(self.source.path))
        globs = [plain for glob in match for plain in braces.expand(glob, ())]
        return [*self.patterns, *(posixpath.join(top, glob) for glob in globs)]

    def own_path(self, on_server: str) -> str | None:
        """How the source spells this path, if it would take it."""
        top = posixpath.join(_on_server(self._root, ""), "")
        if not on_server.startswith(top):
            return None
        path = on_server.removeprefix(top)
        if self._root and self.source.path.startswith("/"):
            path = "/" + path
        return path if self.selection.takes(path) else None


def _overlaps(tx: Tx, job_id: int, removers: Removers) -> Iterator[_Overlap]:
    steps = tx.execute(_OF_JOB, [job_id]).fetchall()
    if not steps or not steps[0]["spec"].get("path"):
        return
    step, source = steps[0], _SearchedFolder(steps[0])
    server = step["agent"] or _server(tx, step["connection"])
    layers = [parse(LayerSpec, layer) for each in steps for layer in each["spec"].get("unpack", [])]
    for position, target in enumerate(each for each in steps if each["kind"] == "delivery"):
        # No job takes what has been delivered to a mailbox.
        is_searched = _server(tx, target["connection"]) == server and not _is_mailbox(step)
        if step["by_agent"] and target["connection"]["type"] == "agent":
            is_searched = (step["spec"]["host"] or "").lower() == target["connection"]["spec"]["host"].lower()
            target["root"] = target["root"].replace("\\", "/")
        if is_searched and (path := _taken_back(source, layers, target)):
            message = (
                f"The target {target['name']} lies inside the source {step['spec']['path']}, "
                f"which would take back a delivery such as {path}."
            )
            yield _Overlap(step["job"], f"targets.{position}.path", message)
    if source.source.after_pickup == "keep":
        return
    for other in removers.near(step, server):
        if path := _taken_by_both(source, _SearchedFolder(other)):
            may_know = is_owned(other["owner_id"])
            job = f"The job {other['job']}" if may_know else f"A job of {other['owner']}'s"
            message = (
                f"{job} also takes and removes files such as {path}, so both would send them. "
                "Give one job both targets, narrow a path, or pause the other job."
            )
            yield _Overlap(step["job"], "source.path", message)


def _is_mailbox(source: Row) -> bool:
    return bool(source["spec"]["type"] == "mailbox")


def _server(tx: Tx, connection: Row) -> str:
    if connection["type"] == "mailbox":
        return f"mailbox {connection['id']}"
    route = jump_hosts.as_settings(jump_hosts.chain(tx, connection["via_id"]))
    return read_connection(connection | connection["spec"] | route).expect(FileConnection).server


def _taken_back(source: _SearchedFolder, layers: list[LayerSpec], step: Row) -> str | None:
    target, naming = parse(Target, step["spec"]), Naming(step["job"], step["timezone"])
    if source.source.ready_marker not in (None, target.ready_marker):
        return None
    now: datetime = step["now"]
    match, signature = Match(target.match), layer_names.signature_suffix(target.pack)
    for taken in filter(
        None, map(source.own_path, _examples(source.patterns, source.narrowed(target.match)))
    ):
        relative_path = layer_names.unpacked_path(layers, source.selection.glob.relative_path(taken))
        # A zip may hold a file of any name.
        if "*" not in relative_path and not match.takes(relative_path):
            continue
        with suppress(FileFailure):
            sent = naming.path(
                target.path, relative_path.replace("*", "x"), 1, now, now, target.numbering.start
            )
            sent = _on_server(step["root"], sent + layer_names.suffix(target.pack))
            if path := source.own_path(sent) or (signature and source.own_path(sent + signature)):
                return path
    return None


def _taken_by_both(one: _SearchedFolder, other: _SearchedFolder) -> str | None:
    if None not in (markers := {one.source.ready_marker, other.source.ready_marker}) and len(markers) > 1:
        return None
    examples = _examples(one.patterns, other.patterns)
    return next((path for each in examples if other.own_path(each) and (path := one.own_path(each))), None)


def _examples(patterns: list[str], others: list[str]) -> Iterator[str]:
    """Paths that may match one of each: either's folder, with either's name or with a blend of the two."""
    (folders, names), (other_folders, other_names) = (
        map(dict.fromkeys, zip(*map(posixpath.split, each), strict=True)) for each in (patterns, others)
    )
    blends = [_blend(name, other) for name in names for other in other_names]
    filled = dict.fromkeys(re.sub(r"\*+|\?", "x", name) for name in [*names, *other_names, *blends])
    for folder in folders | other_folders:
        plain = "/".join(re.sub(r"\*+|\?", "x", part) for part in folder.split("/") if part != "**")
        yield from (posixpath.join(plain, name) for name in filled)


def _blend(one: str, other: str) -> str:
    """`a*` and `*.csv` make `a*.csv`."""
    start = max(one.partition("*")[0], other.partition("*")[0], key=len)
    end = max(one.rpartition("*")[2], other.rpartition("*")[2], key=len)
    middles = (pattern.partition("*")[2].rpartition("*")[0] for pattern in (one, other))
    return "*".join([start, *filter(None, middles), end])


def _folder(source: Row) -> str:
    return _on_server(source["root"], folder_of(_path_of(source)))


def _path_of(source: Row) -> str:
    path: str = source["spec"]["path"]
    if _is_mailbox(source):
        return path.lstrip("/") or "*"
    return path.replace("\\", "/") if source["by_agent"] else path


def _on_server(root: str | None, path: str) -> str:
    return posixpath.normpath(f"{root}/{path}").replace("//", "/") if root else tidy(path)
