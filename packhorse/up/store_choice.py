"""Which store a data folder uses, so that a forgotten PACKHORSE_STORE_URL can't switch it to an empty one."""

import shlex
from pathlib import Path

from packhorse.up.host import UpError, write_private

_RECORD = "store-url"


def saved_variables(folder: Path) -> dict[str, str]:
    """The settings of the folder's last `up`."""
    lines = shlex.split((folder / "env").read_text(), comments=True)
    variables = dict(line.split("=", 1) for line in lines)
    if variables.get("PACKHORSE_STORE_URL") == f"{variables['PACKHORSE_DATA_DIR']}/store":
        variables["PACKHORSE_STORE_URL"] = str(folder / "store")  # The folder may have been moved since.
    return variables


def remember_store(folder: Path, url: str) -> None:
    """The folder's own store is written as nothing, since it moves with the folder."""
    write_private(folder / _RECORD, "" if _is_own(folder, url) else url)


def require_own_store(folder: Path) -> None:
    if (folder / _RECORD).exists():
        url = (folder / _RECORD).read_text()
    else:  # Release 0.1.0 kept no record.
        url = saved_variables(folder)["PACKHORSE_STORE_URL"] if (folder / "env").exists() else ""
    if url and not _is_own(folder, url):
        own = folder / "store"
        raise UpError(
            f"This installation's files are in the store {url}, but PACKHORSE_STORE_URL is not set, which "
            f"means {own}. Set PACKHORSE_STORE_URL={shlex.quote(url)}. If you mean to move the store, copy "
            f"all that it holds, and start once with PACKHORSE_STORE_URL={shlex.quote(str(own))}."
        )


def _is_own(folder: Path, url: str) -> bool:
    return Path(url).resolve() == (folder / "store").resolve()
