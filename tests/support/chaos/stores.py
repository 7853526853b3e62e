"""The two stores of a chaos run: how each fails, and what it holds at the end."""

import subprocess
import time
from contextlib import contextmanager, suppress

from tests.support.chaos.background import ask
from tests.support.relay import Relay
from tests.support.s3 import S3Server, aws_variables

_OWNED = """SELECT store_key AS key, true AS is_needed FROM files WHERE expired_at IS NULL
            UNION ALL SELECT key, false FROM loose_keys UNION ALL SELECT key, false FROM dead_keys"""


class FolderStore:
    def __init__(self, stack):
        self._stack = stack

    def copies(self):
        return self._stack.stored_copies()

    @contextmanager
    def on_tmpfs(self):
        """A file system that is small enough to fill. Needs root."""
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1g", "tmpfs", self._stack.store], check=True)
        try:
            yield
        finally:
            subprocess.run(["umount", "--lazy", self._stack.store], check=True)

    def fill(self, seconds):
        assert self._stack.store.is_mount(), "Only a file system of the run's own may be filled."
        filler = self._stack.store / "filler"
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            while file.write(bytes(1 << 20)):
                pass
        time.sleep(seconds)
        filler.unlink()


class BucketStore:
    """In an emulator of its own, behind a relay. Make it before the stack starts."""

    def __init__(self, stack, exits):
        self._server = exits.enter_context(S3Server())
        self._relay = exits.enter_context(Relay(self._server.port))
        self._url = self._server.new_store()
        stack.settings |= {"store_url": self._url} | aws_variables(self._relay.port)

    def copies(self):
        client, bucket = self._server.client, self._url.split("/")[2]
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        objects = [each for page in pages for each in page.get("Contents", [])]
        uploads = client.list_multipart_uploads(Bucket=bucket).get("Uploads", [])
        names = (each["Key"].rpartition("/")[2] for each in objects + uploads)
        return {name for name in names if not name.startswith("mark-")}  # That one tells of a restore.

    def cut(self, seconds):
        """Again and again, since boto3 would get over one cut by itself."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._relay.cut_after(0)
            time.sleep(0.005)


def count_copies(stack, store):
    """Retention goes on meanwhile, so the ledger is read both before and after the store."""
    before, copies, after = ask(stack, _OWNED), store.copies(), ask(stack, _OWNED)
    needed = [{row["key"] for row in rows if row["is_needed"]} for rows in (before, after)]
    return {
        "copies lost": sorted(set.intersection(*needed) - copies),
        "stray copies": sorted(copies - {row["key"] for row in before + after}),
    }
