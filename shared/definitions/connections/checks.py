"""The services that a job's checks ask about each file."""

import re
from dataclasses import dataclass
from datetime import timedelta

from shared.definitions.connections.base import (
    Capability,
    Connection,
    InvalidSetting,
    OwnData,
    Role,
    clean_host,
    port_setting,
)
from shared.definitions.connections.ftp import clean_certificates
from shared.definitions.connections.settings import secret, setting
from shared.definitions.connections.webhook import clean_url

_TIMEOUT_HELP = "To send one file and get the verdict."


def _clean_authorization(text: str) -> str:
    if not re.fullmatch("[!-~]+ [ -~]+", text):
        raise ValueError("Must be a scheme and a credential in ASCII, like: Bearer 3f9a1c")
    return text


@dataclass(frozen=True, kw_only=True)
class ClamdConnection(Connection):
    type = "clamd"
    label = "ClamAV virus scanner"
    role = Role.SCANNER
    capabilities = (Capability.CHECK,)

    host: str = setting(
        "Host", "Where clamd listens.", example="clamav.example.com", clean=clean_host, most=253
    )
    port: int = port_setting(3310)
    timeout: timedelta = setting("Timeout", _TIMEOUT_HELP, default=timedelta(minutes=5))

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True, kw_only=True)
class HttpCheckConnection(Connection):
    type = "http"
    label = "HTTP service that checks files"
    role = Role.CHECKER

    url: str = secret("URL", kind="line", required=True, example="https://example.com/check", clean=clean_url)
    authorization: str | None = secret(
        "Authorization header",
        "Such as Bearer and a token. It is stored encrypted.",
        "line",
        clean=_clean_authorization,
        most=8000,
    )
    timeout: timedelta = setting("Timeout", _TIMEOUT_HELP, default=timedelta(minutes=5))
    ca_certificate: str | None = setting(
        "CA certificate",
        "PEM. Trusted in place of the system's authorities.",
        "long_text",
        default=None,
        clean=clean_certificates,
        advanced=True,
    )

    def validate(self, own: OwnData) -> None:
        if self.authorization and re.match("[^/]*//[^/?#]*@", self.url):
            raise InvalidSetting("authorization", "The url holds a login too. Give only one of them.")
