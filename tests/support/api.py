"""The REST API as one user sees it."""

import secrets

import httpx

from tests.support.waiting import eventually

QUICK_RETRY = {"delay": "250ms", "backoff": 1}
ENDED = ("succeeded", "failed", "cancelled")


def unique(name):
    return f"{name}-{secrets.token_hex(4)}"


class Api:
    def __init__(self, url, token):
        self.token = token
        self.http = httpx.Client(
            base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {token}"}, timeout=90, verify=False
        )
        self.user = {}

    def call(self, method, path, status, **options):
        reply = self.http.request(method, path, **options)
        assert reply.status_code == status, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def get(self, path, status=200, /, **params):
        return self.call("GET", path, status, params=params or None)

    def post(self, path, body=None, status=201, **options):
        return self.call("POST", path, status, json=body, **options)

    def patch(self, path, body, status=200, **options):
        return self.call("PATCH", path, status, json=body, **options)

    def delete(self, path, status=204, **params):
        return self.call("DELETE", path, status, params=params)

    def job(self, source=None, status=201, **fields):
        """A job that retries quickly. Unless a source is given, it takes uploads."""
        document = {"name": unique("job"), "source": source or {"type": "upload"}, "retry": QUICK_RETRY}
        return self.post("/jobs", document | fields, status)

    def edit(self, job, status=200, **changes):
        return self.patch(f"/jobs/{job['id']}", changes, status)

    def upload(self, job, name, content=b"content", status=201, **options):
        return self.call("PUT", f"/jobs/{job['id']}/files/{name}", status, content=content, **options)

    def trigger(self, job, status=202, **body):
        return self.post(f"/jobs/{job['id']}/runs", body, status)

    def wait(self, run):
        run = self.get(f"/runs/{run['id']}", wait=60)
        assert run["status"] in ENDED, run
        return run

    def reach(self, run, condition):
        """The run, once it meets the condition."""
        return eventually(lambda: (now := self.get(f"/runs/{run['id']}")) and condition(now) and now)

    def run(self, job, **body):
        """Trigger the job, and give the run once it and all that follows have ended."""
        run = self.wait(self.trigger(job, **body))
        self.settle(job)
        return run

    def settle(self, job):
        """The job's runs, once none is open."""
        return eventually(
            lambda: (runs := self.runs(job)) and all(r["status"] in ENDED for r in runs) and runs, 60
        )

    def runs(self, job, **filters):
        """Oldest first."""
        return self.get("/runs", job_id=job["id"], limit=1000, **filters)["items"][::-1]

    def last(self, job, kind):
        return [run for run in self.settle(job) if run["kind"] == kind][-1]

    def files(self, job):
        """Oldest first."""
        return self.get("/files", job_id=job["id"], limit=1000)["items"][::-1]

    def names(self, job):
        return [file["name"] for file in self.files(job)]

    def delivery(self, file):
        return self.get(f"/files/{file['id']}")["deliveries"][-1]
