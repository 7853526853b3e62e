"""A real server of either protocol, reached through a relay."""

from contextlib import contextmanager

from tests.support.places import Place
from tests.support.ports import free_range
from tests.support.relay import Relay
from tests.support.sshd import SftpPartner
from tests.support.vsftpd import FtpPartner


@contextmanager
def far_place(stack, api, kind, folder, round_trip=0.0, config=""):
    data_ports = () if kind == "sftp" else free_range(30)
    passive = f"pasv_min_port={data_ports[0]}\npasv_max_port={data_ports[-1]}\n" if data_ports else ""
    partner = (
        SftpPartner(folder, config=config) if kind == "sftp" else FtpPartner(folder, kind, passive + config)
    )
    with partner as server, Relay(server.port, round_trip, data_ports) as relay:
        place = Place(
            server.root, stack.lend(server.connection(kind, host=relay.host, port=relay.port), api), server
        )
        place.relay = relay
        yield place
