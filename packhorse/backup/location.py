"""Finds the installation that a command means: a data folder of `up`, or what the environment names."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from click import ClickException

from packhorse.data_folder import default_data_folder
from packhorse.up.host import UpError, lock
from packhorse.up.installation import wants_private
from packhorse.up.postgres import PrivatePostgres
from packhorse.up.store_choice import saved_variables
from shared.errors import Failure
from shared.process.settings import Settings


def data_folder(option: Path | None) -> Path | None:
    """None for separate services."""
    if option:
        return option.resolve()
    if not (database_url := Settings(os.environ).given("DATABASE_URL")):
        return default_data_folder().resolve()
    loaded = Settings(os.environ).given("DATA_DIR")  # As in a shell that has loaded a data folder's env file.
    is_ups = loaded and (Path(loaded) / "postgres").exists()
    if loaded and is_ups and wants_private(database_url, Path(loaded) / "postgres"):
        return Path(loaded).resolve()
    return None


@contextmanager
def settings_in_use(folder: Path) -> Iterator[Settings]:
    """Those of the folder's last `up`. If that has stopped, its Postgres is run for the time being."""
    if not (folder / "env").exists():
        raise ClickException(
            f"`packhorse up` has never run in {folder}. Name its folder with --data, or for separate "
            "services set PACKHORSE_DATABASE_URL, PACKHORSE_STORE_URL and PACKHORSE_SECRET_KEY."
        )
    variables = saved_variables(folder)
    with ExitStack() as exits:
        try:
            exits.callback(os.close, lock(folder, patience=0))
        except UpError:
            pass
        else:
            _start_private_postgres(folder, variables, exits)
        yield Settings(variables)


@contextmanager
def settings_to_come(folder: Path) -> Iterator[Settings]:
    """Those that `up` would use in this folder, where it must not be running."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    variables = {name: value for name, value in os.environ.items() if value.strip()}
    if not Settings(variables).given("STORE_URL"):
        variables["PACKHORSE_STORE_URL"] = str(folder / "store")
    with ExitStack() as exits:
        exits.callback(os.close, lock(folder, patience=0))
        _start_private_postgres(folder, variables, exits)
        yield Settings(variables)


def _start_private_postgres(folder: Path, variables: dict[str, str], exits: ExitStack) -> None:
    if wants_private(Settings(variables).given("DATABASE_URL"), folder / "postgres"):
        variables.pop("PACKHORSE_DATABASE_URL_FILE", None)
        variables["PACKHORSE_DATABASE_URL"] = exits.enter_context(PrivatePostgres(folder / "postgres")).url


@contextmanager
def explained() -> Iterator[None]:
    """A disk's or a store's failure as one line."""
    try:
        yield
    except Failure as failure:
        raise ClickException(failure.message) from None
    except OSError as error:
        raise ClickException(str(error)) from None
