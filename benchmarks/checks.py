"""What a check adds to the pickup of many small files over SFTP."""

from statistics import median

from benchmarks.course import laid_course
from benchmarks.measuring import OURS, Result
from benchmarks.transfers import FAR, SMALL
from tests.support.sshd import SftpPartner

UNCHECKED = "no check"
CHECKS = {UNCHECKED: [], "size": [{"type": "size", "min": "1B"}], "duplicate": [{"type": "duplicate"}]}
MOST_TIMES_AS_LONG = 1.1


def measure(stack, sizes):
    with laid_course(stack, SftpPartner, sizes.files, SMALL, FAR) as course:
        course.pick_up_and_check([])  # So that no contender pays for a cold start.
        rounds = [
            {name: course.pick_up_and_check(checks) for name, checks in CHECKS.items()}
            for _ in range(sizes.rounds)
        ]
    seconds = {name: median(each[name] for each in rounds) for name in CHECKS}
    return [
        Result(
            f"SFTP, {sizes.files:,} files of 4 KiB, 40 ms, down, checked for {name}",
            {OURS: seconds[name], UNCHECKED: seconds[UNCHECKED]},
            {UNCHECKED: 1 / MOST_TIMES_AS_LONG},
        )
        for name in CHECKS
        if name != UNCHECKED
    ]
