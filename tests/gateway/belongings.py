"""One of everything that a route can name, on a stack in which no worker runs."""

import re
from functools import cache, cached_property
from tempfile import TemporaryDirectory

from shared.mailboxes import entries
from tests.support.api import unique
from tests.support.gnupg import GnuPG

AGENT = {"os_user": "dana", "host": "till"}


def operations(document):
    methods = ("get", "put", "post", "patch", "delete")
    return [(m.upper(), path) for path, item in document["paths"].items() for m in methods if m in item]


@cache
def public_key():
    with TemporaryDirectory() as folder, GnuPG(folder) as gpg:
        gpg.generate("bank")
        return gpg.public("bank")


class Belongings:
    def __init__(self, stack, owner):
        self._stack, self.owner = stack, owner
        root = stack.folder / unique("partner")
        root.mkdir()
        folder = stack.lend({"name": "folder", "type": "local", "root": str(root)}, owner)
        nowhere = f"postgresql:///none?host={root}"
        database = stack.lend({"name": "database", "type": "postgres", "url": nowhere}, owner)
        loading = {"name": unique("i"), "connection": database["name"], "table": "t", "mode": "append"}
        loading = owner.post("/imports", loading)
        target = {"name": "bank", "connection": folder["name"], "path": "in/"}
        self.job = owner.job(targets=[target], **{"import": loading["name"]})
        self.file = owner.upload(self.job, "a.csv")
        owner.trigger(owner.job({"type": "agent", "path": "/srv/out/*"}))
        claim = owner.post("/agent/claims", AGENT, 200)
        copies = f"/agent/runs/{claim['run_id']}/{claim['token']}/copies"
        found = {"location": "/srv/out/a", "path": "a", "size": 2, "mtime": 1}
        self.team = stack.team(owner)
        self._team_token = owner.post(f"/teams/{self.team['id']}/tokens", {"name": "spare", "scope": "agent"})
        self.ids = {
            "teams": self.team["id"],
            "users": owner.user["id"],
            "connections": folder["id"],
            "imports": loading["id"],
            "counters": owner.post("/counters", {"name": unique("n")})["id"],
            "keys": owner.post("/keys", {"name": unique("k"), "armored": public_key()})["id"],
            "jobs": self.job["id"],
            "files": self.file["id"],
            "runs": claim["run_id"],
            "agent": claim["run_id"],
        }
        self._others = {
            "token": claim["token"],
            "token_id": owner.post(f"/users/{owner.user['id']}/tokens", {"name": "spare"})["id"],
            "key": owner.post(copies, {"batch": 0, "files": [found]}, 200)["keys"][0],
            "name": "transfer",
        }

    def share_with_team(self):
        """Hand everything over to the owner's team, and return a new member of that."""
        admin, teammate = self._stack.admin, self._stack.user()
        admin.patch(f"/teams/{self.team['id']}", {"members": [teammate.user["name"]]})
        admin.post(f"/users/{self.owner.user['id']}/hand-over", {"to": self.team["name"]}, 200)
        admin.patch(f"/connections/{self._in_mailbox['id']}", {"users": [self.team["name"]]})
        return teammate

    @cached_property
    def _in_mailbox(self):
        """A mailbox, and an upload in it that broke off."""
        document = {"name": "mailbox", "type": "mailbox", "username": unique("partner"), "password": "x" * 12}
        mailbox = self._stack.lend(document, self.owner)
        with self._stack.database.transaction() as tx:
            entry = entries.add(tx, mailbox["id"], entries.State.PARTIAL, "a.csv")
        return {"id": mailbox["id"], "entry_id": entry.id}

    def parameters(self, path):
        """Real values for the parameters in a path of the OpenAPI document."""
        values = self._others | {"id": self.ids.get(path.removeprefix("/api/v1").split("/")[1])}
        if "/teams/" in path:
            values["token_id"] = self._team_token["id"]
        if re.search(r"/connections/\{id}/(mailbox|entries|logins)", path):
            values |= self._in_mailbox
        return {name: value for name, value in values.items() if f"{{{name}}}" in path}
