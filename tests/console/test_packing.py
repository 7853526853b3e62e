"""The fields of layers that do more than hold a value."""

from playwright.sync_api import expect

from tests.console.controls import controls, set_controls
from tests.console.looking import look_over, visit
from tests.support.gnupg import GnuPG


def saved(page, api, job):
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text(f"Saved {job['name']}.").last).to_be_visible()
    page.wait_for_url(f"**/jobs/{job['id']}")
    return api.get(f"/jobs/{job['id']}")


def test_second_key_a_detached_signature_and_an_empty_suffix(api, page, sign_in, folder, tmp_path_factory):
    with GnuPG(tmp_path_factory.mktemp("gpg")) as gpg:
        for name in ("old", "new"):
            gpg.generate(name)
            api.post("/keys", {"name": name, "armored": gpg.private(name)})
    job = api.job(targets=[folder.target(pack=[{"type": "pgp", "key": "old"}])])
    sign_in(api)
    visit(page, f"/jobs/{job['id']}/edit")

    page.get_by_label("Encrypt to, choice 2").select_option("new")
    typed = {"0.suffix": "none", "1.type": "pgp", "1.sign": "new", "1.detached": True}
    set_controls(page, {f"targets.0.pack.{name}": value for name, value in typed.items()})
    look_over(page, "form-packing")

    sealing, signing = saved(page, api, job)["targets"][0]["pack"]
    assert (sealing["key"], sealing["suffix"], signing["detached"]) == (["old", "new"], "", True)
    visit(page, f"/jobs/{job['id']}/edit")
    assert controls(page)["targets.0.pack.0.suffix"].shown == "none"
    set_controls(page, {"targets.0.pack.0.key": ""})
    assert saved(page, api, job)["targets"][0]["pack"][0]["key"] == "new"


def test_zip_password_is_in_no_draft_and_stays_until_it_is_unticked(api, page, sign_in, folder):
    job = api.job(targets=[folder.target(name="first"), folder.target(path="b/", pack=[{"type": "zip"}])])
    sign_in(api)
    visit(page, f"/jobs/{job['id']}/edit")

    set_controls(page, {"targets.1.pack.0.has_password": True, "targets.1.pack.0.password": "sesame"})
    page.get_by_role("button", name="Remove").first.click()
    draft = page.evaluate("JSON.stringify(sessionStorage)")
    assert "has_password" in draft and "sesame" not in draft
    assert saved(page, api, job)["targets"][0]["pack"][0]["has_password"]

    for name, value, is_kept in (("path", "c/", True), ("pack.0.has_password", False, False)):
        visit(page, f"/jobs/{job['id']}/edit")
        set_controls(page, {f"targets.0.{name}": value})
        assert saved(page, api, job)["targets"][0]["pack"][0]["has_password"] is is_kept
