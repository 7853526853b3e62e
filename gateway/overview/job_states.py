"""How a job and each of its steps is doing, and what can be done with them now."""

from collections import defaultdict
from datetime import datetime

from gateway.api.access import caller
from gateway.overview import troubles
from gateway.overview.queries import jobs as queries
from gateway.overview.queries.scope import Scope
from gateway.overview.troubles import Trouble
from shared.db.pool import Row, Tx
from shared.definitions import kinds
from shared.definitions.parsing import Json, parse
from shared.runs import pauses
from shared.scheduling import schedule
from shared.scheduling.rules import Calendar, Schedule

NOT_DUE = {
    "paused": "It is paused.",
    "not_started": "Its start date has not come yet.",
    "ended": "Its schedule has ended, so it runs only when triggered.",
    "no_days": "Its schedule has no days, so it runs only when triggered.",
}


def job_states(tx: Tx, scope: Scope) -> list[Json]:
    steps, attention = defaultdict(list), defaultdict(list)
    paused = pauses.of_steps(tx)
    for step in scope.ask(tx, queries.STEPS_OF_JOBS):
        steps[step["job_id"]].append(step | {"pause": paused.get(step["step_id"])})
    for trouble in troubles.find(tx, scope).troubles:
        attention[trouble.job_id].append(trouble)
    jobs = scope.ask(tx, queries.JOBS)
    return [_of_job(job, steps[job["id"]], attention[job["id"]]) for job in jobs if steps[job["id"]]]


def _of_job(job: Row, rows: list[Row], attention: list[Trouble]) -> Json:
    calendar = parse(Calendar, job["spec"])
    steps = [_of_step(row, attention, calendar, job["now"]) for row in rows]
    return {
        "job_id": job["id"],
        "state": _state(rows, attention) if job["active"] else "paused",
        "last_run": steps[0]["last_run"],
        "not_due": steps[0]["not_due"],
        "waiting_files": job["waiting_files"],
        "attention": attention,
        "actions": [] if caller().only_reads else _actions(job, rows[0]["type"]),
        "steps": sorted(steps, key=lambda step: kinds.BY_NAME[step["kind"]].input is kinds.Input.READY_FILES),
    }


def _of_step(step: Row, attention: list[Trouble], calendar: Calendar, now: datetime) -> Json:
    own = [each for each in attention if each.step_id == step["step_id"]]
    reason = _why_not_due(step, calendar, now)
    can_send = step["active"] and not step["pause"] and step["target"] and step["waiting_files"]
    return step | {
        "state": _state([step], own) if own or (step["active"] and not step["pause"]) else "paused",
        "last_run": step["run_id"] and {"id": step["run_id"], "at": step["run_at"]},
        "not_due": reason
        and {
            "code": reason,
            "message": step["pause"].message if step["active"] and step["pause"] else NOT_DUE[reason],
        },
        "actions": ["send"] if can_send and not caller().only_reads else [],
    }


def _state(steps: list[Row], attention: list[Trouble]) -> str:
    if attention:
        return attention[0].status
    if any(step["pause"] for step in steps):
        return "partly_paused"
    if any(step["has_begun"] for step in steps):
        return "running"
    return "ok" if any(step["has_run"] for step in steps) else "new"


def _why_not_due(step: Row, calendar: Calendar, now: datetime) -> str | None:
    plan = parse(Schedule, step["schedule"])
    if not step["active"] or step["pause"]:
        return "paused"
    if not schedule.runs_by_itself(plan):
        return None if plan.days else "no_days"
    if step["next_run_at"] is None:
        return "ended" if calendar.ends_at else "no_days"
    return "not_started" if calendar.starts_at and now < calendar.starts_at else None


def _actions(job: Row, source_type: str) -> list[str]:
    possible = {
        "run": job["active"] and source_type not in ("upload", "mailbox"),
        "upload": job["active"] and source_type == "upload",
        "preview": source_type == "pull",
        "pause": job["active"],
        "resume": not job["active"],
    }
    return [action for action, is_possible in possible.items() if is_possible]
