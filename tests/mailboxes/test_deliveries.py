"""A delivery to a mailbox is offered there, until the partner collects it."""

import gzip
import io
import random
import socket
import threading
import time
from datetime import timedelta

import paramiko
import pytest
from paramiko.sftp import CMD_CLOSE, CMD_READ, int64

from scheduler import retention
from sftp_server.download import CHECK_EVERY_SECONDS, GIVES_UP_AFTER_SECONDS
from shared.store import Store
from tests.mailboxes import raw
from tests.support.waiting import eventually

CONTENT = random.Random(1).randbytes(300_000)


def deliver(api, job, name="a", content=CONTENT):
    file = api.upload(job, name, content)
    api.settle(job)
    return file


def expire(stack, job):
    stack.sql("UPDATE files SET arrived_at = arrived_at - interval '40 days' WHERE job_id = %s", job["id"])
    retention.expire(stack.database, Store(str(stack.store)), timedelta(days=30))


def test_a_file_is_collected_only_once_every_byte_has_been_read_and_closed(api, mailbox):
    job = api.job(targets=[mailbox.target("/out/{date:%Y}/{name}")])
    assert mailbox.names() == ["out"]
    file = deliver(api, job)
    delivery = api.delivery(file)
    assert (delivery["status"], delivery["collection"], delivery["collected_at"]) == (
        "delivered",
        "offered",
        None,
    )

    with mailbox.session() as client:
        with client.open(delivery["path"]) as start:
            assert start.read(1000) == CONTENT[:1000]
        unclosed = client.open(delivery["path"])
        assert unclosed.read(200_000) == CONTENT[:200_000]
    assert api.delivery(file)["collected_at"] is None

    (mailbox.folder / "a").write_bytes(CONTENT[:200_000])
    served = "SELECT FROM mailbox_entries WHERE connection_id = %s AND served->0->1 >= '200000'"
    eventually(lambda: mailbox.stack.sql(served, mailbox.id))
    mailbox.sftp(f"reget {delivery['path']} a")

    assert (mailbox.folder / "a").read_bytes() == CONTENT
    [state] = api.get(f"/files/{file['id']}")["states"]
    assert state["collection"] == "collected" and state["collected_at"] == api.delivery(file)["collected_at"]
    assert mailbox.entries() == {delivery["path"]: "offered"}


def test_a_download_that_broke_off_at_its_end_is_not_finished_by_one_that_stops_early(api, mailbox):
    file = deliver(api, api.job(targets=[mailbox.target(after_collection="remove")]))
    with mailbox.session() as client:
        unclosed = client.open("out/a")
        assert unclosed.read(len(CONTENT)) == CONTENT
    served = "SELECT FROM mailbox_entries WHERE connection_id = %s AND served <> '[]'"
    eventually(lambda: mailbox.stack.sql(served, mailbox.id))

    with mailbox.session() as client, client.open("out/a") as start:
        start.read(1000)
    assert api.delivery(file)["collection"] == "offered"

    (mailbox.folder / "a").write_bytes(CONTENT[:-1])
    mailbox.sftp("reget out/a a")
    assert api.delivery(file)["collection"] == "collected"


def test_a_client_that_gives_up_on_a_slow_read_and_closes_has_not_collected_the_file(stack, api, mailbox):
    file = deliver(api, api.job(targets=[mailbox.target(after_collection="remove")]), content=b"abc")
    with mailbox.session() as client:
        download = client.open("out/a")
        time.sleep(CHECK_EVERY_SECONDS)  # The next read then asks Postgres, where the lock holds it up.
        with stack.database.transaction() as tx:
            tx.execute("LOCK TABLE deliveries")
            client.get_channel().settimeout(GIVES_UP_AFTER_SECONDS + 0.5)
            with pytest.raises(TimeoutError), download:
                download.read()
        client.get_channel().settimeout(None)
        client.stat("out")

    assert api.delivery(file)["collection"] == "offered"
    assert mailbox.get("out/a") == b"abc" and api.delivery(file)["collection"] == "collected"


class StallingLink(socket.socket):
    """While it is stalled, what the server sends stays in the server's socket."""

    def __init__(self, port):
        super().__init__()
        self.flows = threading.Event()
        self.flows.set()
        self.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        self.connect(("127.0.0.1", port))

    def recv(self, size):
        self.flows.wait()
        return super().recv(size)


@pytest.mark.parametrize("ending", ["close", "goodbye"])
def test_a_client_that_gives_up_with_bytes_on_their_way_has_not_collected_the_file(
    stack, api, mailbox, ending
):
    file = deliver(api, api.job(targets=[mailbox.target(after_collection="remove")]))
    served = "SELECT FROM mailbox_entries WHERE connection_id = %s AND served <> '[]'"
    with StallingLink(mailbox.port) as link, paramiko.Transport(link) as transport:
        transport.connect(username=mailbox.username, pkey=mailbox.paramiko_key)
        client = paramiko.SFTPClient.from_transport(transport)
        handle = raw.open_file(client, "out/a", flags=1)
        link.flows.clear()
        for offset in range(0, len(CONTENT) + 1, 30_000):
            client._async_request(type(None), CMD_READ, handle, int64(offset), 30_000)
        mailbox.names()  # Once it has served another session, the server has those requests.
        time.sleep(2 * GIVES_UP_AFTER_SECONDS)  # The client's timeout.
        if ending == "close":
            client._async_request(type(None), CMD_CLOSE, handle)
        else:
            client.get_channel().shutdown_write()
        eventually(lambda: api.delivery(file)["collected_at"] or stack.sql(served, mailbox.id))
        link.flows.set()

    assert api.delivery(file)["collection"] == "offered"
    assert mailbox.get("out/a") == CONTENT and api.delivery(file)["collection"] == "collected"


def test_a_download_counts_while_another_ones_bytes_are_on_their_way(api, mailbox):
    job = api.job(targets=[mailbox.target()])
    file, _ = deliver(api, job, "a", b"abc"), deliver(api, job, "b")
    with StallingLink(mailbox.port) as link, paramiko.Transport(link) as transport:
        transport.connect(username=mailbox.username, pkey=mailbox.paramiko_key)
        client = paramiko.SFTPClient.from_transport(transport)
        first, second = client.open("out/a"), raw.open_file(client, "out/b", flags=1)
        assert first.read() == b"abc"
        link.flows.clear()
        client._async_request(type(None), CMD_READ, second, int64(0), 200_000)
        time.sleep(2 * GIVES_UP_AFTER_SECONDS)
        client._async_request(type(None), CMD_CLOSE, first.handle)
        eventually(lambda: api.delivery(file)["collection"] == "collected")
        link.flows.set()


def test_a_client_may_send_its_close_along_with_its_reads(api, mailbox):
    file = deliver(api, api.job(targets=[mailbox.target()]), content=b"abc")
    with mailbox.session() as client:
        handle = raw.open_file(client, "out/a", flags=1)
        client._async_request(type(None), CMD_READ, handle, int64(0), 3)
        raw.close(client, handle)
    assert api.delivery(file)["collection"] == "collected"


def test_remove_takes_a_collected_file_and_its_marker_away_but_lets_the_client_finish(api, mailbox):
    job = api.job(targets=[mailbox.target(after_collection="remove", ready_marker="{name}.done")])
    files = [
        deliver(api, job, name, content) for name, content in (("a", CONTENT), ("empty", b""), ("c", b"c"))
    ]

    mailbox.sftp("get out/a.done", "get out/a", "ls out/a", "get out/empty", "rm out/empty")

    eventually(lambda: mailbox.names("out") == ["c", "c.done"])
    assert [api.delivery(file)["collection"] for file in files] == ["collected", "collected", "offered"]


@pytest.mark.parametrize("way", ["collected", "taken back", "deleted"])
def test_a_shared_marker_stays_until_its_last_file_has_been_collected(api, mailbox, way):
    job = api.job(targets=[mailbox.target(after_collection="remove", ready_marker="{stem}.ok")])
    for name in "a.csv", "b.csv", "a.xml":
        deliver(api, job, name)

    if way == "taken back":
        entries = api.get(f"/connections/{mailbox.id}/entries")["items"]
        [newest] = [entry["id"] for entry in entries if entry["path"] == "out/a.xml"]
        api.delete(f"/connections/{mailbox.id}/entries/{newest}")
    else:
        mailbox.sftp("get out/a.xml" if way == "collected" else "rm out/a.xml")
    eventually(lambda: "a.xml" not in mailbox.names("out"))
    assert mailbox.names("out") == ["a.csv", "a.ok", "b.csv", "b.ok"]

    mailbox.sftp("get out/a.csv")
    eventually(lambda: mailbox.names("out") == ["b.csv", "b.ok"])


def test_the_warning_of_a_resend_says_whether_the_partner_has_had_the_file(api, mailbox):
    job = api.job(targets=[mailbox.target()])
    files = [deliver(api, job, name, name.encode()) for name in ("collected", "offered", "removed")]
    mailbox.sftp("get out/collected", "rm out/removed")

    actions = [api.get(f"/files/{file['id']}")["actions"] for file in files]

    assert [action["warning"] for each in actions for action in each if action["action"] == "resend"] == [
        "partner has had this file already, and will get it a second time.",
        "This file still lies in the mailbox, so partner may get it twice.",
        None,
    ]


def test_an_offered_file_can_be_moved_and_removed_but_not_written_and_no_job_takes_it(api, mailbox):
    job, taker = api.job(targets=[mailbox.target()]), api.job(mailbox.source())
    moved, removed = deliver(api, job, "moved"), deliver(api, job, "removed")
    with mailbox.session() as client:
        for mode in "w", "a", "r+":
            with pytest.raises(PermissionError, match="for you to collect"):
                client.open("out/moved", mode)
        client.rename("out/moved", "in/moved")
        client.remove("out/removed")
    assert mailbox.get("in/moved") == CONTENT and api.files(taker) == []
    assert [api.delivery(file)["collection"] for file in (moved, removed)] == ["collected", "removed"]


@pytest.mark.parametrize(
    ("if_exists", "status", "held"),
    [
        ("fail", "waiting", {"a": b"old"}),
        ("skip", "skipped", {"a": b"old"}),
        ("rename", "delivered", {"a": b"old", "a-1": b"new"}),
        ("overwrite", "delivered", {"a": b"new"}),
    ],
)
def test_if_exists(api, mailbox, if_exists, status, held):
    job = api.job(targets=[mailbox.target(if_exists=if_exists)], retry={"max_attempts": 1})
    deliver(api, job, "a", b"old")
    assert api.delivery(deliver(api, job, "a", b"new"))["status"] == status
    assert {name: mailbox.get(f"out/{name}") for name in mailbox.names("out")} == held


def test_a_partners_own_file_is_never_overwritten_and_holds_back_an_ordered_target(api, mailbox):
    target = mailbox.target(if_exists="overwrite", ordered=True, schedule={"type": "manual"})
    job = api.job(targets=[target], retry={"max_attempts": 1})
    mailbox.put("out/b", b"theirs")
    files = [api.upload(job, name) for name in "abc"]

    assert api.run(job, target="partner")["error"]["code"] == "name_taken"

    assert [api.delivery(file)["status"] for file in files] == ["delivered", "waiting", "waiting"]
    assert mailbox.get("out/b") == b"theirs"


def test_the_owner_hears_once_of_files_that_nobody_collected_in_time(stack, api, mailbox):
    job = api.job(targets=[mailbox.target(collect_within="1h")], notify="on_error")
    for name in "collected", "left", "removed":
        deliver(api, job, name)
    mailbox.sftp("get out/collected", "rm out/removed")

    stack.sql(
        "UPDATE deliveries SET collect_by = collect_by - interval '1h' WHERE connection_id = %s", mailbox.id
    )

    [mail] = eventually(lambda: stack.mails(job))
    assert mail["Subject"].endswith("delivery to partner was not collected")
    text = " ".join(mail.get_body(["plain"]).get_content().split())
    assert "Still in the mailbox: out/left" in text and "Removed unread: out/removed" in text
    assert "out/collected" not in text


@pytest.mark.parametrize("pack", [[], [{"type": "gzip"}]], ids=["plain", "packed"])
def test_retention_counts_from_the_collection_so_that_a_late_partner_can_try_again(stack, api, mailbox, pack):
    job = api.job(targets=[mailbox.target(pack=pack)])
    file, path = deliver(api, job), "out/a.gz" if pack else "out/a"
    [entry] = stack.sql(
        "SELECT store_key FROM mailbox_entries WHERE connection_id = %s AND size > 0", mailbox.id
    )
    expire(stack, job)
    api.delete(f"/jobs/{job['id']}")
    expire(stack, job)

    assert (gzip.decompress if pack else bytes)(mailbox.get(path)) == CONTENT

    expire(stack, job)
    assert (gzip.decompress if pack else bytes)(mailbox.get(path)) == CONTENT

    stack.sql("UPDATE deliveries SET collected_at = now() - interval '31d' WHERE file_id = %s", file["id"])
    expire(stack, job)
    assert mailbox.entries() == {} and api.delivery(file)["collection"] == "collected"
    assert entry["store_key"] not in stack.stored_copies()


def test_taking_a_file_back_stops_its_download(api, mailbox):
    file = deliver(api, api.job(targets=[mailbox.target()]))
    [entry] = api.get(f"/connections/{mailbox.id}/entries")["items"]
    with mailbox.session() as client, client.open("out/a") as download:
        api.delete(f"/connections/{mailbox.id}/entries/{entry['id']}")
        with pytest.raises(FileNotFoundError, match="just been removed"):
            eventually(lambda: not download.read(1))
    assert api.delivery(file)["collection"] == "removed"


def test_a_long_listing_is_whole(api, mailbox, folder):
    names = sorted(f"{number}.csv" for number in range(1100))
    for name in names:
        folder.put(f"out/{name}", b"x")
    api.run(api.job(folder.source(), targets=[mailbox.target()]))
    assert mailbox.names("out") == names


def test_a_mailbox_that_holds_files_is_deleted_only_by_force(api, admin, mailbox):
    job = api.job(targets=[mailbox.target()])
    file = deliver(api, job)
    api.delete(f"/jobs/{job['id']}")
    with mailbox.session() as client:
        client.putfo(io.BytesIO(b"x"), "stray")
        assert "out/a, stray" in admin.delete(f"/connections/{mailbox.id}", 409)["detail"]
        admin.delete(f"/connections/{mailbox.id}", force=True)
        eventually(lambda: client.sock.closed)
    assert api.delivery(file)["collection"] == "removed"
