"""Writes a report or an alert as a mail, in text and HTML."""

import re
from dataclasses import dataclass
from datetime import datetime
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from notifier.alerts import Alert
from notifier.report import Report
from shared.definitions.parsing import Json
from shared.errors import Code
from shared.runs.records import Status
from shared.runs.unconfirmed import EXPLANATIONS

_LINE_BREAKS_AND_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_KEPT_BACK_ADVICE = "The file is kept as it arrived, and nothing of it has gone on."
_SETTLE_ADVICE = "Ask the partner about these files. Then, on each one's page, confirm it or resend it."
_IN_MAILBOX = {
    "offered": "offered as {}, and not collected yet",
    "collected": "offered as {}, and collected",
    "removed": "offered as {}, and removed unread",
}


@dataclass(frozen=True)
class _Warning:
    """The wording of an event about a transfer that ended, but not as it should have."""

    outcome: str
    explanation: str
    advice: str


_WARNINGS = {
    "file.grew": _Warning(
        "took a file that grew afterwards",
        "These files had more written to them after they were taken, so what went on may be incomplete.",
        "Check what the targets and the import got. A longer file at the source goes on as a new one; one "
        "that grew after it was moved does not. If its writer pauses, raise settle or use a ready_marker.",
    ),
    "transfer.inferred": _Warning(
        "could not be confirmed",
        "The partner may have these files, so they will not be sent again. Packhorse keeps their copies.",
        _SETTLE_ADVICE,
    ),
    "transfer.skip_too_late": _Warning(
        "could not be skipped",
        "These files were skipped, but had already got their final names at the partner.",
        "If the partner must not use them, tell the partner now.",
    ),
    "transfer.held_back": _Warning(
        "left files waiting",
        "The target keeps its files in order, and an earlier one is held or has yet to pass its checks.",
        "Release or discard that file. Those that missed this run then go at once.",
    ),
    "transfer.repeated": _Warning(
        "may have been repeated",
        "An attempt broke off as it wrote these files, or their ready markers, under their final names. They "
        "have been written again, so the partner may have taken a part of one, or taken one twice.",
        "Ask the partner what it took. If its server can rename, set the connection's temp_names to true.",
    ),
}


def _one_line(value: object) -> object:
    """A name or an error from a partner can't pose as a header, or as another line of the mail."""
    return _LINE_BREAKS_AND_CONTROLS.sub(" ", value) if isinstance(value, str) else value


_templates = Environment(
    loader=PackageLoader("notifier"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    finalize=_one_line,
    trim_blocks=True,
    lstrip_blocks=True,
)


def compose(report: Report | Alert, sender: str, address: str) -> EmailMessage:
    def local(moment: datetime) -> str:
        return f"{moment.astimezone(report.zone):%Y-%m-%d %H:%M:%S %Z}"

    template = "alert"
    context: Json = {**vars(report), "local": local}
    if isinstance(report, Report):
        template = "notice"
        context |= {"headline": _headline(report), "advice": _advice(report), "warning": _warning(report)}
        context["describe"] = partial(_describe, report)
    mail = EmailMessage()
    # The email package would decode "=?...?=", line breaks and all.
    mail["Subject"] = _one_line(f"[Packhorse] {context['headline']}".replace("=?", "= ?"))
    mail["From"], mail["To"] = sender, address
    mail["Date"] = format_datetime(report.happened_at.astimezone(report.zone))
    mail["Message-ID"] = f"<{report.id}@{parseaddr(sender)[1].rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(_templates.get_template(f"{template}.txt").render(context), cte="quoted-printable")
    mail.add_alternative(
        _templates.get_template(f"{template}.html").render(context), "html", cte="quoted-printable"
    )
    return mail


def _headline(report: Report) -> str:
    kind = "export" if report.is_export else report.run.kind.name
    step = f"delivery to {report.target}" if report.target else kind
    outcome = _WARNINGS[report.event].outcome if report.event in _WARNINGS else report.run.status
    if report.event == "transfer.succeeded" and (inferred := report.run.result.get("inferred")):
        outcome = f"is confirmed for only {report.run.files - inferred} of {report.run.files} files"
    if report.event == "transfer.succeeded" and any("collection" in file for file in report.files):
        outcome = "was offered for collection"
    if report.event == "transfer.succeeded" and not report.run.files:
        outcome = "skipped its files"
    if report.event == "transfer.held_back":
        outcome += f" behind {report.run.result['waits_behind']['name']}"
    if report.event == "transfer.succeeded" and "waits_behind" in report.run.result:
        outcome = f"sent only the files ahead of {report.run.result['waits_behind']['name']}"
    if report.event == "import.succeeded" and (rejected := report.run.result.get("rows_rejected")):
        outcome = f"rejected {rejected:,} of {report.run.result['rows_read']:,} rows"
    repeats = f" ({report.repeats + 1} times since the last mail)" if report.repeats else ""
    return f"{report.job.name}: {step} {outcome}{repeats}"


def _describe(report: Report, file: Json) -> str:
    """What the run did with the file, unless that would hide an earlier delivery or load."""
    state = report.states.get(file["id"])
    if state and state.again == file["status"]:
        again = "resend" if state.target else "reimport"
        return f"{state.status} earlier; {again} {state.again}"
    if file.get("evidence") == "inferred":
        return f"not confirmed as {file['path']}"
    if "collection" in file:
        return _IN_MAILBOX[file["collection"]].format(file["path"])
    return f"delivered as {file['path']}" if file["status"] == "delivered" else str(file["status"])


def _warning(report: Report) -> str | None:
    if report.event not in _WARNINGS:
        return None
    causes = dict.fromkeys(
        EXPLANATIONS[file["unconfirmed"]] for file in report.files if file.get("unconfirmed")
    )
    return " ".join([_WARNINGS[report.event].explanation, *causes])


def _advice(report: Report) -> str | None:
    if report.event in _WARNINGS:
        return _WARNINGS[report.event].advice
    if report.run.status is not Status.FAILED or report.run.error is None:
        return None
    if report.files and all(file.get("unconfirmed") for file in report.files):
        return _SETTLE_ADVICE
    advice = Code(report.run.error.code).advice
    if report.run.kind.is_per_file:
        return f"{advice} {_KEPT_BACK_ADVICE}"
    if any(file["status"] == "waiting" for file in report.files):
        what = f"the target {report.target}" if report.target else "the job"
        when = "Packhorse keeps trying them" if report.will_resume else "they go with the next run"
        return f"{advice} The waiting files are safe, and {when}. To try now, trigger {what}."
    return advice
