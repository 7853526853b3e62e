from shared.db import accounts

PASSWORD = "correct horse battery"


def newest(admin, action, most=1):
    return admin.get("/audit", action=action, limit=most)["items"]


def test_each_way_of_signing_in_is_audited(stack, admin, api, provider, visitor):
    admin.call("PUT", f"/users/{api.user['id']}/password", 204, json={"password": PASSWORD})
    with stack.database.transaction() as tx:
        link = accounts.issue_sign_in_link(tx, api.user["id"])
    visitor.prove(name=api.user["name"], password=PASSWORD)
    visitor.prove(link=link)
    visitor.sign_in(provider.person("staff", email=api.user["email"]))
    entries = newest(admin, "sign_in", 3)
    assert [each["details"]["method"] for each in entries] == ["single_sign_on", "link", "password"]
    assert {(each["user_id"], each["details"]["address"]) for each in entries} == {
        (api.user["id"], "127.0.0.1")
    }


def test_failures_are_audited_without_what_was_typed(stack, admin, api, provider, visitor):
    person = provider.person("guests")
    visitor.prove(401, name=PASSWORD, password="secret one")
    visitor.prove(401, name=api.user["name"], password="secret two")
    visitor.prove(401, link="secret three")
    visitor.refusal(person, 403)
    sign_on, link, known, unknown = newest(admin, "sign_in_failed", 4)
    assert (unknown["name"], known["name"], known["user_id"]) == (None, api.user["name"], None)
    assert link["details"]["method"] == "link"
    assert sign_on["details"]["email"] == person["email"] and "no group" in sign_on["details"]["reason"]
    stored = str(stack.sql("SELECT * FROM audit WHERE action = 'sign_in_failed'")) + stack.log()
    assert PASSWORD not in stored and "secret " not in stored


def test_stranger_can_neither_flood_the_log_nor_hide_an_attack_on_a_user(stack, admin, api, visitor):
    stack.sql("DELETE FROM audit")
    for number in range(15):
        visitor.prove(401, link=f"guess {number}")
        visitor.prove(401, sign_on={"code": f"guess {number}"})
        visitor.prove(401, name=f"guess {number}", password="guess")
    entries = newest(admin, "sign_in_failed", 100)
    assert len(entries) == 30 and "left out" in entries[0]["details"]["note"]
    visitor.prove(401, name=api.user["name"], password="guess")
    assert newest(admin, "sign_in_failed")[0]["name"] == api.user["name"]
