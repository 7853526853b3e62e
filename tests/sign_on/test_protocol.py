import json
import time
from base64 import urlsafe_b64encode
from contextlib import suppress

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey

from shared.crypto.secrets import Vault
from tests.support.openid import query_of
from tests.support.ports import free_port
from tests.support.waiting import eventually


def unsigned(header, claims, key):
    parts = ({"alg": "none"}, claims)
    return "".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


def with_another_key(header, claims, key):
    return jwt.encode(header, claims, RSAKey.generate_key(2048))


def with_the_public_key_as_a_password(header, claims, key):
    return jwt.encode(header | {"alg": "HS256"}, claims, OctKey.import_key(key.as_dict()["n"]))


@pytest.mark.parametrize(
    ("claims", "words"),
    [
        ({"iss": "https://another.invalid"}, "another issuer"),
        ({"aud": "another"}, "another application"),
        ({"azp": "another"}, "another application"),
        ({"nonce": "another"}, "another sign-in"),
        ({"exp": int(time.time()) - 120}, "has expired"),
        ({"iat": int(time.time()) + 86400}, "in the future"),
        ({"sub": "a\0b"}, "malformed sub"),
        ({"sub": ""}, "malformed sub"),
        *(({name: None}, f"lacks the claim {name}") for name in ("iss", "aud", "nonce", "exp", "sub")),
        ({"sub": "another", "groups": None}, "two different people"),
    ],
    ids=lambda each: each if isinstance(each, str) else "+".join(each),
)
def test_token_with_a_wrong_claim_is_refused(provider, visitor, admin, claims, words):
    person, provider.claims = provider.person("it"), claims
    assert words in visitor.refusal(person, 401)
    assert admin.get("/users", name=person["preferred_username"])["items"] == []


def test_token_for_several_applications_must_have_been_issued_to_ours(stack, provider, visitor):
    ours = stack.settings["oidc_client_id"]
    provider.claims = {"aud": [ours, "another"]}
    assert "azp" in visitor.refusal(provider.person("staff"), 401)
    provider.claims["azp"] = ours
    assert visitor.sign_in(provider.person("staff"))["role"] == "member"


@pytest.mark.parametrize(
    "sign", [unsigned, with_another_key, with_the_public_key_as_a_password, lambda *_: "x", lambda *_: None]
)
def test_token_without_the_providers_signature_is_refused(provider, visitor, sign):
    provider.sign = sign
    assert "not signed" in visitor.refusal(provider.person("it"), 401)


@pytest.mark.parametrize("state", ["", "another", "é"])
def test_answer_with_a_wrong_state_is_refused(provider, visitor, state):
    answer = visitor.visit_provider(provider.person("it"))
    assert "another sign-in" in visitor.prove(401, sign_on=answer | {"state": state})


def test_code_is_of_no_use_without_its_own_pkce_verifier(provider, visitor):
    first, second = (visitor.visit_provider(provider.person("staff")) for _ in range(2))
    assert "did not accept" in visitor.prove(401, sign_on=second | {"code": first["code"]})
    assert visitor.prove(sign_on=first)["user"]["role"] == "member"


def test_browser_never_sees_the_verifier_or_the_clients_secret(stack, visitor):
    begun = visitor.begin()
    verifier = Vault(stack.settings["secret_key"]).open(begun["ticket"].encode())["verifier"]
    assert query_of(begun["url"])["code_challenge_method"] == "S256"
    assert verifier not in str(begun) and stack.settings["oidc_client_secret"] not in str(begun)


def test_answer_works_once(provider, visitor):
    answer = visitor.visit_provider(provider.person("staff"))
    visitor.prove(sign_on=answer)
    assert "used up" in visitor.prove(401, sign_on=answer)


def test_old_or_foreign_ticket_is_refused(stack, provider, visitor):
    answer, vault = visitor.visit_provider(provider.person("it")), Vault(stack.settings["secret_key"])
    old = vault.open(answer["ticket"].encode()) | {"sign_in_by": str(time.time() - 1)}
    for ticket in ("", "é", vault.seal(old).decode(), vault.seal({"password": "x"}).decode()):
        assert "took too long" in visitor.prove(401, sign_on=answer | {"ticket": ticket})


def test_code_may_be_as_long_as_entra_ids(provider, visitor):
    answer = visitor.visit_provider(provider.person("it"))
    assert "did not accept" in visitor.prove(401, sign_on=answer | {"code": "c" * 3000})


def test_short_token_is_completed_from_the_user_info(provider, visitor):
    person = provider.person("it")
    provider.claims = {"groups": None, "email_verified": None}
    user = visitor.sign_in(person)
    assert (user["role"], user["email"]) == ("admin", person["email"])


def test_groups_that_were_left_out_are_not_taken_for_none(provider, visitor):
    person = provider.person(groups=None, _claim_names={"groups": "src1"})
    assert "too many" in visitor.refusal(person, 401)


@pytest.fixture
def other_gateway(stack, new_visitor, exits):
    """Starts one with other settings, and returns a visitor of it."""

    def other_gateway(**settings):
        address = f"127.0.0.1:{free_port()}"
        exits.callback(stack.kill, stack.start("gateway", bind=address, **settings))
        visitor = new_visitor(f"http://{address}")

        def answers():
            with suppress(httpx.TransportError):
                return visitor.http.get("/session").is_success

        eventually(answers, 60)
        return visitor

    return other_gateway


def test_sign_in_may_end_at_another_gateway(provider, visitor, other_gateway):
    answer = visitor.visit_provider(provider.person("staff"))
    assert other_gateway().prove(sign_on=answer)["uses_sign_on"]


def test_groups_may_be_in_another_claim_and_a_single_text(provider, other_gateway):
    visitor = other_gateway(oidc_groups_claim="hd", oidc_groups="example.com=auditor")
    assert visitor.sign_in(provider.person(hd="example.com"))["role"] == "auditor"
    assert "`hd`" in visitor.refusal(provider.person("example.com"), 403)


def test_wrong_client_secret_is_named(provider, other_gateway):
    refusal = other_gateway(oidc_client_secret="wrong").refusal(provider.person("it"), 503)
    assert "PACKHORSE_OIDC_CLIENT_SECRET" in refusal


@pytest.mark.parametrize(
    ("fault", "words"), [("gone", "can't be reached"), ("down", "answered 503"), ("name", "calls itself")]
)
def test_admins_link_works_when_the_provider_does_not(stack, provider, other_gateway, fault, words):
    issuers = {"gone": f"http://127.0.0.1:{free_port()}", "down": provider.url, "name": f"{provider.url}/"}
    provider.is_down = fault == "down"
    visitor = other_gateway(oidc_issuer=issuers[fault])
    reply = visitor.http.post("/session/sign-on")
    assert reply.status_code == 503 and words in reply.json()["detail"]
    link = stack.packhorse("admin-link").split("/welcome/")[1].split()[0]
    assert visitor.prove(link=link)["user"]["role"] == "admin"


def test_without_an_issuer_it_is_off(other_gateway):
    visitor = other_gateway(oidc_issuer="")
    assert "offers_sign_on" not in visitor.http.get("/session").json()
    assert "not set up" in visitor.prove(409, sign_on={"code": "c"})
