import gzip

import pytest

from tests.flows.test_notices import text
from tests.support.flows import act, look, offered, reach, troubles
from tests.support.waiting import eventually

NAMES = {"name": "{stem}.ack", "rejected_name": "{stem}.nack"}


@pytest.fixture
def answers(api):
    return api.job(notify="on_error")


@pytest.fixture
def new_job(api, folder, answers):
    def new_job(target=None, **acknowledgement):
        acknowledgement = {"job": answers["name"], **NAMES, **acknowledgement}
        return api.job(
            targets=[folder.target(acknowledgement=acknowledgement, if_exists="overwrite", **target or {})]
        )

    return new_job


def send(api, job, name="pay.xml"):
    return reach(api, api.upload(job, name), acknowledgement="awaited")


def compared(stack):
    eventually(lambda: not stack.sql("SELECT FROM possible_answers WHERE is_due"))


def test_trail_ends_with_the_answer(stack, api, new_job, answers):
    job = new_job()
    file, other = send(api, job), send(api, job, "pay_xml.xml")

    answer = api.upload(answers, "PAY.ACK")

    [delivery] = reach(api, file, acknowledgement="accepted")["deliveries"]
    told = delivery["acknowledgement"]
    assert (told["file_id"], told["file"], told["answered_at"]) == (
        answer["id"],
        "PAY.ACK",
        answer["arrived_at"],
    )
    assert look(api, answer)["answers"] == {
        "status": "accepted",
        "file_id": file["id"],
        "file": "pay.xml",
        "target": "bank",
    }
    assert [each["id"] for each in api.get("/files", acknowledgement="awaited")["items"]] == [other["id"]]
    assert "bank accepted pay.xml" in stack.subjects(job)


def test_rejection_is_mailed_and_shown_until_it_is_dismissed(stack, api, admin, new_job, answers):
    job = new_job()
    file = send(api, job)
    act(api, "dismiss", file, 409, target="bank")

    api.upload(answers, "pay.nack")

    assert offered(reach(api, file, acknowledgement="rejected")) == ["resend", "dismiss"]
    assert troubles(api, job) == [("failed", "answer_rejected", 1)]
    [mail] = [mail for mail in stack.mails(job) if mail["Subject"].endswith("bank rejected pay.xml")]
    assert "in pay.nack" in text(mail)
    assert act(api, "dismiss", file, target="bank", reason="Paid by hand")["acknowledgement"] == "rejected"
    assert troubles(api, job) == []
    assert admin.get("/audit", action="dismiss", resource_id=file["id"])["items"]


def test_resend_awaits_an_answer_of_its_own(stack, api, new_job, answers):
    job = new_job()
    file = send(api, job)
    api.upload(answers, "pay.nack")
    reach(api, file, acknowledgement="rejected")

    act(api, "resend", file, 202, target="bank")
    reach(api, file, acknowledgement="awaited")
    assert troubles(api, job) == []
    api.upload(answers, "pay.ack")

    deliveries = reach(api, file, acknowledgement="accepted")["deliveries"]
    assert [each["acknowledgement"]["status"] for each in deliveries] == ["rejected", "accepted"]


def test_overdue_is_told_once_and_a_late_answer_still_counts(stack, api, new_job, answers):
    job = new_job(within="1s")
    file = reach(api, api.upload(job, "pay.xml"), acknowledgement="overdue")
    assert troubles(api, job) == [("late", "answer_overdue", 1)]

    api.upload(answers, "pay.ack")

    reach(api, file, acknowledgement="accepted")
    assert troubles(api, job) == []
    assert stack.subjects(job).count("bank has not answered pay.xml") == 1


def test_rejection_overrules_an_acceptance_but_not_the_other_way_round(stack, api, new_job, answers):
    file = send(api, new_job())
    api.upload(answers, "pay.ack")
    reach(api, file, acknowledgement="accepted")

    api.upload(answers, "pay.nack")
    reach(api, file, acknowledgement="rejected")
    api.upload(answers, "pay.ack")
    compared(stack)

    assert look(api, file)["acknowledgement"] == "rejected"


def test_old_answer_does_not_accept_a_new_file_of_the_same_name(stack, api, new_job, answers):
    job = new_job()
    api.upload(answers, "pay.ack")
    first, second = send(api, job), send(api, job)
    compared(stack)
    assert look(api, first)["acknowledgement"] == "awaited"

    api.upload(answers, "pay.ack")

    reach(api, first, acknowledgement="accepted")
    compared(stack)
    assert look(api, second)["acknowledgement"] == "awaited"


def test_lost_answer_does_not_shift_the_next_to_the_wrong_delivery(stack, api, new_job, answers):
    job = new_job()
    yesterday = send(api, job)
    stack.sql(
        "UPDATE acknowledgements SET due_at = now() FROM deliveries WHERE id = delivery_id AND file_id = %s",
        yesterday["id"],
    )
    reach(api, yesterday, acknowledgement="overdue")
    today = send(api, job)

    api.upload(answers, "pay.ack")

    reach(api, today, acknowledgement="accepted")
    assert look(api, yesterday)["acknowledgement"] == "overdue"


@pytest.mark.parametrize("answer", ["pay.ack", "pay.xml.ack"])
def test_answer_may_be_named_after_the_packed_or_the_plain_file(api, new_job, answers, answer):
    file = send(api, new_job({"pack": [{"type": "gzip"}]}))

    api.upload(answers, answer)

    reach(api, file, acknowledgement="accepted")


def test_star_stands_for_any_text_but_not_in_the_files_own_name(stack, api, new_job, answers):
    job = new_job(name="{stem}_*.xml", rejected_name="{stem}_*_RJCT.xml")
    star, percent, plain = (send(api, job, name) for name in ("*.xml", "%25.xml", "a.xml"))

    api.upload(answers, "a_0612_RJCT.xml")

    reach(api, plain, acknowledgement="rejected")
    assert {look(api, each)["acknowledgement"] for each in (star, percent)} == {"awaited"}


def test_answer_counts_only_once_it_has_passed_its_own_jobs_steps(stack, api, new_job, answers):
    api.edit(answers, source={"unpack": [{"type": "gzip"}]}, checks=[{"type": "size", "min": 1}])
    file = send(api, new_job())

    api.upload(answers, "pay.ack", b"not packed")
    api.upload(answers, "pay.ack.gz", gzip.compress(b""))
    api.settle(answers)
    compared(stack)
    assert look(api, file)["acknowledgement"] == "awaited"

    act(api, "release", api.files(answers)[-1])
    reach(api, file, acknowledgement="accepted")


@pytest.mark.parametrize("has_target", [False, True])
def test_only_what_answers_nothing_is_held(stack, api, folder, new_job, answers, has_target):
    api.edit(answers, targets=[folder.target("statements/", match=["*.camt"])] * has_target)
    job = new_job(rejected_name="{stem}.nak")
    file = send(api, job)

    for name in ("pay.ack", "pay.ack", "pay.nack"):
        api.upload(answers, name)
    compared(stack)

    assert [each["status"] for each in api.files(answers)] == ["stored", "stored", "held"]
    assert stack.subjects(answers) == ["pay.nack is held"]
    api.edit(job, targets=[folder.target(acknowledgement={"job": answers["name"], **NAMES})])
    reach(api, file, acknowledgement="rejected")
    assert troubles(api, answers) == []


def test_acceptance_withdraws_a_resend_that_still_waits(stack, api, folder, new_job, answers):
    job = new_job({"schedule": {"type": "manual"}})
    file = api.upload(job, "pay.xml")
    api.run(job, target="bank")
    act(api, "resend", file, 202, target="bank")

    api.upload(answers, "pay.ack")

    deliveries = reach(api, file, acknowledgement="accepted")["deliveries"]
    assert [each["status"] for each in deliveries] == ["delivered", "skipped"]
    assert any("its resend has been withdrawn" in text(mail) for mail in stack.mails(job))


def test_acceptance_of_a_file_that_has_gone_again_is_a_warning(stack, api, new_job, answers):
    job = api.edit(new_job({"path": "in/{seq}.xml"}), notify="on_error")
    file = send(api, job)
    act(api, "resend", file, 202, target="bank", new_seq=True)
    api.settle(job)

    for name in ("1.ack", "2.ack"):
        api.upload(answers, name)
        compared(stack)

    assert stack.subjects(job) == ["bank accepted pay.xml, and has had a second copy"] * 2


def test_corrected_name_finds_the_answer_that_has_come(stack, api, folder, new_job, answers):
    job = new_job()
    file = send(api, job)
    api.upload(answers, "pay.ok")
    compared(stack)

    api.edit(job, targets=[folder.target(acknowledgement={"job": answers["name"], "name": "{stem}.ok"})])

    reach(api, file, acknowledgement="accepted")


def test_target_that_no_longer_expects_answers_awaits_none(api, folder, new_job):
    job = new_job()
    file = send(api, job)

    api.edit(job, targets=[folder.target()])

    assert look(api, file)["acknowledgement"] is None


def test_delivery_to_a_mailbox_awaits_its_answer(api, mailbox, answers):
    target = {"name": "bank", "connection": mailbox.name, "path": "out/"}
    file = send(api, api.job(targets=[target | {"acknowledgement": {"job": answers["name"]}}]))

    api.upload(answers, "pay.ack")

    reach(api, file, acknowledgement="accepted")


def test_answering_job_is_the_owners_may_be_renamed_and_is_in_use(api, outsider, folder, new_job, answers):
    job = new_job()
    field = "targets.0.acknowledgement"
    for wanted, wrong in (
        ({"job": outsider.job()["name"]}, "job"),
        ({"job": job["name"]}, "job"),
        ({"job": answers["name"], "name": "{nothing}"}, "name"),
        ({"job": answers["name"], "rejected_name": "{stem}.ACK"}, "rejected_name"),
    ):
        assert list(api.edit(job, 422, targets=[folder.target(acknowledgement=wanted)])["errors"]) == [
            f"{field}.{wrong}"
        ]

    api.edit(answers, name="renamed")

    assert api.get(f"/jobs/{job['id']}")["targets"][0]["acknowledgement"]["job"] == "renamed"
    assert job["name"] in api.delete(f"/jobs/{answers['id']}", 409)["detail"]
