"""Gives committed temporary files their final names, or finds out that they have them already.

A temporary file can be renamed only once, whoever tries. So when it is gone, the rename has happened.
"""

from collections.abc import Sequence
from contextlib import suppress

from packhorse.shared.errors import Code, FileFailure
from packhorse.shared.files.endpoint import Endpoint, Entry, Remove, Rename
from packhorse.shared.files.looks import Blank, Look, look
from packhorse.shared.model import Json
from packhorse.transfer_worker.delivery.parcel import Parcel


def describe(before: Look) -> Json | None:
    """What a final name held before the rename, as it is recorded. None means nothing, or not known."""
    return {"size": before.size, "mtime": before.mtime} if isinstance(before, Entry) else None


def rename(endpoint: Endpoint, parcels: Sequence[Parcel], overwrite: bool) -> None:
    """The rename is tried before any look, since some servers hide a file that is there."""
    ops = [Rename(parcel.temp_path, parcel.path, overwrite) for parcel in parcels]
    endpoint.run(ops)
    temps = look(endpoint, [op.path for op in ops if op.error])
    gone, swapped = [], set()
    for parcel, op in zip(parcels, ops, strict=True):
        error = op.error
        if error and overwrite and error.code is Code.NAME_TAKEN and temps[op.path] is not Blank.ABSENT:
            error = _swap(endpoint, parcel)
            swapped.add(parcel)
        if error is None:
            parcel.phase, parcel.evidence = "placed", "confirmed"
        elif _is_gone(temps[op.path], error):
            gone.append(parcel)
        else:
            parcel.failure = _explained(error)
    _weigh_evidence(endpoint, gone)
    if overwrite:
        displacers = [p for p in parcels if p.phase == "placed" and (p in swapped or p.inherited)]
        endpoint.run([Remove(_displaced_name(parcel)) for parcel in displacers])


def withdraw(endpoint: Endpoint, parcels: Sequence[Parcel]) -> None:
    """Undo step (b). Only a removal that the server confirms shows that no rename has happened."""
    ops = [Remove(parcel.temp_path) for parcel in parcels]
    endpoint.run(ops)
    gone = []
    for parcel, op in zip(parcels, ops, strict=True):
        if op.error is None:
            parcel.reset()
        elif _is_gone(look(endpoint, [op.path])[op.path], op.error):
            gone.append(parcel)
        else:
            parcel.failure = op.error
    _weigh_evidence(endpoint, gone)


def _is_gone(temp: Look, error: FileFailure) -> bool:
    return temp is Blank.ABSENT or (temp is Blank.UNKNOWN and error.code is Code.NOT_FOUND)


def _weigh_evidence(endpoint: Endpoint, gone: Sequence[Parcel]) -> None:
    finals = look(endpoint, [parcel.path for parcel in gone])
    for parcel in gone:
        parcel.phase, parcel.evidence = (
            "placed",
            "found" if _is_ours(parcel, finals[parcel.path]) else "inferred",
        )


def _is_ours(parcel: Parcel, final: Look) -> bool:
    return isinstance(final, Entry) and final.size == parcel.size and describe(final) != parcel.before


def _swap(endpoint: Endpoint, parcel: Parcel) -> FileFailure | None:
    """Overwrite on a server that won't rename over a file, keeping the old until the new has its name."""
    try:
        endpoint.rename(parcel.path, _displaced_name(parcel))
    except FileFailure as failure:
        return failure
    try:
        endpoint.rename(parcel.temp_path, parcel.path)
    except FileFailure as failure:
        with suppress(FileFailure):
            endpoint.rename(_displaced_name(parcel), parcel.path)
        return failure
    return None


def _displaced_name(parcel: Parcel) -> str:
    return parcel.temp_path + ".old"


def _explained(error: FileFailure) -> FileFailure:
    if error.code in (Code.NAME_TAKEN, Code.DISK_FULL, Code.NOT_FOUND, Code.BAD_PATH):
        return error
    hint = "If this server has no rename, set the connection's temp_names to false."
    return FileFailure(Code.RENAME_REFUSED, f"{error.message} {hint}")
