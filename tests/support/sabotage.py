"""Runs a service without one of its safeguards, to show that the chaos run would notice.

SABOTAGE=lease-token|delivery-record python -m tests.support.sabotage SERVICE
"""

import os

from packhorse.cli.main import main
from packhorse.shared.leash import Leash
from packhorse.shared.runner import Attempt
from packhorse.transfer_worker.delivery import queries


def without_lease_token():
    Attempt.transaction = Attempt.reading
    Leash.tick = lambda self: None


def without_delivery_record():
    save = queries.save
    queries.save = lambda tx, run_id, parcels: save(tx, run_id, [p for p in parcels if p.phase != "staged"])


if __name__ == "__main__":
    {"lease-token": without_lease_token, "delivery-record": without_delivery_record}[os.environ["SABOTAGE"]]()
    main()
