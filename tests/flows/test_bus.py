import gc
import socket
import time
from contextlib import nullcontext
from datetime import timedelta
from queue import SimpleQueue

import psutil
import pytest

from shared.bus import Bus, BusDown, WakeUp
from tests.support.api import unique
from tests.support.waiting import eventually


@pytest.fixture
def bus(servers):
    with Bus(servers[1].url, unique("bus")) as bus:
        bus.declare()
        yield bus


def test_messages_leave_the_backoff_queues_by_delay_and_never_early(bus):
    delays, arrived, began = {1: 1.75, 2: 0.3, 3: 1, 4: 0}, SimpleQueue(), time.monotonic()
    bus.inbox("import", arrived.put).make_room(4)

    bus.publish(
        [WakeUp(id, "import", "transfer.succeeded", timedelta(seconds=s)) for id, s in delays.items()]
    )

    for expected in (4, 2, 3, 1):
        assert arrived.get(timeout=30).run_id == expected and time.monotonic() - began >= delays[expected]


def test_consumer_without_room_leaves_the_backlog_in_the_queue(bus):
    arrived = SimpleQueue()
    inbox = bus.inbox("transfer", arrived.put)
    bus.publish([WakeUp(id, "transfer", "run.due") for id in (1, 2, 3)])
    inbox.make_room(1)
    first = arrived.get(timeout=30)

    inbox.make_room(0)
    inbox.acknowledge(first)

    assert eventually(lambda: bus.ready("transfer") == 2)
    inbox.make_room(1)
    assert arrived.get(timeout=30).run_id == 2


def test_message_that_reaches_no_queue_is_an_error(bus):
    with pytest.raises(BusDown):
        bus.publish([WakeUp(1, "nowhere", "run.due")])


@pytest.fixture
def collector_off():
    """A service may run for hours between two full collections."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("broker", ["answers", "refuses", "is silent"])
def test_a_connection_leaves_no_descriptor_open(servers, collector_off, broker):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if broker == "is silent":
            listener.listen()
        url = servers[1].url if broker == "answers" else f"amqp://127.0.0.1:{listener.getsockname()[1]}"
        before = psutil.Process().num_fds()

        with nullcontext() if broker == "answers" else pytest.raises(BusDown):
            Bus(url, unique("bus")).close()

        assert eventually(lambda: psutil.Process().num_fds() <= before, 5)
