"""Zip, gzip and OpenPGP layers, put on and taken off in flat memory."""

from transfer_worker.packing.layers import Layer, changes_bytes, pack, prepared, sign_detached, unpack

__all__ = ["Layer", "changes_bytes", "pack", "prepared", "sign_detached", "unpack"]
