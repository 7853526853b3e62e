"""Words a day's digest."""

from datetime import datetime
from zoneinfo import ZoneInfo

from notifier.alerts import Alert
from shared.plurals import counted
from shared.runs.notice_types import DigestLine, DigestNotice, Envelope
from shared.runs.records import Run


def describe(run: Run, url: str) -> Alert:
    notice = run.params_as(DigestNotice)
    facts: dict[str, str | datetime] = {"From": notice.since, "To": run.due_at}
    facts |= {f"{line.job} (job {line.job_id}), {line.what}": _figures(line) for line in notice.lines}
    if notice.more_lines:
        facts["Not listed"] = counted(notice.more_lines, "more line")
    whose = f" for {notice.owner}" if notice.owner else ""
    return Alert(
        id=run.params_as(Envelope).id,
        event=notice.event,
        happened_at=run.due_at,
        zone=ZoneInfo("UTC"),
        headline=f"Daily digest{whose}: {counted(notice.jobs, 'job')}",
        facts=facts,
        advice=None,
        link=f"{url}/#/files",
        data={},
    )


def _figures(line: DigestLine) -> str:
    figures = [
        line.files and counted(line.files, "file"),
        line.skipped and f"{counted(line.skipped, 'file')} skipped",
        line.rows_rejected and f"{counted(line.rows_rejected, 'row')} rejected",
    ]
    return ", ".join(each for each in figures if each) or counted(line.times, "run")
