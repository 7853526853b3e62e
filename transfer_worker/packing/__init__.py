"""Zip, gzip, OpenPGP and text layers, put on and taken off in flat memory."""

from transfer_worker.packing.layers import (
    Layer,
    changes_bytes,
    pack,
    prepared,
    sign_detached,
    unpack,
    verify_detached,
)

__all__ = ["Layer", "changes_bytes", "pack", "prepared", "sign_detached", "unpack", "verify_detached"]
