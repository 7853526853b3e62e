"""Zip, gzip and OpenPGP layers, put on and taken off in flat memory."""

from packhorse.shared.packing.layers import Layer, pack, prepared, suffix, unpack
from packhorse.shared.packing.keys import Key

__all__ = ["Key", "Layer", "pack", "prepared", "suffix", "unpack"]
