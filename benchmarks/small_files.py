"""200 files of 4 KiB, up and down through a 40 ms round trip, beside OpenSSH's sftp."""

import random
import subprocess
import time

from benchmarks.rig import running_stack
from tests.support.places import Place
from tests.support.relay import Relay
from tests.support.sshd import SftpPartner

FILES, SIZE, ROUND_TRIP, LEAST_RATIO = 200, 4096, 0.04, 10


def timed(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def sftp(server, port, folder, command):
    known_hosts = server.root.parent / "known_hosts"
    known_hosts.write_text(f"[127.0.0.1]:{port} {server.host_key}\n")
    options = [
        "-F",
        "none",
        "-o",
        f"UserKnownHostsFile={known_hosts}",
        "-i",
        server.identity_file,
        "-P",
        str(port),
    ]
    subprocess.run(
        ["sftp", "-q", "-b", "-", *options, "127.0.0.1"],
        input=command.encode(),
        cwd=folder,
        check=True,
        stdout=subprocess.DEVNULL,
    )


def main():
    files = {f"{number}.bin": random.Random(number).randbytes(SIZE) for number in range(FILES)}
    with (
        running_stack() as stack,
        SftpPartner(stack.folder / "partner") as server,
        Relay(server.port, ROUND_TRIP) as relay,
    ):
        api = stack.user()
        partner = Place(server.root, stack.lend(server.connection("partner", port=relay.port), api))
        for name, content in files.items():
            partner.put(f"out/{name}", content)
        job = api.job(partner.source(), targets=[partner.target(schedule={"type": "manual"})])
        ours = {
            "down": timed(lambda: api.wait(api.trigger(job))),
            "up": timed(lambda: api.wait(api.trigger(job, target="bank"))),
        }
        (local := stack.folder / "local").mkdir()
        theirs = {
            "down": timed(lambda: sftp(server, relay.port, local, "get out/*")),
            "up": timed(lambda: sftp(server, relay.port, local, "mkdir peer\nput * peer/")),
        }
        assert partner.contents("in") == partner.contents("peer") == files
    for leg in ours:
        print(
            f"{leg:4}  Packhorse {ours[leg]:.2f} s  sftp {theirs[leg]:.1f} s  {theirs[leg] / ours[leg]:.0f}x"
        )
    assert all(theirs[leg] / ours[leg] >= LEAST_RATIO for leg in ours)


if __name__ == "__main__":
    main()
