"""Keeps a service's memory level from one large file to the next."""

import ctypes
import platform

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Call it before any thread starts.

    glibc gives threads heaps of their own, and each stays as large as its largest file has made it. Python's
    threads mostly take turns, so they gain nothing by that.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
