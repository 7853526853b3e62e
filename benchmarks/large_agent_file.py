"""A 2 GiB file through the site agent: the peak memory of the agent and of the gateway."""

import time

from benchmarks.memory import peak_mib
from benchmarks.resuming import sha256, write_random
from benchmarks.rig import running_stack
from tests.support.site import Site

if __name__ == "__main__":
    with running_stack() as stack, Site(stack, api := stack.user(), stack.folder / "site") as site:
        write_random(site.root / "big.bin", 2 << 30)
        job, agent, began = api.job(site.source()), site.start(), time.monotonic()
        api.run(job)
        seconds = time.monotonic() - began
        assert api.files(job)[0]["sha256"] == sha256(site.root / "big.bin")
        peaks = (
            peak_mib(agent.pid),
            max(peak_mib(worker.pid) for worker in stack.processes["gateway"].children()),
        )
        print(f"{seconds:.1f} s, agent {peaks[0]:.0f} MiB, gateway process {peaks[1]:.0f} MiB")
        assert max(peaks) < 200
