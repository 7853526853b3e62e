"""A folder at a partner, with the connection that leads to it."""

import os
import time


class Place:
    def __init__(self, root, connection, server=None):
        self.root, self.connection, self.server = root, connection, server
        self.name = connection["name"]

    def put(self, path, content=b"content", age=3600):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        os.utime(file, (time.time() - age,) * 2)
        return file

    def contents(self, folder=""):
        """Every file below the folder, hidden ones too."""
        top = self.root / folder
        return {str(path.relative_to(top)): path.read_bytes() for path in top.rglob("*") if path.is_file()}

    def source(self, path="out/*", **options):
        return {"type": "pull", "connection": self.name, "path": path, "settle": "0s"} | options

    def target(self, path="in/", name="bank", **options):
        return {"name": name, "connection": self.name, "path": path} | options
