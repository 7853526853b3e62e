import time
from datetime import timedelta

import pytest

from packhorse.shared.bus import Bus, BusDown, WakeUp
from tests.support.api import unique
from tests.support.waiting import eventually


@pytest.fixture
def bus(servers):
    with Bus(servers[1].url, unique("bus")) as bus:
        bus.declare()
        yield bus


def test_messages_leave_the_backoff_queues_by_delay_and_never_early(bus):
    delays, inbox, began = {1: 1.75, 2: 0.3, 3: 1, 4: 0}, bus.inbox("import"), time.monotonic()

    bus.publish(
        [WakeUp(id, "import", "transfer.succeeded", timedelta(seconds=s)) for id, s in delays.items()]
    )

    for expected in (4, 2, 3, 1):
        message = inbox.get(30)
        assert message.run_id == expected and time.monotonic() - began >= delays[expected]
        inbox.acknowledge(message, pause=False)


def test_paused_consumer_leaves_the_backlog_in_the_queue(bus):
    inbox = bus.inbox("transfer")
    bus.publish([WakeUp(id, "transfer", "run.due") for id in (1, 2, 3)])

    inbox.acknowledge(inbox.get(30), pause=True)

    assert eventually(lambda: bus.ready("transfer") == 2)
    assert inbox.get(30).run_id == 2


def test_message_that_reaches_no_queue_is_an_error(bus):
    with pytest.raises(BusDown):
        bus.publish([WakeUp(1, "nowhere", "run.due")])
