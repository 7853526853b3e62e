"""A job with another name or owner in a file is a new job, and knows nothing of what the old has sent."""

from gateway.api.access import caller
from gateway.api.ownership import is_owned, owned
from gateway.api.problems import invalid
from gateway.apply.items import Item, blaming
from gateway.apply.kinds import KINDS
from shared.db.pool import Tx

_LEFT_OUT_TWIN = """
    WITH pickups AS (
        SELECT j.id, j.name, j.import_id, s.connection_id, s.spec, s.next_since,
               coalesce(s.spec->>'path', s.spec->>'sql') AS origin
        FROM jobs j JOIN users u ON u.id = j.owner_id JOIN steps s ON s.job_id = j.id
        WHERE u.name = %(owner)s AND j.deleted_at IS NULL AND s.kind = 'pickup' AND s.removed_at IS NULL)
    SELECT new.name AS new, old.name AS old
    FROM pickups new JOIN pickups old ON old.origin = new.origin
    WHERE new.name = ANY(%(created)s) AND old.name <> ALL(%(named)s)
      AND (old.spec->>'after_pickup' = 'keep' AND new.spec->>'existing' = 'take'
           OR new.next_since < old.next_since)
      AND (old.connection_id, old.spec->>'host') IS NOT DISTINCT FROM (new.connection_id, new.spec->>'host')
      AND (old.import_id = new.import_id OR EXISTS (
          SELECT FROM steps a JOIN steps b USING (kind, connection_id)
          WHERE a.job_id = old.id AND b.job_id = new.id AND kind = 'delivery' AND a.removed_at IS NULL
            AND a.spec->>'path' = b.spec->>'path'))
    LIMIT 1"""
_ORIGIN = "s.connection_id, coalesce(s.spec->>'path', s.spec->>'sql') AS origin"
_SOURCE_OF = f"SELECT {_ORIGIN} FROM steps s WHERE job_id = {{}} AND kind = 'pickup' AND removed_at IS NULL"
# Even one that the caller may not see, since a hand-over may have taken it out of their sight.
_SENDS_THE_SAME = f"""EXISTS (
    SELECT FROM ({_SOURCE_OF.format("new.id")}) a JOIN ({_SOURCE_OF.format("old.id")}) b
         USING (connection_id, origin)) AND (
    old.import_id IS NOT NULL AND new.import_id IS NOT NULL OR EXISTS (
        SELECT FROM steps a JOIN steps b USING (kind, connection_id)
        WHERE a.job_id = old.id AND b.job_id = new.id AND kind = 'delivery' AND a.removed_at IS NULL
          AND a.spec->>'path' = b.spec->>'path'))"""
_IS_IN_PROJECT = f"""{owned("old.owner_id")} AND EXISTS (
    SELECT FROM project_definitions
    WHERE kind = %(kind)s AND definition_id = old.id AND project = %(project)s)"""


def refuse_new_owners(tx: Tx, project: str | None, items: list[Item]) -> None:
    """Call it once the items are saved. The file is ahead of a hand-over, or has not caught up with one."""
    for noun in ("job", "import", "counter", "key"):
        saved = {item.saved["id"]: item for item in items if item.kind.noun == noun and item.saved}
        is_its_twin = f"old.deleted_at IS NULL AND ({_IS_IN_PROJECT} OR {_SENDS_THE_SAME})"
        select = f"""
            SELECT new.id, old.owner_id, (SELECT name FROM users WHERE id = old.owner_id) AS owner
            FROM {noun}s new JOIN {noun}s old USING (name)
            WHERE new.id = ANY(%(created)s) AND old.id <> ALL(%(named)s)
              AND {is_its_twin if noun == "job" else _IS_IN_PROJECT} LIMIT 1"""
        created = [id for id, item in saved.items() if item.current is None]
        values = caller().sees | {"created": created, "named": list(saved), "kind": noun, "project": project}
        if created and (twin := tx.execute(select, values).fetchone()):
            whose = twin["owner"] if is_owned(twin["owner_id"]) else "someone else"
            with blaming(saved[twin["id"]].place):
                raise invalid(
                    "owner",
                    f"This {noun} belongs to {whose}, and the file would make a second one. If it has been "
                    "handed over, correct its owner here. To move it, hand it over first. To have both, add "
                    "?force=true.",
                )


def refuse_renamed_jobs(tx: Tx, items: list[Item]) -> None:
    """Call it once the items are saved."""
    jobs = [item for item in items if item.kind is KINDS["jobs"]]
    for owner in {job.owner for job in jobs if job.current is None}:
        named = {job.name: job for job in jobs if job.owner == owner}
        created = [name for name, job in named.items() if job.current is None]
        values = {"owner": owner, "created": created, "named": list(named)}
        if twins := tx.execute(_LEFT_OUT_TWIN, values).fetchone():
            with blaming(named[twins["new"]].place):
                raise invalid(
                    "name",
                    f"This new job would send again the files that the job {twins['old']} has sent. To "
                    "rename that job, use the API or the console first. To have both, add ?force=true.",
                )
