"""Checks an ID token, and reads from its claims who has signed in."""

from dataclasses import dataclass

from joserfc import errors, jws, jwt
from joserfc.jwk import KeySet
from marshmallow import ValidationError

from gateway.api.problems import Problem
from shared.definitions.fields import Email
from shared.definitions.parsing import Json
from shared.process.sign_on_settings import SignOnSettings

# Only those with a public key: not `none`, and not HMAC.
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_CLOCK_SKEW_SECONDS = 60
# Entra ID has the second in place of the first.
_PROOFS_OF_ADDRESS = ("email_verified", "xms_edov")
_FAULTS = {
    "iss": "comes from another issuer",
    "aud": "is meant for another application",
    "azp": "is meant for another application",
    "nonce": "belongs to another sign-in",
    "iat": "is dated in the future. Check both servers' clocks",
    "nbf": "is dated in the future. Check both servers' clocks",
}


@dataclass(frozen=True)
class Person:
    issuer: str
    subject: str
    wanted_name: str
    verified_email: str | None
    groups: frozenset[str]


def verify(token: str, keys: Json, settings: SignOnSettings, nonce: str) -> Json:
    """The token's claims."""
    try:
        key_set = KeySet.import_key_set({"keys": keys["keys"]})
        registry = jws.JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        claims = jwt.decode(token, key_set, registry=registry).claims
    except (errors.JoseError, ValueError, KeyError, TypeError):
        raise _refused("is not signed with one of the provider's keys") from None
    expected = jwt.JWTClaimsRegistry(
        leeway=_CLOCK_SKEW_SECONDS,
        iss={"essential": True, "value": settings.issuer},
        aud={"essential": True, "value": settings.client_id},
        azp={"essential": _has_several_audiences(claims), "value": settings.client_id},
        nonce={"essential": True, "value": nonce},
        sub={"essential": True},
        exp={"essential": True},
        iat={"essential": True},
    )
    try:
        expected.validate(claims)
    except errors.ExpiredTokenError:
        raise _refused("has expired. If that happens again, check both servers' clocks") from None
    except errors.MissingClaimError as error:
        raise _refused(f"lacks the claim {error.claim}") from None
    except errors.InvalidClaimError as error:
        raise _refused(_FAULTS.get(error.claim, f"has a malformed {error.claim}")) from None
    if not claims["sub"].isprintable() or len(claims["sub"]) > 255:
        raise _refused("has a malformed sub")
    return claims


def tells_all(claims: Json, settings: SignOnSettings) -> bool:
    """Some providers, like Okta, keep the token short, and tell the rest when they are asked."""
    return settings.groups_claim in claims and _tells_of_address(claims)


def complete(claims: Json, user_info: Json) -> Json:
    if user_info.get("sub") != claims["sub"]:
        raise _refused("describes two different people")
    # An address and its proof come from the same answer, or one address's proof could pass for another's.
    source = claims if _tells_of_address(claims) else user_info
    return user_info | claims | {name: source.get(name) for name in ("email", *_PROOFS_OF_ADDRESS)}


def person(claims: Json, settings: SignOnSettings) -> Person:
    names = (claims.get(name) for name in ("preferred_username", "email", "name"))
    wanted_name = next((name for name in names if name and isinstance(name, str)), "")
    groups = _groups(claims, settings.groups_claim)
    return Person(settings.issuer, claims["sub"], wanted_name, _verified_email(claims), groups)


def _groups(claims: Json, claim: str) -> frozenset[str]:
    left_out = claims.get("_claim_names")
    if claim not in claims and isinstance(left_out, dict) and claim in left_out:
        raise _refused("leaves out your groups, as there are too many. Have it send only Packhorse's")
    found = claims.get(claim)
    return frozenset(
        each for each in (found if isinstance(found, list) else [found]) if isinstance(each, str)
    )


def _verified_email(claims: Json) -> str | None:
    proofs = [claims[name] for name in _PROOFS_OF_ADDRESS if claims.get(name) is not None]
    if not proofs or not all(proof is True or proof == "true" for proof in proofs):
        return None
    try:
        address: str | None = Email().deserialize(claims.get("email"))
    except ValidationError:
        return None
    return address


def _tells_of_address(claims: Json) -> bool:
    return any(name in claims for name in _PROOFS_OF_ADDRESS)


def _has_several_audiences(claims: Json) -> bool:
    return isinstance(claims.get("aud"), list) and len(claims["aud"]) > 1


def _refused(fault: str) -> Problem:
    return Problem(401, f"The provider's answer {fault}.")
