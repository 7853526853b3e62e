"""The handler of pickups."""

from packhorse.shared.errors import report_failures
from packhorse.shared.files.pickup import Pickup
from packhorse.shared.intake import Intake
from packhorse.shared.model import Source, parse
from packhorse.shared.runner import Attempt
from packhorse.transfer_worker.site import Site


def pick_up(attempt: Attempt, site: Site) -> None:
    attempt.result = {}
    if attempt.step["spec"]["type"] == "upload":
        return  # Nothing to fetch, but a triggered run's end sends the files that wait.
    source = parse(Source, attempt.step["spec"])
    with site.connect(attempt.connection, attempt.tick) as endpoint:
        pickup = Pickup(endpoint, source, Intake(attempt, site.store), attempt.naming)
        pickup.run(has_taken_files=attempt.run["files"] > 0)
    report_failures(pickup.failures.items(), attempt.result)
