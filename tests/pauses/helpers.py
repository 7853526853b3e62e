from datetime import UTC, datetime, timedelta

from tests.support.waiting import eventually


def pause(admin, connection, status=200, **body):
    return admin.call("PUT", f"/connections/{connection['id']}/pause", status, json=body or {"paused": True})


def resume(admin, connection):
    return pause(admin, connection, paused=False)


def pause_target(api, job, status=200, target="bank", **body):
    return api.call("PUT", f"/jobs/{job['id']}/target-pause", status, json={"target": target} | body)


def soon(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def parked(stack, job):
    """The job's one run that waits for a pause."""
    select = "SELECT * FROM runs WHERE job_id = %s AND wakeup = 'parked' AND paused_since IS NOT NULL"
    [run] = eventually(lambda: stack.sql(select, job["id"]))
    return run


def state_of(api, job):
    return api.get("/overview/jobs", id=job["id"])["items"][0]
