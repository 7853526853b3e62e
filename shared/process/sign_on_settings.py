"""The settings of single sign-on, and what a person's groups grant."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from shared.process import setting_formats as formats

_ROLES_BY_RANK = ("admin", "member", "auditor", "monitor")
_EVERYONE = "*"
_EXAMPLE = "like it=admin; payments=member,team:payments"


@dataclass(frozen=True)
class Grant:
    group: str
    role: str | None = None
    team: str | None = None


@dataclass(frozen=True)
class GroupMap:
    grants: tuple[Grant, ...]

    @property
    def teams(self) -> set[str]:
        return {grant.team for grant in self.grants if grant.team}

    def role_of(self, groups: Collection[str]) -> str | None:
        granted = {grant.role for grant in self._granted_to(groups)}
        return next((role for role in _ROLES_BY_RANK if role in granted), None)

    def teams_of(self, groups: Collection[str]) -> set[str]:
        return {grant.team for grant in self._granted_to(groups) if grant.team}

    def _granted_to(self, groups: Collection[str]) -> list[Grant]:
        return [grant for grant in self.grants if grant.group == _EVERYONE or grant.group in groups]


@dataclass(frozen=True)
class SignOnSettings:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    groups: GroupMap
    groups_claim: str
    scopes: str
    redirect_uri: str


def is_protected(url: str) -> bool:
    """Whether nobody on the network can read or change what passes to this address."""
    parts = urlsplit(url)
    is_this_machine = parts.hostname in ("localhost", "127.0.0.1", "::1")
    return parts.scheme == "https" or (parts.scheme == "http" and is_this_machine)


def issuer(text: str) -> str:
    formats.public_url(text)
    if not is_protected(text):
        raise ValueError("Must start with https://, unless the provider is on this machine.")
    if "@" in urlsplit(text).netloc or "/.well-known/" in text:
        raise ValueError("Must be the provider's issuer, with no login and no /.well-known/ in it.")
    return text


def scopes(text: str) -> str:
    if "openid" not in text.split() or "," in text:
        raise ValueError("Must be scopes with spaces between, and one of them openid.")
    return text


def group_map(text: str) -> GroupMap:
    grants = []
    for number, entry in enumerate(filter(str.strip, text.split(";")), 1):
        group, _, granted = entry.rpartition("=")  # A directory's group, like cn=it,dc=example, has its own.
        if not group.strip():
            raise ValueError(f"Entry {number} must be GROUP=ROLE, {_EXAMPLE}.")
        grants += [_grant(number, group.strip(), each.strip()) for each in granted.split(",")]
    if not any(grant.role for grant in grants):
        raise ValueError(f"No group has a role, so nobody could sign in. Give one, {_EXAMPLE}.")
    found = GroupMap(tuple(grants))
    if len({team.casefold() for team in found.teams}) < len(found.teams):
        raise ValueError("Two teams' names differ only in case.")
    return found


def _grant(number: int, group: str, text: str) -> Grant:
    if text in _ROLES_BY_RANK:
        return Grant(group, role=text)
    if team := re.fullmatch(r"team: *([^/\\]{1,100})", text):
        return Grant(group, team=team[1])
    raise ValueError(f"Entry {number} may grant only {', '.join(_ROLES_BY_RANK)} or team:NAME, {_EXAMPLE}.")
