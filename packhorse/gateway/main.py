"""Serves the application under gunicorn."""

from flask import Flask
from gunicorn.app.base import BaseApplication

from packhorse.gateway.api.context import Services
from packhorse.gateway.app import create_app
from packhorse.shared.settings import Settings


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, services: Services, bind: str) -> None:
        self._services, self._bind = services, bind
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": self._bind,
            # A sync worker would be killed in the middle of a long upload or a long poll.
            "worker_class": "gthread",
            "workers": 2,
            "threads": 64,
            "graceful_timeout": 5,
            "control_socket_disable": True,
            "loglevel": "warning",
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return create_app(self._services)


def serve(settings: Settings) -> None:
    _Server(Services(settings), settings.bind).run()
