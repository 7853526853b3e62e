"""Writes a report or an alert as a mail, in text and HTML."""

import re
from datetime import datetime
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from packhorse.notifier.alerts import Alert
from packhorse.notifier.report import Report
from packhorse.shared.errors import Code

_LINE_BREAKS_AND_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_INFERRED_ADVICE = (
    "Ask the partner whether these files arrived, and resend any that did not. If the partner sweeps up "
    "every file in the folder, set the connection's temp_dir."
)
_UNPACK_ADVICE = "The file is kept as it arrived, and nothing of it has gone on."


def _one_line(value: object) -> object:
    """A name or an error from a partner can't pose as a header, or as another line of the mail."""
    return _LINE_BREAKS_AND_CONTROLS.sub(" ", value) if isinstance(value, str) else value


_templates = Environment(
    loader=PackageLoader("packhorse.notifier"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    finalize=_one_line,
    trim_blocks=True,
    lstrip_blocks=True,
)


def compose(report: Report | Alert, sender: str, address: str) -> EmailMessage:
    def local(moment: datetime) -> str:
        return f"{moment.astimezone(report.zone):%Y-%m-%d %H:%M:%S %Z}"

    template, context = "alert", vars(report) | {"local": local}
    if isinstance(report, Report):
        template, context = "notice", context | {"headline": _headline(report), "advice": _advice(report)}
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
    step = f"delivery to {report.run['target']}" if report.run["target"] else report.run["kind"]
    outcome = "could not be confirmed" if report.event == "transfer.inferred" else report.run["status"]
    repeats = f" ({report.repeats + 1} times since the last mail)" if report.repeats else ""
    return f"{report.job['name']}: {step} {outcome}{repeats}"


def _advice(report: Report) -> str | None:
    if report.event == "transfer.inferred":
        return _INFERRED_ADVICE
    if report.run["status"] != "failed":
        return None
    advice = Code(report.run["error"]["code"]).advice
    if report.run["kind"] == "unpack":
        return f"{advice} {_UNPACK_ADVICE}"
    if any(file["status"] == "waiting" for file in report.files):
        what = f"the target {report.run['target']}" if report.run["target"] else "the job"
        return f"{advice} The waiting files are safe, and go with the next run. To start one, trigger {what}."
    return advice
