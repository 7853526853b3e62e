"""Makes the day's digests. One transaction takes the entries and queues their mails, so each is told once."""

from collections import defaultdict
from collections.abc import Sequence

from shared.db.accounts import addresses_of
from shared.db.pool import Database, Row
from shared.definitions.parsing import parse
from shared.runs import notices
from shared.runs.notice_types import DigestLine, DigestNotice

MOST_LINES = 500

_LATEST_SIX_O_CLOCK = "date_bin('24 hours', now(), '2000-01-01 06:00Z')"
_TAKE_TURN = f"UPDATE digest_clock SET made_at = now() WHERE made_at < {_LATEST_SIX_O_CLOCK}"
# Who is told is decided only now, so a job that was handed over is in its new owner's mail.
_TAKE_ENTRIES = f"""
    WITH taken AS (DELETE FROM digest_entries RETURNING *)
    SELECT line.*, j.name AS job, j.owner_id, j.spec->'notify_also' AS notify_also,
           (SELECT name FROM users WHERE id = j.owner_id) AS owner,
           coalesce({addresses_of("j.owner_id")}, '{{}}') AS addresses
    FROM (SELECT job_id, what, min(at) AS since, count(*) AS times, sum(files)::bigint AS files,
                 sum(skipped)::bigint AS skipped, sum(rows_rejected)::bigint AS rows_rejected
          FROM taken GROUP BY job_id, what) line
    JOIN jobs j ON j.id = job_id
    ORDER BY rows_rejected = 0 AND skipped = 0, j.name, job_id, what"""


def send(database: Database) -> None:
    with database.transaction() as tx:
        if not tx.execute(_TAKE_TURN).rowcount:
            return
        for (owner_id, _), (address, rows) in _by_reader(tx.execute(_TAKE_ENTRIES).fetchall()).items():
            notices.mail_user(tx, address, _digest(owner_id, rows))


def _by_reader(rows: Sequence[Row]) -> dict[tuple[int | None, str], tuple[str, list[Row]]]:
    """Each mail's address and lines, by owner and address in lower case. `notify_also` has no owner."""
    spelled, lines = {}, defaultdict(list)
    for row in rows:
        readers = {address.lower(): (None, address) for address in row["notify_also"]}
        readers |= {address.lower(): (row["owner_id"], address) for address in row["addresses"]}
        for lowered, (owner_id, address) in readers.items():
            spelled[lowered] = address
            lines[owner_id, lowered].append(row)
    return {key: (spelled[key[1]], own) for key, own in lines.items()}


def _digest(owner_id: int | None, rows: Sequence[Row]) -> DigestNotice:
    return DigestNotice(
        owner_id=owner_id,
        owner=rows[0]["owner"] if owner_id else None,
        since=min(row["since"] for row in rows),
        jobs=len({row["job_id"] for row in rows}),
        lines=[parse(DigestLine, row) for row in rows[:MOST_LINES]],
        more_lines=len(rows[MOST_LINES:]),
    )
