"""A run's life cycle in a worker: claim, heartbeat, finish. Each service gives it its handlers."""

from packhorse.shared.runner.attempt import Attempt, Handler
from packhorse.shared.runner.worker import Worker

__all__ = ["Attempt", "Handler", "Worker"]
