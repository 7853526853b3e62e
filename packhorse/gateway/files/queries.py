import re

from packhorse.gateway.api.access import caller
from packhorse.gateway.api.history import newest
from packhorse.gateway.api.paging import find, find_page
from packhorse.gateway.api.problems import Problem, not_found
from packhorse.shared.db.pool import Row, Tx
from packhorse.shared.model import Json

_VISIBLE = """SELECT f.*, j.name AS job FROM files f JOIN jobs j ON j.id = f.job_id
              WHERE (%(admin)s OR j.owner_id = %(caller)s)"""
# A file that waits has no error of its own while the partner can't be reached. Its target's run has.
_DELIVERIES = """
    SELECT d.*, s.name AS target, coalesce(d.error, r.error) AS error, coalesce(r.id, d.run_id) AS run_id
    FROM deliveries d JOIN steps s ON s.id = d.step_id JOIN files f ON f.id = d.file_id
    LEFT JOIN LATERAL (
        SELECT id, error FROM runs WHERE d.status = 'waiting' AND d.error IS NULL AND id = coalesce(
            (SELECT id FROM runs WHERE step_id = s.id AND status IN ('running', 'retrying') LIMIT 1),
            (SELECT (SELECT id FROM runs WHERE total_id = t.id ORDER BY -id LIMIT 1) FROM run_totals t
             WHERE t.job_id = s.job_id AND t.step_id = s.id AND t.last_at > f.arrived_at
             ORDER BY t.last_at DESC LIMIT 1))) r ON true
    WHERE d.file_id = ANY(%s) ORDER BY d.id"""
# A file past step (b) may be at the partner already, so only a worker can withdraw it.
_SKIP = """
    UPDATE deliveries SET withdraw = true,
           status = CASE WHEN phase IN ('staged', 'placed') THEN status ELSE 'skipped' END,
           finished_at = CASE WHEN phase IN ('staged', 'placed') THEN NULL ELSE now() END
    WHERE file_id = %s AND step_id = %s AND status = 'waiting' RETURNING status"""


def get_file(tx: Tx, id: int) -> Row:
    rows = find(tx, _VISIBLE, {"id": id})
    if not rows:
        raise not_found("file")
    _add_trails(tx, rows)
    return rows[0]


def list_files(tx: Tx, query: Json) -> Json:
    if part := query.pop("search", "").strip():
        page = find_page(tx, f"{_VISIBLE} AND f.name ~ %(pattern)s", query, pattern=_in_any_case(part))
    else:
        page = find_page(tx, _VISIBLE, query, _candidates(query))
    _add_trails(tx, page["items"])
    return page


def _in_any_case(text: str) -> str:
    """A pattern that spells out each letter's cases, since in the C locale Postgres knows only ASCII's."""

    def cases(letter: str) -> str:
        return "".join(sorted({case for case in (letter, letter.lower(), letter.upper()) if len(case) == 1}))

    return "".join(f"[{cases(each)}]" if each.isalpha() else re.escape(each) for each in text)


def _candidates(query: Json) -> list[str]:
    jobs, belongs = "SELECT id FROM jobs WHERE (%(admin)s OR owner_id = %(caller)s)", "t.job_id = s.id"
    if "parent_id" in query:
        return ["SELECT id FROM files WHERE parent_id = %(parent_id)s"]
    if "run_id" in query and "name" not in query:
        return [newest("files", "SELECT", "t.run_id = %(run_id)s")]
    if "run_id" in query:
        return ["SELECT id FROM files WHERE run_id = %(run_id)s AND name = %(name)s"]
    if "job_id" in query:
        jobs += " AND id = %(job_id)s"
    if "name" in query:
        belongs += " AND hashtextextended(t.name, 0) = hashtextextended(%(name)s, 0)"
    elif caller().is_admin and "job_id" not in query:
        return []
    return [newest("files", jobs, belongs)]


def uploaded_before(tx: Tx, job_id: int, key: str | None) -> Row | None:
    return tx.execute(
        "SELECT * FROM files WHERE job_id = %s AND idempotency_key = %s", [job_id, key]
    ).fetchone()


def hold_copy(tx: Tx, file_id: int) -> None:
    """Keep retention off the file until this transaction ends."""
    if not tx.execute("SELECT FROM files WHERE id = %s AND expired_at IS NULL FOR SHARE", [file_id]).rowcount:
        raise Problem(410, "Retention has removed this file's copy.")


def wait_again(tx: Tx, file_id: int, step: Row) -> None:
    """Have the file wait for the target or the import, unless it does already."""
    hold_copy(tx, file_id)
    table = "loads" if step["kind"] == "import" else "deliveries"
    tx.execute(
        f"INSERT INTO {table} (file_id, step_id) VALUES (%s, %s) ON CONFLICT DO NOTHING",
        [file_id, step["id"]],
    )


def never_unpacked(tx: Tx, file_ids: list[int]) -> list[int]:
    select = "SELECT id FROM files WHERE id = ANY(%s) AND parent_id IS NULL"
    return [row["id"] for row in tx.execute(select, [file_ids])]


def wait_for_unpacking(tx: Tx, file_id: int, step_id: int) -> None:
    hold_copy(tx, file_id)
    on_its_way = """SELECT FROM deliveries WHERE file_id = %(id)s AND status = 'waiting'
                    UNION ALL SELECT FROM loads WHERE file_id = %(id)s AND status = 'waiting'"""
    if tx.execute(on_its_way, {"id": file_id}).rowcount:
        raise Problem(409, f"File {file_id} waits to go on as it arrived. Skip it, or let its import end.")
    tx.execute(
        """INSERT INTO unpackings (file_id, step_id) VALUES (%s, %s) ON CONFLICT (file_id)
           DO UPDATE SET step_id = excluded.step_id, status = 'waiting', error = NULL, finished_at = NULL""",
        [file_id, step_id],
    )


def skip(tx: Tx, file_id: int, step_id: int) -> bool:
    """False if a worker has yet to withdraw the file."""
    delivery = tx.execute(_SKIP, [file_id, step_id]).fetchone()
    if delivery is None:
        raise Problem(409, "The file does not wait for this target.")
    return bool(delivery["status"] == "skipped")


def _add_trails(tx: Tx, rows: list[Row]) -> None:
    files = {row["id"]: row for row in rows}
    for row in rows:
        row |= {"unpack": None, "deliveries": [], "import": None}
    for unpacking in tx.execute("SELECT * FROM unpackings WHERE file_id = ANY(%s)", [list(files)]):
        files[unpacking["file_id"]]["unpack"] = unpacking
    for delivery in tx.execute(_DELIVERIES, [list(files)]):
        files[delivery["file_id"]]["deliveries"].append(delivery)
    for load in tx.execute("SELECT * FROM loads WHERE file_id = ANY(%s) ORDER BY id", [list(files)]):
        files[load["file_id"]]["import"] = load
