"""A file of 100 MiB and one of 1,000, each scanned by clamd: the peak memory of the worker."""

from benchmarks.measuring import timed_run
from benchmarks.memory import peak_mib
from benchmarks.resuming import MIB, write_random
from benchmarks.rig import running_stack
from tests.support.clamd import Clamd
from tests.support.places import Place

LIMITS = dict.fromkeys(("StreamMaxLength", "MaxFileSize", "MaxScanSize"), "2000M")


def scan(stack, api, place, scanner, mebibytes):
    """The worker's peak so far."""
    write_random(place.root / f"{mebibytes}/big.bin", mebibytes * MIB)
    job = api.job(
        place.source(f"{mebibytes}/*"),
        checks=[{"type": "scan", "connection": scanner["name"]}],
        targets=[place.target(schedule={"type": "manual"})],
    )
    api.wait(api.trigger(job))
    seconds = timed_run(api, lambda: api.runs(job, kind="checks")[0])
    assert api.files(job)[0]["hold"] is None
    peak = peak_mib(stack.processes["transfer-worker"].pid)
    print(f"{mebibytes:,} MiB: scanned in {seconds:.1f} s, worker's peak {peak:.0f} MiB")
    return peak


def main(stack, clamd):
    api, root = stack.user(), stack.folder / "files"
    root.mkdir()
    place = Place(root, stack.lend({"name": "files", "type": "local", "root": str(root)}, api))
    scanner = stack.lend(clamd.connection(), api)
    small, large = (scan(stack, api, place, scanner, mebibytes) for mebibytes in (100, 1000))
    assert large - small < 20


if __name__ == "__main__":
    with running_stack() as stack, Clamd(stack.folder / "clamd", **LIMITS) as clamd:
        main(stack, clamd)
