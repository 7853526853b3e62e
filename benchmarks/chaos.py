"""The long chaos run: python -m benchmarks.chaos [--seed N] [--without lease-token|delivery-record]

It needs root, for a small file system to fill.
"""

import tempfile
import time
from pathlib import Path

import click

from tests.support.chaos import run_chaos

PLAN = {
    "kill_worker": 60,
    "kill_worker_as_a_file_lands": 20,
    "kill_importer": 20,
    "kill_scheduler": 20,
    "drain_worker": 15,
    "freeze_worker": 65,
    "freeze_scheduler": 15,
    "cut_partner": 70,
    "restart_postgres": 8,
    "restart_rabbitmq": 3,
    "wipe_rabbitmq": 1,
    "fill_store": 3,
}
AIMED_AT = {"lease-token": {"freeze_worker": 25}, "delivery-record": {"kill_worker_as_a_file_lands": 8}}


@click.command()
@click.option("--seed", default=1)
@click.option("--without", type=click.Choice(list(AIMED_AT)), help="Take a safeguard out, in a short run.")
def main(seed, without):
    files, plan, began = 500 if without else 10_000, AIMED_AT.get(without, PLAN), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="packhorse-chaos-") as folder:
        verdict, figures = run_chaos(Path(folder), seed, files, plan, not without, without)
    print(f"{files:,} files, {sum(plan.values())} faults, {time.monotonic() - began:.0f} s")
    print(figures, verdict, sep="\n")
    raise SystemExit(any(verdict.values()))


if __name__ == "__main__":
    main()
