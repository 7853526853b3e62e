"""Single sign-on, from leaving for the provider to coming back.

The provider sends the browser back to the console, which passes its answer on to us with the ticket that it
got at the start. So there is no callback that needs a cookie from another site, and no redirect of ours.
"""

import hmac
import time
from dataclasses import asdict

from gateway.api.context import services, transaction
from gateway.api.problems import Problem
from gateway.sessions import identities
from gateway.sessions.id_tokens import Person
from gateway.sessions.provider import Challenge, Provider
from shared.definitions.parsing import Json

_TICKET_LASTS_SECONDS = 15 * 60


def provider() -> Provider:
    if found := services().provider:
        return found
    raise Problem(409, "Single sign-on is not set up. PACKHORSE_OIDC_ISSUER turns it on.")


def begin() -> Json:
    """Stores nothing, since anyone may ask. The ticket is sealed, and any gateway can open it."""
    challenge = Challenge()
    ticket = asdict(challenge) | {"sign_in_by": str(time.time() + _TICKET_LASTS_SECONDS)}
    return {"url": provider().sign_in_url(challenge), "ticket": services().vault.seal(ticket).decode()}


def identify(answer: Json) -> Person:
    challenge = _open(answer["ticket"])
    if answer["error"] == "access_denied":
        raise Problem(401, "The sign-in was cancelled, or the provider does not let you use Packhorse.")
    if not hmac.compare_digest(answer["state"].encode(), challenge.state.encode()):
        raise Problem(401, "The provider's answer belongs to another sign-in. Try again.")
    if not answer["code"]:
        said = answer["error_description"] or answer["error"] or "no reason"
        raise Problem(401, f"The provider did not sign you in, and gave this: {said:.300}")
    return provider().identify(answer["code"], challenge)


def role_of(person: Person) -> str:
    settings = provider().settings
    if role := settings.groups.role_of(person.groups):
        return role
    with transaction() as tx:
        if user := identities.user_of(tx, person):
            identities.suspend(tx, person, user["id"])
    refusal = "You are in no group that may use Packhorse. Ask an admin to add you to one."
    hint = "" if person.groups else f" The provider named none in the claim `{settings.groups_claim}`."
    raise Problem(403, refusal + hint)


def _open(ticket: str) -> Challenge:
    opened = services().vault.try_open(ticket.encode()) or {}
    if float(opened.pop("sign_in_by", 0)) < time.time():
        raise Problem(401, "This sign-in took too long, or did not begin in this tab. Try again.")
    return Challenge(**opened)
