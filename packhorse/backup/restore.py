"""Puts a backup into an empty installation. The database comes last, so a failed restore can be repeated."""

from contextlib import nullcontext
from datetime import datetime
from pathlib import Path

import click

from packhorse.backup import queries
from packhorse.backup.copies import names_of, transfer
from packhorse.backup.dump import DumpPrograms
from packhorse.backup.location import data_folder, explained, settings_to_come
from packhorse.backup.manifest import DATABASE, SECRET_KEY, STORE, Manifest, sha256_of
from packhorse.client.output import say
from packhorse.database import open_database
from packhorse.up.host import write_private
from packhorse.up.store_choice import remember_store
from shared.crypto.secrets import Vault
from shared.db import restores
from shared.db.migrate import applied_migrations, live_services, migrate, missing_migrations
from shared.db.pool import Database, Row, Tx
from shared.errors import Failure
from shared.process.settings import SettingError, Settings
from shared.store import Store

_TABLES_WITHOUT_PAUSE = {"0001_initial.sql"}


def restore(folder: Path, data_option: Path | None, key_is_lost: bool) -> None:
    data, folder = data_folder(data_option), folder.resolve()
    with explained():
        manifest = Manifest.read(folder)
        missing_migrations(manifest.migrations)
        if sha256_of(folder / DATABASE) != manifest.database_sha256:
            raise click.ClickException(f"{folder / DATABASE} is damaged: its SHA-256 is not the manifest's.")
        secret_key = None if key_is_lost else _secret_key(folder, manifest, may_bring_it=data is not None)
        with (
            settings_to_come(data) if data else nullcontext(Settings()) as settings,
            open_database(settings, any_schema=True) as database,
        ):
            programs = DumpPrograms(database)
            with database.transaction() as tx:
                _require_empty(tx)
            _restore_copies(folder, manifest, settings)
            if data and secret_key:
                write_private(data / "secret-key", secret_key)
            if data:
                remember_store(data, settings.store_url)
            _restore_database(folder, database, programs)
            advice = _prevent_resending(database, manifest)
            if key_is_lost:
                advice += _give_up_host_keys(database)
    click.echo(
        f"Restored the database and {len(manifest.copies)} stored files{f' into {data}' if data else ''}."
    )
    for line in advice:
        say(line)


def _secret_key(folder: Path, manifest: Manifest, may_bring_it: bool) -> str:
    """The environment's, which `up` prefers too, or else the backup's own."""
    is_set = bool(Settings().given("SECRET_KEY"))
    is_saved = (folder / SECRET_KEY).exists()
    where = f"the key in {folder / SECRET_KEY}" if is_saved else "the key that the installation had"
    advice = f"Set PACKHORSE_SECRET_KEY to {where}, or else see --key-is-lost."
    if not (is_set or (is_saved and may_bring_it)):
        raise click.ClickException(f"The backup's secrets need their key. {advice}")
    key = Settings().secret_key if is_set else (folder / SECRET_KEY).read_text().strip()
    try:
        for sample in manifest.sealed_samples:
            Vault(key).open(sample.encode())
    except Failure:
        raise click.ClickException(f"The secret key does not open the backup's secrets. {advice}") from None
    return key


def _require_empty(tx: Tx) -> None:
    if contents := queries.contents(tx):
        raise click.ClickException(
            f"The installation is not empty: its database has {', '.join(contents)}. A restore replaces "
            "nothing. Name a new data folder with --data, or a new database in PACKHORSE_DATABASE_URL."
        )
    if applied_migrations(tx) and (alive := live_services(tx)):
        raise click.ClickException(f"Stop the services first: {', '.join(alive)}.")


def _restore_copies(folder: Path, manifest: Manifest, settings: Settings) -> None:
    if not settings.store_url.startswith("s3://") and Path(settings.store_url).resolve().is_relative_to(
        folder
    ):
        raise SettingError("PACKHORSE_STORE_URL: It lies in the backup. Name another folder.")
    store = Store(settings.store_url, settings.store_reserve)
    if config_error := store.config_error():
        raise SettingError(f"PACKHORSE_STORE_URL: {config_error}")
    if damaged := transfer(manifest.copies, Store(str(folder / STORE)), store):
        raise click.ClickException(
            f"The backup has lost or damaged its copy of {names_of(damaged)}, so the database was not "
            "restored. Use another backup, or take those files out of `copies` in its manifest."
        )


def _restore_database(folder: Path, database: Database, programs: DumpPrograms) -> None:
    with database.transaction() as tx:
        _require_empty(tx)  # Again, since the copying may have taken hours.
        queries.drop_schema(tx)
    programs.restore(folder / DATABASE)


def _prevent_resending(database: Database, manifest: Manifest) -> list[str]:
    """Return what to tell the operator."""
    backed_up_at = datetime.fromisoformat(manifest.made_at)
    if manifest.migrations.keys() == _TABLES_WITHOUT_PAUSE:
        with database.transaction() as tx:
            return _advice_without_pause(restores.deactivate_jobs(tx, backed_up_at))
    migrate(database)
    with database.transaction() as tx:
        restores.declare(tx, backed_up_at)
    return [
        "Start Packhorse. It will be paused, so that nothing is sent twice.",
        "`packhorse maintenance fetch` and then `status` list what may have gone since the backup. "
        "`skip` skips it, and `off` resumes.",
    ]


def _give_up_host_keys(database: Database) -> list[str]:
    """Nobody can enter them again, and the SFTP server does not start with keys that it can't read."""
    with database.transaction() as tx:
        if not queries.drop_host_keys(tx):
            return []
    return ["The SFTP server will make new host keys. Send the new fingerprints to partners with a mailbox."]


def _advice_without_pause(deactivated: list[Row]) -> list[str]:
    tables = "The tables are release 0.1.0's, and stay so until this version migrates them."
    if not deactivated:
        return [tables, "No job was active, so nothing will be sent."]
    return [
        tables,
        "That release has no pause, so these jobs were made inactive:",
        *(f"  {job['name']} (owner {job['owner']})" for job in deactivated),
        "Once active, a job sends again what it sent since the backup.",
        "To go back to 0.1.0, start it. Before you activate a job, skip its waiting files that the partner "
        "has, and move the files that went since the backup out of its source.",
        "To stay on this version, run `packhorse migrate` or `up`. It will be paused. Activate the jobs "
        "during the pause, and review them with `packhorse maintenance fetch` and `status`.",
    ]
