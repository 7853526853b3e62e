"""After a restore: the targets' counts for `{seq}`, which have gone back with the database."""

from collections.abc import Iterator

from shared.db.pool import Row, Tx
from shared.definitions.parsing import parse
from shared.definitions.steps import Target
from shared.definitions.templates import Naming
from shared.runs import sequences

_TARGETS = """
    SELECT s.id, s.name, s.spec, j.id AS job_id, j.name AS job, j.spec->>'timezone' AS timezone,
           now(), installation.paused_at
    FROM steps s JOIN jobs j ON j.id = s.job_id, installation
    WHERE s.kind = 'delivery' AND s.removed_at IS NULL AND strpos(s.spec->>'path', '{seq') > 0
    ORDER BY j.id, s.position"""


def counts(tx: Tx) -> Iterator[Row]:
    """Each count from which a file may yet be numbered: the present one, and those of files that wait."""
    for step in tx.execute(_TARGETS).fetchall():
        target, naming = parse(Target, step["spec"]), Naming(step["job"], step["timezone"])
        if not target.is_numbered:
            continue
        awaited = sequences.periods_awaited(tx, step["id"], target, naming, step["now"])
        for period in sorted({sequences.period_of(target, naming, step["now"]), *awaited}):
            count = sequences.read(tx, step["id"], target, period)
            yield {
                "job_id": step["job_id"],
                "job": step["job"],
                "target": step["name"],
                "day": period or None,
                "next_seq": count.next,
                "is_set": bool(count.set_at and count.set_at >= step["paused_at"]),
            }
