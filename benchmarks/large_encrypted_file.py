"""1 GiB signed and encrypted, then decrypted and verified: the peak memory of the worker with its GnuPG."""

import threading
import time
from contextlib import suppress

import psutil

from benchmarks.memory import peak_mib
from benchmarks.resuming import MIB, sha256, write_random
from benchmarks.rig import running_stack
from tests.support.gnupg import GnuPG
from tests.support.places import Place


def watch(worker, peaks, done):
    while not done.wait(0.05):
        with suppress(psutil.Error):
            peaks.append(sum(child.memory_info().rss for child in worker.children(recursive=True)) / MIB)


def main(stack, gpg):
    api, root = stack.user(), stack.folder / "vault"
    gpg.generate("ours")
    api.post("/keys", {"name": "ours", "armored": gpg.private("ours")})
    write_random(root / "out/big.bin", 1024 * MIB)
    place = Place(root, stack.lend({"name": "vault", "type": "local", "root": str(root)}, api))
    layer = {"type": "pgp", "key": "ours"}
    jobs = {
        "encrypt": api.job(place.source(), targets=[place.target(pack=[layer | {"sign": "ours"}])]),
        "decrypt": api.job(
            place.source("in/*", unpack=[layer | {"verify": "ours"}]), targets=[place.target("back/")]
        ),
    }
    worker, peaks, done = stack.processes["transfer-worker"], [0], threading.Event()
    threading.Thread(target=watch, args=(worker, peaks, done), daemon=True).start()
    for name, job in jobs.items():
        began = time.monotonic()
        api.run(job)
        print(f"{name}: {time.monotonic() - began:.1f} s for the whole job")
    done.set()
    assert sha256(root / "back/big.bin") == sha256(root / "out/big.bin")
    print(f"worker {peak_mib(worker.pid):.0f} MiB, its children {max(peaks):.0f} MiB")
    assert peak_mib(worker.pid) + max(peaks) < 200


if __name__ == "__main__":
    with running_stack() as stack, GnuPG(stack.folder / "gpg") as gpg:
        main(stack, gpg)
