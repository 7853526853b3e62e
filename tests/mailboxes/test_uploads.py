"""What a partner uploads reaches its job whole and once, or not at all."""

import contextlib
import gzip
import io
import random
import signal
import subprocess

import pytest
from paramiko import SFTPAttributes
from paramiko.sftp import CMD_OPEN

from shared.mailboxes import entries
from tests.mailboxes import raw
from tests.mailboxes.raw import APPEND, CREATE, TRUNCATE, WRITE, taken
from tests.support.waiting import eventually

CONTENT = random.Random(1).randbytes(300_000)


@pytest.fixture
def job(api, mailbox):
    return api.job(mailbox.source())


def break_off(mailbox, path, content):
    with mailbox.session() as client:
        raw.write(client, raw.open_file(client, path), 0, content)
    mailbox.wait_until_quiet()


def waits(mailbox):
    mailbox.wait_until_quiet()
    select = "SELECT * FROM mailbox_entries WHERE connection_id = %s AND state = 'uploaded'"
    return {row["path"].decode(): row["waits_for"] for row in mailbox.stack.sql(select, mailbox.id)}


def test_an_upload_is_delivered_and_leaves_the_mailbox(stack, api, mailbox, folder):
    job = api.job(mailbox.source("in/**/*.csv"), targets=[folder.target()])
    (mailbox.folder / "a.csv").write_bytes(CONTENT)

    mailbox.sftp("put a.csv in/", "mkdir in/eu", "put -p a.csv in/eu/b.csv")

    assert taken(api, job, 2) == [("a.csv", CONTENT), ("eu/b.csv", CONTENT)]
    assert [(run["kind"], run["trigger"], run["files"]) for run in api.settle(job)] == [
        ("pickup", "upload", 2),
        ("delivery", "arrival", 2),
    ]
    assert folder.contents() == {"in/a.csv": CONTENT, "in/eu/b.csv": CONTENT}
    assert mailbox.names("in") == ["eu"]
    assert stack.subjects(job) == ["delivery to bank succeeded"]


def test_a_session_that_stays_open_sees_its_file_for_a_moment_and_then_the_job_has_it(api, mailbox, job):
    with mailbox.session() as client:
        client.putfo(io.BytesIO(b"abc"), "in/a.uploading")
        client.utime("in/a.uploading", (5, 1_700_000_000))
        client.chmod("in/a.uploading", 0o600)
        client.rename("in/a.uploading", "in/a")
        assert client.stat("in/a").st_mtime == 1_700_000_000
        assert taken(api, job, 1) == [("a", b"abc")]
        assert client.listdir("in") == []


def test_a_session_that_is_never_quiet_holds_nothing_back_for_long(api, mailbox, job):
    with mailbox.session() as client:
        client.putfo(io.BytesIO(b"abc"), "in/a")
        eventually(lambda: client.listdir("in") == [])
        assert taken(api, job, 1) == [("a", b"abc")]


def test_names_that_no_job_takes_stay_until_one_does(api, mailbox):
    job = api.job(mailbox.source("in/*.{csv,part}", exclude=["old*"]))
    for name in "a.txt", "old.csv", ".a.csv", "../top.csv":
        mailbox.put(f"in/{name}")
    assert waits(mailbox) == dict.fromkeys(["in/a.txt", "in/old.csv", "in/.a.csv", "top.csv"], "job")
    assert (mailbox.names("in"), api.files(job)) == ([".a.csv", "a.txt", "old.csv"], [])

    api.edit(job, source={"path": "in/*.txt"})
    assert taken(api, job, 1) == [("a.txt", b"content")]


def test_a_temporary_name_is_taken_only_once_it_is_renamed(api, mailbox, job):
    mailbox.put("in/a.csv.filepart")
    assert waits(mailbox) == {"in/a.csv.filepart": "job"}
    mailbox.sftp("rename in/a.csv.filepart in/a.csv")
    assert taken(api, job, 1) == [("a.csv", b"content")]


def test_a_folder_that_is_renamed_into_place_brings_its_files(api, mailbox):
    job = api.job(mailbox.source("in/**"))
    with mailbox.session() as client:
        client.mkdir("batch")
        client.putfo(io.BytesIO(b"a"), "batch/a")
        client.rename("batch", "in/monday")
    assert taken(api, job, 1) == [("monday/a", b"a")]


@pytest.mark.parametrize("flags", [WRITE | CREATE | raw.TRUNCATE, WRITE | CREATE], ids=["sftp", "scp"])
def test_a_paused_job_loses_no_upload_that_came_under_the_same_name(api, mailbox, job, flags):
    api.edit(job, active=False)
    for content in b"monday", b"tuesday":
        with mailbox.session() as client:
            raw.upload(client, "in/a", (0, content), flags=flags)
    assert (waits(mailbox), mailbox.get("in/a"), api.files(job)) == ({"in/a": "resume"}, b"tuesday", [])

    api.edit(job, active=True)
    assert taken(api, job, 2) == [("a", b"monday"), ("a", b"tuesday")]


def test_an_empty_file_that_is_then_written_arrives_once(api, mailbox, job):
    with mailbox.session() as client:
        raw.upload(client, "in/a")
        raw.upload(client, "in/a", (0, b"abc"))
        raw.upload(client, "in/empty")
    assert taken(api, job, 2) == [("a", b"abc"), ("empty", b"")]


def test_uploads_wait_while_the_owner_may_not_use_the_mailbox(api, mailbox, job):
    mailbox.edit(users=[])
    mailbox.put("in/a")
    assert waits(mailbox) == {"in/a": "permission"}
    mailbox.edit(users=[api.user["name"]])
    assert taken(api, job, 1) == [("a", b"content")]


def test_a_file_waits_for_its_marker_which_goes_with_it(api, mailbox):
    job = api.job(mailbox.source(ready_marker="{stem}.done"))
    for name in "a.csv", "a.xml", "b.csv":
        mailbox.put(f"in/{name}")
    assert set(waits(mailbox).values()) == {"marker"}

    mailbox.put("in/a.done", b"")

    assert [path for path, _ in taken(api, job, 2)] == ["a.csv", "a.xml"]
    assert mailbox.entries() == {"in/b.csv": "uploaded"}


def test_an_open_that_its_client_gave_up_on_does_not_empty_the_file(stack, api, mailbox):
    """The client may have sent that file through another server since."""
    job = api.job(mailbox.source(ready_marker="{name}.done"))
    mailbox.put("in/a", CONTENT)
    mailbox.wait_until_quiet()
    waiters = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
    with mailbox.session() as client, stack.database.transaction() as tx:
        entries.lock(tx, mailbox.id)
        client._async_request(type(None), CMD_OPEN, "in/a", WRITE | CREATE | TRUNCATE, SFTPAttributes())
        eventually(lambda: stack.sql(waiters))
        client.close()
        client.get_channel().get_transport().global_request("keepalive@openssh.com")  # It has heard.

    mailbox.put("in/a.done", b"")

    assert taken(api, job, 1) == [("a", CONTENT)]


def test_one_marker_releases_a_whole_batch_that_came_before_it_or_nothing(api, mailbox):
    job = api.job(mailbox.source(ready_marker="READY"))
    mailbox.put("in/READY", b"")
    mailbox.put("in/a")
    break_off(mailbox, "in/b", CONTENT)
    for name in "READY", "b":
        mailbox.put(f"in/{name}")
        assert waits(mailbox)["in/a"] == "marker" and api.files(job) == []

    mailbox.put("in/READY", b"")

    assert [path for path, _ in taken(api, job, 2)] == ["a", "b"]
    assert (len(api.runs(job)), mailbox.entries()) == (1, {})


def test_a_marker_left_over_from_yesterday_releases_nothing(stack, api, mailbox):
    api.job(mailbox.source(ready_marker="{name}.done"))
    mailbox.put("in/a.done", b"")
    stack.sql(
        "UPDATE mailbox_entries SET changed_at = now() - interval '1 day' WHERE connection_id = %s",
        mailbox.id,
    )
    mailbox.put("in/a")
    assert waits(mailbox)["in/a"] == "marker"


def test_an_older_upload_shows_again_when_the_newer_one_is_deleted(api, mailbox, job):
    api.edit(job, active=False)
    mailbox.put("in/a", b"old")
    mailbox.put("in/a", b"new")
    mailbox.sftp("rm in/a")
    assert mailbox.get("in/a") == b"old"


@pytest.mark.parametrize("name", ["in/a", "in/a.part"])
def test_ctrl_c_in_sftp_releases_nothing_although_it_closes_the_file(stack, api, mailbox, job, name):
    (mailbox.folder / "a").write_bytes(content := CONTENT * 80)
    (mailbox.folder / "script").write_text(f"-put a {name}\n-rename in/a.part in/a")
    copies = stack.stored_copies()
    command = ["sftp", *mailbox.ssh_options(), "-l", "40000", "-R", "2", "-b", "script", "127.0.0.1"]
    with subprocess.Popen(command, cwd=mailbox.folder, stderr=subprocess.PIPE, text=True) as client:
        eventually(lambda: stack.stored_copies() - copies)
        client.send_signal(signal.SIGINT)
        assert "seems to have been interrupted" in client.stderr.read()
    mailbox.wait_until_quiet()
    assert (mailbox.entries(), api.files(job)) == ({name: "partial"}, [])

    mailbox.sftp(f"reput a {name}", "-rename in/a.part in/a")
    assert taken(api, job, 1) == [("a", content)]


def test_each_job_takes_its_own_names_and_two_may_not_want_the_same(api, mailbox):
    orders, invoices = (api.job(mailbox.source(f"/in/{start}*")) for start in "oi")
    assert "also takes" in api.job(mailbox.source("in/*.csv"), 422)["errors"]["source.path"][0]
    mailbox.put("in/o1")
    mailbox.put("in/i1")
    assert (taken(api, orders, 1), taken(api, invoices, 1)) == ([("o1", b"content")], [("i1", b"content")])


def test_writes_may_come_in_any_order(api, mailbox, job):
    pieces = [(start, CONTENT[start : start + 7000]) for start in range(0, len(CONTENT), 7000)]
    random.Random(2).shuffle(pieces)
    with mailbox.session() as client:
        raw.upload(client, "in/a", *pieces)
    assert taken(api, job, 1) == [("a", CONTENT)]


@pytest.mark.parametrize(
    ("pieces", "size", "message"),
    [
        ([(0, b"abc"), (5, b"def")], None, "hole at byte 3"),
        ([(0, b"abc")], 4, "Only 3 of the file's 4 bytes"),
        ([(0, b"abc"), (1, b"x")], None, "written twice"),
        ([(1 << 30, b"x")], None, "out of order"),
        ([((1 << 64) - 1, b"x")], None, "quota"),
    ],
)
def test_a_file_that_is_not_whole_is_refused_even_at_its_close(api, mailbox, job, pieces, size, message):
    with mailbox.session() as client:
        handle = raw.open_file(client, "in/a", size=size)
        with contextlib.suppress(OSError):
            for piece in pieces:
                raw.write(client, handle, *piece)
        with pytest.raises(OSError, match=message):
            raw.close(client, handle)
    mailbox.wait_until_quiet()
    assert api.files(job) == [] and "uploaded" not in mailbox.entries().values()


def test_a_dropped_connection_releases_nothing_and_the_upload_can_be_resumed(stack, api, mailbox, job):
    break_off(mailbox, "in/a", CONTENT[:100_000])
    assert (mailbox.entries(), api.files(job)) == ({"in/a": "partial"}, [])
    [part] = stack.sql(
        "SELECT store_key FROM mailbox_entries WHERE connection_id = %s AND size > 0", mailbox.id
    )

    (mailbox.folder / "a").write_bytes(CONTENT)
    mailbox.sftp("reput a in/a")

    assert taken(api, job, 1) == [("a", CONTENT)]
    assert not stack.sql("SELECT FROM loose_keys WHERE key = %s AND remove_after > now()", part["store_key"])


def test_a_part_never_looks_whole_even_if_only_its_close_was_lost(api, mailbox, job):
    break_off(mailbox, "in/a.part", CONTENT)
    with mailbox.session() as client:
        assert client.stat("in/a.part").st_size < len(CONTENT)
        with pytest.raises(PermissionError, match="not whole"):
            client.rename("in/a.part", "in/a")
        with pytest.raises(OSError, match="broke off"):
            raw.upload(client, "in/a.part", flags=WRITE)
        with pytest.raises(OSError, match="Only 3 of"):
            raw.upload(client, "in/a.part", (0, b"abc"), flags=WRITE)
    assert api.files(job) == []


def test_a_resume_goes_on_from_the_size_that_the_client_was_told(api, mailbox, job):
    with mailbox.session() as second:
        with mailbox.session() as first:
            raw.write(first, raw.open_file(first, "in/a"), 0, b"abcd")
            assert second.stat("in/a").st_size == 0
        mailbox.wait_until_quiet()
        raw.upload(second, "in/a", (0, b"abcdef"), flags=WRITE | APPEND)
    assert taken(api, job, 1) == [("a", b"abcdef")]


def test_a_file_that_is_appended_to_at_once_arrives_whole(api, mailbox, job):
    with mailbox.session() as client:
        for offset, piece in (0, b"ab"), (2, b"cd"), (0, b"ef"):
            raw.upload(client, "in/a", (offset, piece), flags=WRITE | CREATE | APPEND)
    assert taken(api, job, 1) == [("a", b"abcdef")]


def test_of_two_sessions_that_write_one_name_only_the_later_succeeds(api, mailbox, job):
    with mailbox.session() as first, mailbox.session() as second:
        raw.write(first, handle := raw.open_file(first, "in/a"), 0, b"first")
        raw.upload(second, "in/a", (0, b"second"))
        with pytest.raises(PermissionError, match="another session"):
            raw.close(first, handle)
    assert taken(api, job, 1) == [("a", b"second")]


def test_the_same_file_sent_twice_on_purpose_arrives_twice(api, mailbox, job):
    (mailbox.folder / "a").write_bytes(b"same")
    for count in 1, 2:
        mailbox.sftp("put a in/a")
        assert taken(api, job, count) == [("a", b"same")] * count


def test_the_quota_counts_what_lies_there_and_a_refusal_leaves_no_part(stack, api, new_mailbox):
    mailbox = new_mailbox(quota="1MB")
    job, copies = api.job(mailbox.source()), stack.sql("SELECT key FROM loose_keys")
    (mailbox.folder / "a").write_bytes(bytes(600_000))
    mailbox.sftp("put a waiting")

    assert "whose quota is 1MB" in mailbox.sftp("put a in/a", status=1)
    assert mailbox.entries() == {"waiting": "uploaded"}
    [entry] = stack.admin.get("/audit", action="upload_refused", resource_id=mailbox.id)["items"]
    assert "take up 600,000 bytes" in entry["details"]["message"]

    mailbox.sftp("rm waiting", "put a in/a")
    assert taken(api, job, 1) == [("a", bytes(600_000))]
    kept = stack.sql("SELECT key FROM loose_keys WHERE remove_after > now()")
    assert [key for key in kept if key not in copies] == []


def test_uploads_at_once_share_the_quota(new_mailbox):
    mailbox = new_mailbox(quota=1000)
    with mailbox.session() as first, mailbox.session() as second:
        raw.write(first, handle := raw.open_file(first, "a"), 0, bytes(600))
        raw.upload(second, "b", (0, bytes(600)))
        with pytest.raises(OSError, match="quota"):
            raw.close(first, handle)


def test_an_old_part_is_removed(stack, mailbox):
    break_off(mailbox, "a", CONTENT)
    stack.sql(
        "UPDATE mailbox_entries SET look_at = look_at - interval '7 days' WHERE connection_id = %s",
        mailbox.id,
    )
    eventually(lambda: mailbox.entries() == {})


def test_an_upload_is_unpacked_and_imported(api, mailbox, warehouse, orders_import):
    job = api.job(mailbox.source(unpack=[{"type": "gzip"}]), **{"import": orders_import})
    mailbox.put("in/a.csv.gz", gzip.compress(b"id,item\n1,nail\n"))
    taken(api, job, 2)
    api.settle(job)
    assert warehouse.sql("SELECT * FROM orders") == [(1, "nail")]
