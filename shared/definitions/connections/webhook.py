import base64
from dataclasses import dataclass
from datetime import timedelta

import httpx

from shared.definitions.connections.base import Connection, Role
from shared.definitions.connections.settings import secret, setting


def clean_url(text: str) -> str:
    try:
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host:
            return text
    except httpx.InvalidURL:
        pass
    raise ValueError("Must be an http:// or https:// address.")


def _clean_secret(text: str) -> str:
    try:
        key = base64.b64decode(text.strip().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < 24:
        raise ValueError("Must be whsec_ and at least 24 bytes in base64: whsec_$(openssl rand -base64 32)")
    return text.strip()


@dataclass(frozen=True, kw_only=True)
class WebhookConnection(Connection):
    type = "webhook"
    label = "Webhook"
    role = Role.WEBHOOK

    url: str = secret("URL", kind="line", required=True, example="https://example.com/hook", clean=clean_url)
    timeout: timedelta = setting("Timeout", "For an answer.", default=timedelta(seconds=30))
    secret: str = secret(
        "Signing secret", "whsec_ and at least 24 bytes in base64.", required=True, clean=_clean_secret
    )
