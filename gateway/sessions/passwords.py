"""Checks guesses at passwords, slowly and only so often."""

from datetime import timedelta
from math import ceil

from flask import request

from gateway.api.context import services, transaction
from gateway.api.problems import Problem
from shared.crypto.passwords import matches
from shared.db import guesses

_GUESSES_PER_NAME = 10
_GUESSES_PER_ADDRESS = 50


def is_right(name: str, password: str, stored: str | None) -> bool:
    """Takes as long, and counts the same, whether or not there is such a user."""
    address = client_address()
    # Counted before it is checked, so that guesses sent all at once don't slip under the limit.
    with transaction() as tx:
        for kind, subject, most in (
            ("address", address, _GUESSES_PER_ADDRESS),
            ("name", name, _GUESSES_PER_NAME),
        ):
            recent = guesses.count(tx, kind, subject)
            if recent["count"] > most:
                minutes = ceil(recent["remaining"] / timedelta(minutes=1))
                raise Problem(429, f"Too many wrong passwords. Try again in {minutes} min.")
        guesses.drop_old(tx)
    if not matches(password, stored):
        return False
    with transaction() as tx:
        guesses.take_back(tx, "address", address)
        guesses.forget(tx, "name", name)
    return True


def client_address() -> str:
    """Behind a proxy, all requests come from the proxy, which names the client last."""
    forwarded = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()
    return forwarded if forwarded and services().is_behind_tls else request.remote_addr or ""
