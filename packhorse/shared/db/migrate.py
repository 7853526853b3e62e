"""Brings the schema up to date from the numbered files in migrations/."""

from importlib.resources import files

from packhorse.shared.db.pool import Database


def migrate(database: Database) -> list[str]:
    """Apply the migrations that are missing, all or none, and return their names."""
    scripts = sorted(files(__package__).joinpath("migrations").iterdir(), key=lambda script: script.name)
    with database.transaction() as tx:
        tx.execute("SET LOCAL lock_timeout = 0")
        tx.execute("SELECT pg_advisory_xact_lock(hashtext('packhorse migrate'))")
        tx.execute("CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY, applied_at timestamptz)")
        applied = {row["name"] for row in tx.execute("SELECT name FROM migrations")}
        missing = [script for script in scripts if script.name not in applied]
        for script in missing:
            tx.execute(script.read_bytes())
            tx.execute("INSERT INTO migrations VALUES (%s, now())", [script.name])
    return [script.name for script in missing]
