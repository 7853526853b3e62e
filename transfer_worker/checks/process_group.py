"""A process group that outlives neither its use nor this worker."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# The group's first member waits for the end of a pipe that only this worker holds. That comes however the
# worker dies, and it then kills the whole group.
_WATCHER = ("/bin/sh", "-c", "trap '' HUP INT TERM; read line; kill -s KILL 0")


@contextmanager
def process_group() -> Iterator[int]:
    """Gives the id of a new group. All its processes are killed at the end."""
    with subprocess.Popen(_WATCHER, stdin=subprocess.PIPE, env={}, cwd="/", process_group=0) as watcher:
        try:
            yield watcher.pid
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(watcher.pid, signal.SIGKILL)
