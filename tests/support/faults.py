"""Runs a service that dies or freezes at a chosen call. The product itself has no hooks for this.

python -m tests.support.faults SERVICE MODULE:FUNCTION before|after NTH SIGNAL
"""

import itertools
import pkgutil
import signal
import sys

from packhorse.cli.main import main


def plant(function, when, nth, signal_name):
    owner_name, name = function.rsplit(".", 1) if "." in function.partition(":")[2] else function.split(":")
    owner = pkgutil.resolve_name(owner_name)
    original, calls = getattr(owner, name), itertools.count(1)

    def strike():
        signal.raise_signal(signal.Signals[signal_name])

    def faulty(*arguments, **options):
        chosen = next(calls) == int(nth)
        if chosen and when == "before":
            strike()
        result = original(*arguments, **options)
        if chosen and when == "after":
            strike()
        return result

    setattr(owner, name, faulty)


if __name__ == "__main__":
    service, *fault = sys.argv[1:]
    plant(*fault)
    main([service])
