"""Unlike an edit, these touch nothing but the pause. So they work on a definition that could not be saved."""

from gateway.api.access import allow
from gateway.api.context import transaction
from gateway.api.parsing import Blueprint
from gateway.api.problems import invalid
from gateway.audit import trail
from gateway.connections.queries import Connections
from gateway.jobs.dates import in_zone
from gateway.jobs.queries import Jobs, target_named
from gateway.pauses import fields, queries
from gateway.pauses.schemas import ConnectionPauseSchema, TargetPauseSchema
from shared.db.pool import Row, Tx, now
from shared.definitions.parsing import Json

blueprint = Blueprint("pauses", __name__)
connections, jobs = Connections(), Jobs()


@blueprint.route("/connections/<id:id>/pause")
@blueprint.response(200, ConnectionPauseSchema)
def read_pause(id: int) -> Json:
    """Tell whether a connection is paused, and list the jobs that a pause of it touches."""
    with transaction() as tx:
        return fields.shown(connections.get(tx, id)) | queries.touched(tx, id)


@blueprint.route("/connections/<id:id>/pause", methods=["PUT"])
@allow("admin")
@blueprint.arguments(ConnectionPauseSchema)
@blueprint.response(200, ConnectionPauseSchema)
def pause_connection(asked: Json, id: int) -> Json:
    """Pause or resume a connection, and list the jobs that this touches."""
    with transaction() as tx:
        connection = connections.get(tx, id, lock=True)
        _store(tx, "connections", id, asked, "UTC")
        pause = fields.shown(connections.get(tx, id))
        _record(tx, "connection", connection, fields.shown(connection), pause)
        return pause | queries.touched(tx, id)


@blueprint.route("/jobs/<id:id>/target-pause", methods=["PUT"])
@blueprint.arguments(TargetPauseSchema)
@blueprint.response(200, TargetPauseSchema)
def pause_target(asked: Json, id: int) -> Json:
    """Pause or resume one of a job's targets."""
    name = asked.pop("target")
    with transaction() as tx:
        job = jobs.get(tx, id, lock=True)
        target = target_named(job, name)
        _store(tx, "steps", target["id"], asked, job["spec"]["timezone"])
        pause = fields.shown(target_named(jobs.get(tx, id), name))
        _record(tx, "job", job, fields.shown(target), pause, target=name)
        return pause | {"target": name}


def _store(tx: Tx, table: fields.Table, id: int, asked: Json, zone: str) -> None:
    """A file may hold a time that has passed, but here that can only be a mistake."""
    if not asked:
        raise invalid("paused", "Give paused, or paused_until.")
    if asked.get("paused_until") and in_zone(asked["paused_until"], zone) <= now(tx):
        raise invalid("paused_until", "This time has passed.")
    fields.store(tx, table, id, asked, zone)


def _record(tx: Tx, noun: str, row: Row, before: Json, after: Json, **details: str) -> None:
    if changes := trail.changes_between(before, after):
        # So that `If-Match` stops a reply that was read before the pause from undoing it.
        tx.execute(f"UPDATE {noun}s SET version = version + 1 WHERE id = %s", [row["id"]])
        trail.record(tx, "pause" if after["paused"] else "resume", noun, row, changes, **details)
