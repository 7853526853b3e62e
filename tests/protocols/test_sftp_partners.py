"""SFTP servers that refuse, cut corners or go away."""

import io
import random
import select
import signal
import threading
from contextlib import contextmanager, nullcontext
from functools import partial

import pytest

from shared.endpoints.endpoint import Entry, Read, Rename, Write
from shared.errors import Code
from tests.protocols.helpers import (
    Cancelled,
    StopCheck,
    contents,
    fails_attempt,
    fails_file,
    fetch,
    noise,
    reading,
    writing,
)
from tests.support import sftp_stub as say
from tests.support.relay import Relay
from tests.support.sftp_stub import Files
from tests.support.waiting import eventually
from transfer_worker.protocols.sftp import adapter, link, listing, pipeline

NO_STAT = "stat,lstat,fstat"


def round_trip(endpoint, root, count=20):
    files = {f"{number}.bin": noise(number * 9001) for number in range(count)}
    endpoint.run(writes := [writing(f"new-{name}", content) for name, content in files.items()])
    endpoint.run(renames := [Rename(f"new-{name}", name) for name in files])
    endpoint.run(reads := [reading(name, entry.size) for name, entry in endpoint.list("")])
    assert [op.error for op in writes + renames + reads if op.error] == []
    assert {op.path: op.sink.getvalue() for op in reads} == contents(root) == files


@pytest.mark.parametrize("request_name", ["write", "close"])
def test_a_refused_write_or_close_is_no_success(openssh, connect, request_name):
    endpoint = connect(openssh(refuse=request_name))
    with fails_file(Code.PERMISSION_DENIED, 'a.csv: the server answered "Permission denied"'):
        endpoint.write(op := writing("a.csv", b"x"))
    assert not op.size_verified


def test_a_full_quota_fails_only_the_file_that_does_not_fit(openssh, connect):
    endpoint = connect(openssh(file_size_limit=1 << 20))
    endpoint.run(
        ops := [writing("huge", bytes(20 << 20)), writing("over", bytes(2**20 + 1)), writing("ok", b"x")]
    )
    assert [op.error and op.error.code for op in ops] == [Code.REFUSED, Code.REFUSED, None]


def test_a_server_that_drops_bytes_silently_is_caught_by_the_size(stub, connect):
    class Forgetful(Files):
        def write(self, handle, offset, content):
            super().write(handle, offset, content[:-1])

    with fails_file(Code.SIZE_MISMATCH, "2 bytes after 3"):
        connect(stub(Forgetful)).write(writing("a", b"abc"))


def test_all_but_stat_works_where_stat_is_forbidden(openssh, connect):
    endpoint = connect(server := openssh(refuse=NO_STAT))
    round_trip(endpoint, server.root)
    endpoint.makedirs("a/b")
    endpoint.makedirs("a/b")
    endpoint.write(op := writing("a/b/c", b"x"))
    assert not op.size_verified
    with fails_file(Code.NAME_TAKEN):
        endpoint.rename("1.bin", "a/b/c")
    with fails_file(Code.PERMISSION_DENIED):
        endpoint.stat("not-there")


def test_a_drop_box_that_shows_nothing_takes_files(openssh, connect):
    endpoint = connect(server := openssh(refuse=f"{NO_STAT},opendir,mkdir"))
    (server.root / "in").mkdir()
    endpoint.makedirs("in")
    endpoint.write(writing("in/new", b"x"))
    endpoint.rename("in/new", "in/a")
    assert contents(server.root / "in") == {"a": b"x"}


def test_a_refused_mkdir_names_the_folder(openssh, connect):
    with fails_file(Code.PERMISSION_DENIED, "make the folder a/b"):
        connect(openssh(refuse="mkdir")).makedirs("a/b")


def test_a_missing_root_is_never_made(openssh, connect):
    server = openssh()
    with fails_file(Code.NOT_FOUND, "typo"):
        connect(server, root=f"{server.root}/typo").makedirs("a")
    assert contents(server.root) == {}


def test_without_a_root_paths_start_in_the_login_folder(openssh, connect):
    endpoint = connect(server := openssh(), root=None)
    (server.root / "landmark").touch()
    assert endpoint.stat("landmark").size == 0
    assert [name for name, _ in endpoint.list("")] == ["landmark"]
    endpoint.makedirs(f"{server.root}/a/b")
    assert endpoint.stat("a/b").kind == "folder"


def test_a_file_taken_the_moment_it_lands_is_written_but_not_verified(stub, connect):
    class Eager(Files):
        def close(self, handle):
            self.path(b"a").rename(self.path(b"taken"))

    connect(server := stub(Eager)).write(op := writing("a", b"x"))
    assert (op.size_verified, contents(server.root)) == (False, {"taken": b"x"})


def test_a_read_is_one_open_some_reads_and_a_close_after_the_sink_is_done(stub, connect):
    endpoint = connect(server := stub())
    (server.root / "a").write_bytes(b"abc")

    class Sink(io.BytesIO):
        def __exit__(self, *_):
            server.requests.append(self.getvalue())

    endpoint.read(Read("a", Sink, 3))
    assert server.requests == ["init", "open", "read", "read", b"abc", "close"]


def test_a_folder_that_exists_costs_one_request(stub, connect):
    endpoint = connect(server := stub())
    (server.root / "a/b").mkdir(parents=True)
    endpoint.makedirs("a/b")
    assert server.requests == ["init", "stat"]


def test_an_overwrite_that_the_server_will_not_do_changes_nothing(openssh, connect):
    endpoint = connect(server := openssh(refuse="posix-rename"))
    endpoint.run([writing("a", b"new"), writing("b", b"old")])
    with fails_file(Code.NAME_TAKEN):
        endpoint.rename("a", "b", overwrite=True)
    endpoint.rename("a", "c", overwrite=True)
    assert contents(server.root) == {"c": b"new", "b": b"old"}


def test_a_server_that_clobbers_and_forbids_stat_is_listed_once_first(stub, connect):
    class Secretive(Files):
        def stat(self, path):
            return say.status(say.DENIED)

        lstat = stat

    endpoint = connect(server := stub(Secretive))
    for name in "abc":
        (server.root / name).write_text(name)
    endpoint.run(ops := [Rename("a", "c"), Rename("b", "d")])
    assert [op.error and op.error.code for op in ops] == [Code.NAME_TAKEN, None]
    assert contents(server.root) == {"a": b"a", "c": b"c", "d": b"b"}
    assert server.requests.count("opendir") == 1


def test_a_server_without_rename_says_so(openssh, connect):
    endpoint = connect(openssh(refuse="rename,posix-rename"))
    endpoint.write(writing("a", b"x"))
    for overwrite in False, True:
        with fails_file(Code.PERMISSION_DENIED, "rename a to b"):
            endpoint.rename("a", "b", overwrite)


def test_no_setstat_or_realpath_is_needed(openssh, connect):
    round_trip(connect(server := openssh(refuse="setstat,fsetstat,realpath")), server.root)


class OneFileInOrder(Files):
    def open(self, path, flags):
        if flags & 0x20:
            return say.status(say.UNSUPPORTED)
        return say.status(say.FAILURE, "A file is open") if self.handles else super().open(path, flags)

    def write(self, handle, offset, content):
        assert offset == self.handles[handle].tell()
        self.handles[handle].write(content)


class ShortReads(Files):
    def read(self, handle, offset, length):
        return super().read(handle, offset, random.Random(offset).randint((length + 3) // 4, length))


class OutOfOrder(Files):
    held = ()

    def send(self, packet):
        self.held = (packet, *self.held)
        if not self.channel.recv_ready():
            super().send(b"".join(self.held))
            self.held = ()


class Capped(Files):
    def answer(self, name, request):
        assert len(request.asbytes()) + 4 <= 32768
        return super().answer(name, request)

    def read(self, handle, offset, length):
        return say.status(say.FAILURE) if length > 32768 else super().read(handle, offset, length)


class EmptyReadAtEnd(Files):
    def read(self, handle, offset, length):
        reply = super().read(handle, offset, length)
        return say.data(b"") if reply == say.status(say.END) else reply


@pytest.mark.parametrize("files", [OneFileInOrder, ShortReads, OutOfOrder, Capped, EmptyReadAtEnd])
def test_an_odd_server_gives_the_same_bytes(stub, connect, files):
    round_trip(connect(server := stub(files), timeout="5s"), server.root)


def test_a_read_refused_in_mid_file_is_no_success(stub, connect):
    class BadSector(Files):
        def read(self, handle, offset, length):
            return (
                say.status(say.FAILURE, "I/O error")
                if offset == 64_000
                else super().read(handle, offset, length)
            )

    endpoint = connect(server := stub(BadSector))
    (server.root / "a").write_bytes(noise(200_000))
    with fails_file(Code.REFUSED, "I/O error"):
        fetch(endpoint, "a", 200_000)


def test_many_files_are_open_at_once_up_to_the_cap(stub, connect):
    endpoint = connect(server := stub())
    (server.root / "a").write_bytes(b"x")
    endpoint.run([reading("a", 1) for _ in range(300)])
    assert server.most_handles == adapter.OPEN_FILES[0]


def test_hundreds_of_small_files_travel_at_once_with_few_of_our_own_copies_open(openssh, connect):
    held, most_held = set(), []

    @contextmanager
    def own_copy(file):
        held.add(file)
        most_held.append(len(held))
        yield file
        held.remove(file)

    server, sent = openssh(), [noise(size) for size in range(300)]
    sinks = [io.BytesIO() for _ in sent]
    with Relay(server.port, round_trip=0.02) as relay:
        endpoint = connect(server, port=relay.port)
        endpoint.run([Write(f"{len(it)}", partial(own_copy, io.BytesIO(it)), len(it)) for it in sent])
        endpoint.run([Read(f"{size}", partial(own_copy, sink), size) for size, sink in enumerate(sinks)])
        endpoint.close()
    assert [sink.getvalue() for sink in sinks] == sent
    assert (len(most_held), max(most_held) <= 2) == (600, True)


def test_large_files_fill_the_window_and_no_more(stub, connect, monkeypatch):
    class Mute(Files):
        def send(self, packet):
            if self.stub.requests[-1] not in ("read", "write"):
                super().send(packet)

    monkeypatch.setattr(pipeline, "MAX_BYTES_IN_FLIGHT", 100 * 32_000)
    server = stub(Mute)
    (server.root / "a").touch()
    for name, op in ("read", reading("a", 10**9)), ("write", writing("b", bytes(9_000_000))):
        with fails_attempt(Code.TIMEOUT):
            connect(server, timeout="1s").run([op])
        assert server.requests.count(name) in (100, 101)


def test_rekeying_in_mid_file_gives_the_same_bytes(openssh, connect):
    endpoint = connect(openssh(config="RekeyLimit 1M"))
    endpoint.write(writing("a", content := noise(20_000_000)))
    assert fetch(endpoint, "a", len(content)) == content


class Tripwire(io.BytesIO):
    """Calls `trip` once the first megabyte of a transfer has passed through it."""

    def __init__(self, trip, content=b""):
        super().__init__(content)
        self.trips = [trip]

    def read(self, size):
        return self._passed(super().read(size))

    def write(self, data):
        return self._passed(super().write(data))

    def _passed(self, result):
        if self.tell() > 1 << 20 and self.trips:
            self.trips.pop()()
        return result


@pytest.fixture(params=["up", "down"])
def transfer(request):
    def transfer(server, endpoint, trip, size=60 << 20):
        if request.param == "up":
            return endpoint.write(Write("a", lambda: Tripwire(trip, bytes(size)), size))
        with (server.root / "a").open("wb") as file:
            file.truncate(size)
        return endpoint.read(Read("a", lambda: nullcontext(Tripwire(trip)), size))

    return transfer


def test_a_server_that_goes_silent_in_mid_file_times_out(openssh, connect, transfer):
    endpoint = connect(server := openssh(), timeout="1s")
    with fails_attempt(Code.TIMEOUT, "no answer for 1s"):
        transfer(server, endpoint, lambda: server.signal_sessions(signal.SIGSTOP))


def test_a_wait_for_a_silent_server_can_be_cancelled_and_leaves_no_thread(openssh, connect, transfer):
    before = set(threading.enumerate())
    endpoint = connect(server := openssh(), raise_if_stopped := StopCheck(), timeout="1h")

    def freeze():
        server.signal_sessions(signal.SIGSTOP)
        threading.Timer(0.5, setattr, (raise_if_stopped, "after", 1)).start()

    with pytest.raises(Cancelled):
        transfer(server, endpoint, freeze)
    endpoint.close()
    eventually(lambda: set(threading.enumerate()) <= before)


def test_requests_that_are_still_queued_at_a_stop_are_not_sent(openssh, connect):
    def stop_once_queued():
        if is_working and threading.current_thread() is not caller:
            raise Cancelled

    caller, is_working = threading.current_thread(), False
    endpoint = connect(server := openssh(), stop_once_queued)
    is_working = True

    with pytest.raises(Cancelled):
        endpoint.run([writing(f"{number}.part", b"x") for number in range(30)])

    assert list(server.root.iterdir()) == []


def test_a_connection_cut_in_mid_file_ends_the_attempt(openssh, connect, transfer):
    server = openssh()
    with Relay(server.port) as relay:
        endpoint = connect(server, port=relay.port)
        relay.cut_after(3 << 20)
        with fails_attempt(Code.CONNECTION_LOST):
            transfer(server, endpoint, lambda: None)
        with fails_attempt(Code.CONNECTION_LOST):
            endpoint.stat("a")
        assert relay.counts()["connections"] == 1


def test_a_slow_sink_is_not_a_timeout(openssh, connect, transfer):
    endpoint = connect(server := openssh(), timeout="1s")
    transfer(server, endpoint, lambda: threading.Event().wait(1.2), 20 << 20)
    assert endpoint.stat("a").size == 20 << 20


def listing_of(*entries):
    class Listed(Files):
        def opendir(self, path):
            return self.hold(entry for entry in entries)

    return Listed


def test_names_that_leave_the_folder_are_dropped_and_unknown_is_not_zero(stub, connect):
    listed = [b"../up", b"a/b", b"/abs", b"..", b".", b"", b"nul\0", b"plain"]
    endpoint = connect(stub(listing_of(*((name, say.fields(0)) for name in listed))))
    assert list(endpoint.list("")) == [("plain", Entry("file", None, None))]


class Endless(Files):
    batch = say.names([(b"%d" % number, say.fields(0)) for number in range(1000)])

    def readdir(self, handle):
        return self.batch


def test_a_million_entries_can_be_listed(stub, connect):
    class Million(Endless):
        def readdir(self, handle):
            return self.batch if self.stub.requests.count("readdir") <= 1000 else say.status(say.END)

    assert sum(1 for _ in connect(stub(Million)).list("")) == 1_000_000


@pytest.mark.parametrize("limit", ["MAX_ENTRIES", "MAX_NAME_CHARACTERS"])
def test_an_endless_listing_fails_at_the_limit(stub, connect, monkeypatch, limit):
    monkeypatch.setattr(listing, limit, 5000)
    with fails_attempt(Code.PROTOCOL_ERROR, "limit"):
        list(connect(stub(Endless)).list(""))


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (say.data(b"too long"), "more of a"),
        (say.status(say.OK), "wrong kind"),
        ((105, say.fields(0)), "wrong kind"),
        ((103, say.fields(99)), "ends too soon"),
        (say.data(bytes(2 << 20)), "limit"),
    ],
    ids=["overlong", "ok", "attributes", "cut", "huge"],
)
def test_a_nonsensical_reply_ends_the_attempt(stub, connect, reply, complaint):
    class Nonsense(Files):
        def read(self, *_):
            return reply

    endpoint = connect(server := stub(Nonsense))
    (server.root / "a").write_bytes(b"abc")
    with fails_attempt(Code.PROTOCOL_ERROR, complaint):
        fetch(endpoint, "a", 3)


def test_a_flood_that_nobody_asked_for_is_cut_off(stub, connect, monkeypatch):
    cut_off = threading.Event()

    class Flood(Files):
        def greet(self):
            super().greet()
            connected.wait()
            try:
                while True:
                    self.send(say.frame(7, say.data(bytes(30_000))))
            finally:
                cut_off.set()

    monkeypatch.setattr(link, "MAX_BACKLOG", 1 << 20)
    connected = threading.Event()
    endpoint = connect(stub(Flood))
    connected.set()
    assert cut_off.wait(30)
    with fails_attempt(Code.PROTOCOL_ERROR, "far more"):
        endpoint.stat("a")


def test_sequential_sends_no_request_before_the_last_is_answered(stub, connect):
    class Watchful(Files):
        overtaken = 0

        def send(self, packet):
            Watchful.overtaken += bool(select.select([self.channel], [], [], 0.002)[0])
            super().send(packet)

    endpoint = connect(server := stub(Watchful), sequential=True)
    files = {name: noise(size) for name, size in (("a", 0), ("b", 100_000), ("c", 64_000))}

    endpoint.run([writing(name, content) for name, content in files.items()])
    endpoint.run(reads := [reading(name, entry.size) for name, entry in endpoint.list("")])

    assert {read.path: read.sink.getvalue() for read in reads} == files
    assert (Watchful.overtaken, server.most_handles) == (0, 1)
    reads[0].offset = 1
    with fails_file(Code.UNSUPPORTED, "only from its start"):
        endpoint.read(reads[0])
