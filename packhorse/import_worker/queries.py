"""The SQL of an import, on Packhorse's own database."""

from packhorse.shared.db.pool import Row, Tx
from packhorse.shared.errors import Failure
from packhorse.shared.model import Json


def next_load(tx: Tx, step_id: int) -> Row | None:
    select = """SELECT l.id, l.receipt, f.name, f.size, f.store_key
                FROM loads l JOIN files f ON f.id = l.file_id
                WHERE l.step_id = %s AND l.status = 'waiting' ORDER BY l.id LIMIT 1"""
    return tx.execute(select, [step_id]).fetchone()


def finish_load(tx: Tx, load_id: int, run_id: int, result: Json | None, failure: Failure | None) -> None:
    update = """UPDATE loads SET status = %s, result = %s, error = %s, run_id = %s, finished_at = now()
                WHERE id = %s"""
    tx.execute(
        update, ["failed" if failure else "loaded", result, failure and failure.as_json(), run_id, load_id]
    )


def totals(tx: Tx, run_id: int) -> Json:
    """Over all of the run's attempts."""
    select = "SELECT result FROM loads WHERE run_id = %s AND result IS NOT NULL"
    results = [row["result"] for row in tx.execute(select, [run_id])]
    counts = {
        key: sum(result[key] for result in results) for key in ("rows_read", "rows_loaded", "rows_rejected")
    }
    return counts | {
        "ignored_columns": sorted({name for result in results for name in result["ignored_columns"]})
    }


def failed_loads(tx: Tx, run_id: int) -> list[Row]:
    select = """SELECT f.name, l.error FROM loads l JOIN files f ON f.id = l.file_id
                WHERE l.run_id = %s AND l.status = 'failed' ORDER BY l.id"""
    return tx.execute(select, [run_id]).fetchall()
