"""Delivers a target's waiting files, each exactly once. docs/guarantee.md explains why the steps suffice.

1. The adapter stages the file, under a name that is unique to the attempt.
2. The recorder commits "it is complete, and about to be published".
3. The adapter publishes it under its final name.
4. The recorder commits "delivered", or "the publish was refused".

batch_sender.py takes a batch through these steps. It knows only a `StagingEndpoint` and a `Recorder`.
A signature and a ready marker then take the same steps, one after the other.
handler.py and leftovers.py read the backlog from Postgres, connect, and hand it the batches.
A mailbox needs none of these steps, because mailbox.py delivers to it in one transaction.
"""

from shared.runs.attempt import Attempt
from transfer_worker.delivery.handler import send_backlog
from transfer_worker.delivery.leftovers import remove_leftovers
from transfer_worker.resources import WorkerResources

__all__ = ["deliver"]


def deliver(attempt: Attempt, resources: WorkerResources) -> None:
    """A delivery run has no step if its target has been removed."""
    (send_backlog if attempt.claim.step else remove_leftovers)(attempt, resources)
