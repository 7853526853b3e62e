"""Notices that have no run behind them: a late, held, uncollected or answered file; an expiring key."""

from dataclasses import asdict, dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from shared.definitions.checks import HoldCode
from shared.definitions.parsing import Json
from shared.runs import acknowledgements
from shared.runs.notice_types import (
    AcknowledgementNotice,
    AnsweredFile,
    CollectionNotice,
    DeadlineNotice,
    Envelope,
    HoldNotice,
    KeyNotice,
)
from shared.runs.records import Job, Run

_DEADLINE_ADVICE = (
    "Ask the sender whether the file went out. If Packhorse fetches it, check the job's latest runs, "
    "and that its site agent, if it has one, is running."
)
_COLLECTION_ADVICE = (
    "Ask the partner to collect the files; the mailbox's page shows its logins. Resend any that were removed."
)
_DOUBLED_ADVICE = "Tell the partner now, so that it does not act on the same file twice."
_KEY_ADVICE = (
    "Extend or replace the key, and give Packhorse the new one. If it is a partner's, ask them for it."
)


@dataclass(frozen=True)
class Alert:
    id: str
    event: str
    happened_at: datetime
    zone: ZoneInfo
    headline: str
    facts: dict[str, str | datetime]
    """What a mail lists, by label."""
    advice: str | None
    link: str
    data: Json
    """What a webhook gets."""


def describe(job: Job | None, run: Run, url: str) -> Alert:
    if job is None:
        return _of_key(run, url)
    return _BY_EVENT[run.params["event"]](job, run, url)


def _of_hold(job: Job, run: Run, url: str) -> Alert:
    notice = run.params_as(HoldNotice)
    files, codes = notice.files, dict.fromkeys(HoldCode(file.code) for file in notice.files)
    link = _link_to(url, [file.id for file in files], f"job_id={job.id}&status=held")
    what = files[0].name if len(files) == 1 else f"{len(files)} files"
    verbs = (
        ("awaits approval", "await approval")
        if list(codes) == [HoldCode.APPROVAL]
        else ("is held", "are held")
    )
    advice = [code.advice for code in codes] if len(codes) == 1 else ["Each file's line says what to do."]
    advice += [
        f"Until then, later files do not go to {name}, which keeps them in order."
        for name in notice.holds_back
    ]
    return Alert(
        id=run.params_as(Envelope).id,
        event=notice.event,
        happened_at=run.due_at,
        zone=ZoneInfo(job.timezone),
        headline=f"{job.name}: {what} {verbs[len(files) > 1]}",
        facts={
            f"{file.name} (file {file.id})": file.message
            if len(codes) == 1
            else f"{file.message} {HoldCode(file.code).advice}"
            for file in files
        },
        advice=" ".join(advice),
        link=link,
        data={
            "job": {"id": job.id, "name": job.name},
            "files": [asdict(file) for file in files],
            "link": link,
        },
    )


def _of_acknowledgement(job: Job, run: Run, url: str) -> Alert:
    notice, zone = run.params_as(AcknowledgementNotice), ZoneInfo(job.timezone)
    files, status = notice.files, notice.event.removeprefix("transfer.")
    query = f"job_id={job.id}" if status == "accepted" else f"job_id={job.id}&acknowledgement={status}"
    link = _link_to(url, [file.id for file in files], query)
    what = files[0].name if len(files) == 1 else f"{len(files)} files"
    verb = "has not answered" if status == "overdue" else status
    is_doubled = status == "accepted" and any(file.also_sent_as for file in files)
    twice = ", and has had a second copy" if is_doubled else ""

    def outcome(file: AnsweredFile) -> str:
        moment = datetime.fromisoformat(file.answered_at or file.due_at)
        at = f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"
        said = f"{status} at {at}, in {file.answer}" if file.answer else f"an answer was due by {at}"
        remarks = [f"delivered as {file.path}", said]
        remarks += [f"also delivered as {path}" for path in file.also_sent_as]
        return "; ".join(remarks + ["its resend has been withdrawn"] * file.resend_withdrawn)

    return Alert(
        id=run.params_as(Envelope).id,
        event=notice.event,
        happened_at=run.due_at,
        zone=zone,
        headline=f"{job.name}: {notice.target} {verb} {what}{twice}",
        facts={f"{file.name} (file {file.id})": outcome(file) for file in files},
        advice=_DOUBLED_ADVICE if is_doubled else acknowledgements.ADVICE.get(status),
        link=link,
        data={
            "job": {"id": job.id, "name": job.name},
            "target": notice.target,
            "files": [asdict(file) for file in files],
            "link": link,
        },
    )


def _link_to(url: str, file_ids: list[int], query: str) -> str:
    return f"{url}/#/files/{file_ids[0]}" if len(file_ids) == 1 else f"{url}/#/files?{query}"


def _of_collection(job: Job, run: Run, url: str) -> Alert:
    notice, link = run.params_as(CollectionNotice), f"{url}/#/jobs/{job.id}"
    facts: dict[str, str | datetime] = {"Due by": notice.due_at}
    for state, label in (("offered", "Still in the mailbox"), ("removed", "Removed unread")):
        if paths := [file.path for file in notice.files if file.collection == state]:
            facts[label] = ", ".join(paths)
    return Alert(
        id=run.params_as(Envelope).id,
        event=notice.event,
        happened_at=run.due_at,
        zone=ZoneInfo(job.timezone),
        headline=f"{job.name}: delivery to {notice.target} was not collected",
        facts=facts,
        advice=_COLLECTION_ADVICE,
        link=link,
        data={
            "job": {"id": job.id, "name": job.name},
            "target": notice.target,
            "due_at": notice.due_at.isoformat(),
            "files": [asdict(file) for file in notice.files],
            "link": link,
        },
    )


def _of_deadline(job: Job, run: Run, url: str) -> Alert:
    notice, link = run.params_as(DeadlineNotice), f"{url}/#/jobs/{job.id}"
    state = "is late" if notice.event == "deadline.missed" else "is due soon"
    return Alert(
        id=run.params_as(Envelope).id,
        event=notice.event,
        happened_at=run.due_at,
        zone=ZoneInfo(job.timezone),
        headline=f"{job.name}: expected file {state}",
        facts={
            "Due by": notice.due_at,
            "Last file": notice.last_arrival or "none yet",
        },
        advice=f"{notice.pause} No file can arrive before it is resumed."
        if notice.pause
        else _DEADLINE_ADVICE,
        link=link,
        data={
            "job": {"id": job.id, "name": job.name},
            "due_at": notice.due_at.isoformat(),
            "last_arrival": notice.last_arrival and notice.last_arrival.isoformat(),
            "link": link,
        },
    )


def _of_key(run: Run, url: str) -> Alert:
    notice = run.params_as(KeyNotice)
    state = "has expired" if notice.event == "key.expired" else "expires soon"
    return Alert(
        id=run.params_as(Envelope).id,
        event=notice.event,
        happened_at=run.due_at,
        zone=ZoneInfo("UTC"),
        headline=f"{notice.key}: key {state}",
        facts={
            "Valid until": notice.expires_at,
            "Jobs that use it": ", ".join(notice.jobs) or "none",
        },
        advice=_KEY_ADVICE,
        link=f"{url}/#/keys",
        data={},
    )


_BY_EVENT = {
    CollectionNotice.event: _of_collection,
    HoldNotice.event: _of_hold,
    **dict.fromkeys(("transfer.accepted", "transfer.rejected", "transfer.overdue"), _of_acknowledgement),
    **dict.fromkeys(("deadline.missed", "deadline.near"), _of_deadline),
}
