"""A sink's values as they travel between a site agent and the gateway."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import datetime

from packhorse.shared.files.endpoint import Entry
from packhorse.shared.files.sink import Found, Sighting
from packhorse.shared.model import Json

MOST_NOTED = 1000
"""The most paths or keys in one list of a request."""


def found_as_json(found: Found) -> Json:
    return {
        "location": found.location,
        "path": found.path,
        "size": found.entry.size,
        "mtime": found.entry.mtime,
    }


def found_from_json(found: Json) -> Found:
    return Found(found["location"], found["path"], Entry("file", found["size"], found["mtime"]))


def sightings_as_json(sightings: Mapping[str, Sighting]) -> list[Json]:
    return [{"path": path, **asdict(sighting)} for path, sighting in sightings.items()]


def sightings_from_json(listed: Iterable[Json]) -> dict[str, Sighting]:
    sightings = {}
    for fields in map(dict, listed):
        if isinstance(fields["arrived_at"], str):
            fields["arrived_at"] = datetime.fromisoformat(fields["arrived_at"])
        path = fields.pop("path")
        sightings[path] = Sighting(**fields)
    return sightings
