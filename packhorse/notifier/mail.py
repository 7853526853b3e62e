"""Hands a mail to the SMTP server, or saves it in a folder."""

import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from packhorse.shared.durations import parse_duration
from packhorse.shared.errors import Code, Failure

_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}


class Mailer:
    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)
        self._timeout = parse_duration(parse_qs(self._url.query).get("timeout", ["30s"])[0]).total_seconds()

    def send(self, mail: EmailMessage, address: str) -> None:
        """Only a refusal of this recipient is final. All else, the operator can mend."""
        try:
            if self._url.scheme == "file":
                self._save(mail)
            else:
                self._submit(mail, address)
        except smtplib.SMTPRecipientsRefused as error:
            status, answer = error.recipients[address]
            about_us = status == 530 or answer.startswith(b"5.7.")  # No login, or no right to relay.
            code = Code.NOTICE_REFUSED if status >= 500 and not about_us else Code.REFUSED
            raise Failure(code, f"The mail server refused {address}: {status} {answer!r}") from error
        except OSError as error:
            raise Failure(Code.UNREACHABLE, f"The mail could not be handed over: {error}") from error

    def _submit(self, mail: EmailMessage, address: str) -> None:
        url, tls = self._url, ssl.create_default_context()
        host, port = url.hostname or "", url.port or _PORTS[url.scheme]
        if url.scheme == "smtps":
            server: smtplib.SMTP = smtplib.SMTP_SSL(host, port, timeout=self._timeout, context=tls)
        else:
            server = smtplib.SMTP(host, port, timeout=self._timeout)
        with closing(server):
            if url.scheme == "smtp+starttls":
                server.starttls(context=tls)
            if url.username:
                server.login(unquote(url.username), unquote(url.password or ""))
            server.send_message(mail, to_addrs=[address])
            with suppress(OSError):  # The mail has been accepted; failing now would send it twice.
                server.quit()

    def _save(self, mail: EmailMessage) -> None:
        folder = Path(unquote(self._url.path))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        name = f"{mail['Date'].datetime:%Y%m%dT%H%M%S}-{mail['Message-ID'].strip('<').partition('@')[0]}"
        draft = folder / f".{name}"
        draft.write_bytes(mail.as_bytes())
        draft.replace(folder / f"{name}.eml")
