"""One connection to RabbitMQ. Nothing here reconnects: on `BusDown`, close it and make another."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

import pika
from pika.adapters.thread_safe_connection import Channel
from pika.adapters.utils.connection_workflow import AMQPConnectorException
from pika.exceptions import AMQPError

from shared.bus.topology import Depth, Topology, WakeUp

_PATIENCE = 15
_CONNECT_SECONDS = 5
_PERSISTENT_JSON = pika.BasicProperties(content_type="application/json", delivery_mode=2)


class BusDown(Exception):
    pass


class _Connection(pika.Connection):
    def _clean_up_after_ioloop(self, contain: bool) -> None:
        """pika leaves its loop's sockets to the garbage collector, so they would pile up during an outage."""
        try:
            super()._clean_up_after_ioloop(contain)
        finally:
            self._connection.ioloop.close()


class Bus:
    def __init__(self, url: str, prefix: str) -> None:
        parameters = pika.URLParameters(url)
        parameters.blocked_connection_timeout = _PATIENCE
        # This limit closes the socket, which the connection's own does not. So it must come first.
        parameters.stack_timeout = _CONNECT_SECONDS
        self._topology = Topology(prefix)
        self._publisher: _Publisher | None = None
        with _translated():
            self._connection = _Connection(parameters, timeout=_CONNECT_SECONDS + 1)
        try:
            with _translated():
                self._channel = self._connection.channel()
        except BusDown:
            self.close()
            raise

    def declare(self) -> None:
        with _translated():
            self._topology.declare(self._channel)

    def publish(self, wake_ups: Sequence[WakeUp]) -> None:
        """Return once the broker has confirmed that each is in a queue."""
        self._send([(*self._topology.route(w), json.dumps({"run_id": w.run_id}).encode()) for w in wake_ups])

    def ready(self, name: str) -> int:
        """How many messages in a work queue wait for a consumer."""
        with _translated():
            return int(
                self._channel.queue_declare(self._topology.queue(name), passive=True).method.message_count
                or 0
            )

    def depth(self, name: str) -> Depth:
        with _translated():
            return self._topology.declare_queue(self._channel, name)

    def peek_dead(self, name: str, limit: int) -> list["DeadMessage"]:
        with self._holding_dead(name, limit, remove=False) as bodies:
            return [
                DeadMessage(_run_id(body), body[:1024].decode(errors="backslashreplace"), len(body))
                for body in bodies
            ]

    def replay_dead(self, name: str, limit: int) -> int:
        with self._holding_dead(name, limit, remove=True) as bodies:
            self._send([("", self._topology.queue(name), body) for body in bodies])
        return len(bodies)

    def purge_dead(self, name: str) -> int:
        self.depth(name)
        with _translated():
            return self._channel.queue_purge(self._topology.dead_queue(name)).method.message_count or 0

    def inbox(self, name: str, on_message: Callable[["Message"], None]) -> "Inbox":
        with _translated():
            return Inbox(self._connection.channel(), self._topology.queue(name), on_message)

    def close(self) -> None:
        with suppress(BusDown), _translated():
            self._connection.close(timeout=2)

    def _send(self, messages: Sequence[tuple[str, str, bytes]]) -> None:
        with _translated():
            self._publisher = self._publisher or _Publisher(self._connection.channel())
            self._publisher.publish(messages)

    @contextmanager
    def _holding_dead(self, name: str, limit: int, remove: bool) -> Iterator[list[bytes]]:
        """The first dead messages. Those that aren't acknowledged go back as the channel closes."""
        self.depth(name)
        with _translated(), closing(self._connection.channel()) as channel:
            held: list[Any] = []
            while len(held) < limit and (got := channel.basic_get(self._topology.dead_queue(name)))[0]:
                held.append(got)
            yield [body for _, _, body in held]
            if remove and held:
                channel.basic_ack(held[-1][0].delivery_tag, multiple=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True)
class Message:
    run_id: int
    tag: int


@dataclass(frozen=True)
class DeadMessage:
    run_id: int | None
    body: str
    size: int


class Inbox:
    """A work queue's messages. No more are sent than there is room for, counting the unacknowledged."""

    def __init__(self, channel: Channel, name: str, on_message: Callable[[Message], None]) -> None:
        self._channel, self._name, self._deliver = channel, name, on_message
        self._consumer: str | None = None
        self._cancelled_by_broker = False
        self.room = 0
        channel.add_on_cancel_callback(self._on_cancel)

    def check(self) -> None:
        if self._cancelled_by_broker or not self._channel.is_open:
            raise BusDown(f"RabbitMQ stopped delivering from {self._name}.")

    def make_room(self, room: int) -> None:
        """From now on, acknowledging a message that came earlier brings no other."""
        with _translated():
            if self._consumer:
                self._channel.basic_cancel(self._consumer)
            self._consumer, self.room = None, room
            if room:
                self._channel.basic_qos(prefetch_count=room)
                self._consumer = self._channel.basic_consume(self._name, self._on_message)

    def acknowledge(self, message: Message, and_earlier: bool = False) -> None:
        with _translated():
            self._channel.basic_ack(message.tag, multiple=and_earlier)

    def _on_message(self, channel: Channel, method: Any, _properties: object, body: bytes) -> None:
        if run_id := _run_id(body):
            self._deliver(Message(run_id, method.delivery_tag))
        else:
            channel.basic_reject(method.delivery_tag, requeue=False)

    def _on_cancel(self, _frame: object) -> None:
        self._cancelled_by_broker = True


def _run_id(body: bytes) -> int | None:
    try:
        run_id = json.loads(body)["run_id"]
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    return run_id if type(run_id) is int and 0 < run_id < 2**63 else None


class _Publisher:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._changed = threading.Condition()
        self._published = 0
        self._unconfirmed: set[int] = set()
        self._refused = False
        channel.confirm_delivery(self._on_confirm)
        channel.add_on_return_callback(self._on_return)

    def publish(self, messages: Sequence[tuple[str, str, bytes]]) -> None:
        """Each is an exchange, a routing key and a body."""
        with self._changed:
            self._unconfirmed.update(range(self._published + 1, self._published + 1 + len(messages)))
        self._published += len(messages)
        for message in messages:
            self._channel.basic_publish(*message, _PERSISTENT_JSON, mandatory=True)
        with self._changed:
            for _ in range(_PATIENCE):
                if self._changed.wait_for(lambda: not self._unconfirmed or not self._channel.is_open, 1):
                    break
            if self._unconfirmed or self._refused:
                raise BusDown("RabbitMQ did not take every message.")

    def _on_confirm(self, frame: Any) -> None:
        tag = frame.method.delivery_tag
        with self._changed:
            self._refused |= isinstance(frame.method, pika.spec.Basic.Nack)
            self._unconfirmed -= (
                {n for n in self._unconfirmed if n <= tag} if frame.method.multiple else {tag}
            )
            self._changed.notify()

    def _on_return(self, *_: object) -> None:
        self._refused = True


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (AMQPError, OSError, AMQPConnectorException) as error:
        raise BusDown(f"RabbitMQ: {error!r}") from error
