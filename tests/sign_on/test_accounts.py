from concurrent.futures import ThreadPoolExecutor

import pytest

from shared.db import accounts
from tests.support.api import Api, unique

PASSWORD = "correct horse battery"


def token_of(stack, user, scope="api"):
    made = stack.admin.post(f"/users/{user['id']}/tokens", {"name": "t", "scope": scope})
    return Api(stack.url, made["token"])


def set_password(admin, user, status=204):
    return admin.call("PUT", f"/users/{user['id']}/password", status, json={"password": PASSWORD})


def test_first_sign_in_makes_a_user_whom_the_subject_finds_again(provider, visitor):
    person = provider.person("staff")
    user = visitor.sign_in(person)
    assert (user["name"], user["email"]) == (person["preferred_username"], person["email"])
    renamed = provider.person("staff", sub=person["sub"], preferred_username="x", email="x@example.com")
    assert visitor.sign_in(renamed) == user


def test_same_subject_at_another_issuer_is_someone_else(stack, provider, visitor):
    person = provider.person("staff", email_verified=False)
    user = visitor.sign_in(person)
    stack.sql("UPDATE identities SET issuer = 'https://former.invalid' WHERE user_id = %s", user["id"])
    assert visitor.sign_in(person)["id"] != user["id"]


@pytest.mark.parametrize("proof", [{}, {"email_verified": None, "xms_edov": True}])
def test_verified_address_joins_its_one_user(provider, visitor, api, proof):
    provider.claims = proof
    assert visitor.sign_in(provider.person("staff", email=api.user["email"].upper()))["id"] == api.user["id"]


@pytest.mark.parametrize("verified", [False, None, "false", 1, "yes"])
def test_unverified_address_and_name_never_join_and_the_address_is_not_kept(provider, visitor, api, verified):
    name, email = api.user["name"].upper(), api.user["email"]
    user = visitor.sign_in(
        provider.person("it", preferred_username=name, email=email, email_verified=verified)
    )
    assert (user["name"], user["email"]) == (f"{name}-2", None)
    assert api.get("/users/me")["role"] == "member"


def test_proof_of_one_address_does_not_pass_for_anothers(provider, visitor, api):
    person = provider.person("staff")
    provider.claims = {"email": api.user["email"], "email_verified": None}
    assert visitor.sign_in(person)["email"] == person["email"]


def test_shared_inherited_or_teams_address_joins_nobody(stack, admin, provider, visitor, api):
    twin = admin.post("/users", {"name": unique("twin"), "email": api.user["email"]})
    team = stack.team(email=f"{unique('team')}@example.com")
    former = visitor.sign_in(provider.person("staff"))
    for other in (twin, team, former):
        user = visitor.sign_in(provider.person("staff", email=other["email"]))
        assert user["id"] > former["id"]


@pytest.mark.parametrize(
    ("wanted", "name"),
    [
        ("a/b\\c\n<d>@example.com", "abcd"),
        ("@", "user"),
        ("operations", "operations-2"),
        ("z" * 300, "z" * 80),
    ],
)
def test_new_user_gets_a_valid_and_free_name(provider, visitor, wanted, name):
    assert visitor.sign_in(provider.person("staff", preferred_username=wanted))["name"] == name


def test_first_sign_ins_at_once_make_one_user(provider, new_visitor):
    person = provider.person("pay")
    with ThreadPoolExecutor(4) as pool:
        users = list(pool.map(lambda visitor: visitor.sign_in(person), [new_visitor() for _ in range(4)]))
    assert len({user["id"] for user in users}) == 1


@pytest.mark.parametrize("groups", [[], ["guests"], ["ops"], ["IT"]])
def test_person_whose_groups_give_no_role_is_refused(admin, provider, visitor, groups):
    person = provider.person(*groups)
    assert "in no group that may use Packhorse" in visitor.refusal(person, 403)
    assert admin.get("/users", name=person["preferred_username"])["items"] == []


def test_disabled_user_is_refused_whether_or_not_they_had_signed_in(admin, provider, visitor, api):
    known, new = provider.person("it"), provider.person("it", email=api.user["email"])
    for user, person in ((visitor.sign_in(known), known), (api.user, new)):
        admin.patch(f"/users/{user['id']}", {"active": False})
        assert f"{user['name']} is disabled" in visitor.refusal(person, 403)


def test_role_and_mapped_teams_follow_the_groups_and_other_teams_stay(admin, provider, visitor):
    person = provider.person("it", "pay", "ops")
    user = visitor.sign_in(person)
    assert (user["role"], user["teams"]) == ("admin", ["operations", "payments"])
    by_hand = admin.post("/teams", {"name": unique("team"), "members": [user["name"]]})
    user = visitor.sign_in(provider.person("cn=audit,dc=example", "ops", sub=person["sub"]))
    assert (user["role"], user["teams"]) == ("auditor", ["operations", by_hand["name"]])
    team, role = admin.get("/audit", user="single-sign-on", action="edit")["items"][:2]
    assert role["changes"] == {"role": {"from": "admin", "to": "auditor"}} and role["user_id"] is None
    assert (team["name"], list(team["changes"])) == ("payments", ["members"])


def test_former_admin_is_lent_what_their_jobs_use(stack, admin, provider, visitor, tmp_path):
    person = provider.person("it")
    user = visitor.sign_in(person)
    folder = admin.post("/connections", {"name": unique("folder"), "type": "local", "root": str(tmp_path)})
    token_of(stack, user).job(targets=[{"name": "out", "connection": folder["name"], "path": "out"}])
    visitor.sign_in(provider.person("staff", sub=person["sub"]))
    assert admin.get(f"/connections/{folder['id']}")["users"] == [user["name"]]


def test_last_admin_is_refused_and_not_demoted(stack, provider, visitor):
    person = provider.person("it")
    user = visitor.sign_in(person)
    others = stack.sql("UPDATE users SET active = false WHERE active AND id <> %s RETURNING id", user["id"])
    try:
        assert "last admin" in visitor.refusal(provider.person("staff", sub=person["sub"]), 403)
    finally:
        stack.sql("UPDATE users SET active = true WHERE id = ANY(%s)", [each["id"] for each in others])
    assert stack.admin.get(f"/users/{user['id']}")["role"] == "admin"


def test_joining_ends_the_password_and_its_sessions(admin, provider, new_visitor, api):
    set_password(admin, api.user)
    earlier = new_visitor()
    assert not earlier.prove(name=api.user["name"], password=PASSWORD)["uses_sign_on"]
    new_visitor().sign_in(provider.person("staff", email=api.user["email"]))
    assert earlier.http.get("/users/me").status_code == 401
    earlier.prove(401, name=api.user["name"], password=PASSWORD)
    assert "can't have a password" in set_password(api, api.user, 409)["detail"]


def test_api_token_works_only_while_its_user_keeps_signing_in(stack, provider, visitor):
    person = provider.person("staff")
    user = visitor.sign_in(person)
    script, agent = token_of(stack, user), token_of(stack, user, "agent")
    script.get("/users/me")
    stack.sql("UPDATE identities SET confirmed_at = now() - interval '31d' WHERE user_id = %s", user["id"])
    assert "every 30 days" in script.get("/users/me", 401)["detail"]
    assert "caller's is agent" in agent.get("/users/me", 403)["detail"]
    visitor.sign_in(person)
    script.get("/users/me")


def test_sign_in_that_finds_no_role_ends_sessions_and_stops_tokens(stack, provider, new_visitor, visitor):
    person = provider.person("staff")
    script = token_of(stack, visitor.sign_in(person))
    new_visitor().refusal(provider.person(sub=person["sub"]), 403)
    assert visitor.http.get("/users/me").status_code == 401
    script.get("/users/me", 401)


def test_servers_link_and_token_work_for_an_admin_whom_the_provider_refuses(stack, provider, visitor):
    person = provider.person("it", email="admin@example.com")
    user = visitor.sign_in(person)
    visitor.refusal(provider.person(sub=person["sub"]), 403)
    assert stack.admin.get("/users/me")["id"] == user["id"]
    with stack.database.transaction() as tx:
        link = accounts.issue_sign_in_link(tx, user["id"])
    assert not visitor.prove(link=link)["needs_password"]
    assert visitor.http.get("/audit").status_code == 200
    assert "used up" in visitor.prove(401, link=link)
