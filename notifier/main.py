"""The notifier. A notice is a run like any other, so it is retried through the backoff queues."""

from notifier import alerts, digest, webhooks
from notifier.compose import compose
from notifier.mail import Mailer
from notifier.report import Report, gather
from shared.definitions import kinds
from shared.definitions.connections.webhook import WebhookConnection
from shared.process.settings import Settings
from shared.runs.attempt import Attempt
from shared.runs.notice_types import DigestNotice, Envelope
from shared.runs.worker import Worker


def serve(settings: Settings) -> None:
    mailer, sender, url = Mailer(settings.smtp_url), settings.mail_from, settings.url

    def notify(attempt: Attempt) -> None:
        report = _read(attempt, url)
        if address := attempt.run.params_as(Envelope).address:
            mailer.send(compose(report, sender, address), address)
        else:
            webhooks.post(attempt.connection.expect(WebhookConnection), report, attempt.run.now)

    Worker(settings, "notify", {kinds.NOTICE: notify}).serve()


def _read(attempt: Attempt, url: str) -> Report | alerts.Alert:
    if attempt.run.params["event"] == DigestNotice.event:
        return digest.describe(attempt.run, url)
    if attempt.run.parent_id is None:
        return alerts.describe(attempt.claim.job, attempt.run, url)
    with attempt.unfenced_transaction() as tx:
        return gather(tx, attempt.job, attempt.run, url)
