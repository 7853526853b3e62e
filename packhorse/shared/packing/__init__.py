"""Zip, gzip and OpenPGP layers, put on and taken off in flat memory."""

from packhorse.shared.packing.keys import Key
from packhorse.shared.packing.layers import Layer, pack, prepared, suffix, unpack, unpacked_path

__all__ = ["Key", "Layer", "pack", "prepared", "suffix", "unpack", "unpacked_path"]
