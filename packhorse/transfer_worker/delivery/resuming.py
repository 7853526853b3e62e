"""Takes over the part of a large file that an earlier attempt left under its temporary name."""

import posixpath
from collections.abc import Callable, Sequence

from packhorse.shared.errors import FileFailure
from packhorse.shared.files.endpoint import Endpoint, Read
from packhorse.shared.files.paths import own_name
from packhorse.shared.files.resuming import OVERLAP, WORTH_RESUMING, Overlap
from packhorse.shared.store import Store
from packhorse.transfer_worker.delivery.parcel import Parcel


def adopt(endpoint: Endpoint, store: Store, parcel: Parcel, save: Callable[[Sequence[Parcel]], None]) -> None:
    """Set the parcel's `offset` if the part can be trusted.

    The part is renamed, so that the name is this attempt's alone, as step (a) requires. All that a frozen
    writer can then do is write the same bytes to the same places through a handle that it holds.
    """
    try:
        there = endpoint.stat(parcel.temp_path).size or 0
        offset = min(parcel.written, there)
        # If the last resumption got nowhere, a frozen writer may hold the server's lock on the part.
        if offset < WORTH_RESUMING or offset <= parcel.resumed_at or there > parcel.size:
            return
        parcel.written = parcel.resumed_at = offset
        save([parcel])
        with store.open(parcel.store_key) as file:
            file.seek(offset - OVERLAP)
            overlap = Overlap(file.read(OVERLAP))
        endpoint.read(Read(parcel.temp_path, overlap.open, there, offset - OVERLAP))
        parcel.former_path = parcel.temp_path
        parcel.temp_path = own_name(posixpath.dirname(parcel.former_path), "part")
        save([parcel])
        endpoint.rename(parcel.former_path, parcel.temp_path)
    except FileFailure:
        return
    parcel.offset, parcel.former_path = offset, ""
