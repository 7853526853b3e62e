"""Expands a job's templates for one file."""

from datetime import datetime
from zoneinfo import ZoneInfo

from packhorse.shared import templates
from packhorse.shared.db.pool import Row
from packhorse.shared.files.paths import tidy


def path_for(template: str, job: Row, below: str, file_id: int, arrived_at: datetime) -> str:
    arrived = arrived_at.astimezone(ZoneInfo(job["spec"]["timezone"]))
    return tidy(templates.expand(template, templates.file_values(below, job["name"], file_id, arrived)))
