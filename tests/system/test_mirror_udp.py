"""The `udp` mirror's datagrams fit the MTU, and a failed send is a trip."""

import struct
from pathlib import Path

import numpy as np
import pytest
from mirror_bench import write_bench
from ports import bound_socket
from running import PATIENCE_S, wait_for

FLAT = np.linspace(0, 1, 1000, dtype="f4")


def park(service, folder, mirror, *keys, **options):
    """Returns the sizes of the datagrams of one command."""
    np.save(folder / "large.npy", FLAT)
    config = write_bench(folder, f"driver = udp\naddress = 127.0.0.1:{mirror.getsockname()[1]}")
    keys = "actuators=1000", "flat=large.npy", "park=large.npy", *keys
    running = service(config, *(f"mirror.{key}" for key in keys), **options)
    running.ask("park")
    running.finish()
    mirror.settimeout(PATIENCE_S)
    sizes, values = [], b""
    while len(values) < FLAT.nbytes:
        datagram = mirror.recv(65536)
        assert struct.unpack_from("<QII", datagram, 16) == (1, len(values) // 4, FLAT.size)
        sizes.append(len(datagram))
        values += datagram[32:]
    assert values == FLAT.tobytes()
    return sizes


@pytest.mark.parametrize("mtu, sizes", [(0, [4032]), (1503, [1472, 1472, 1152])])
def test_the_key_sets_the_size(service, tmp_path, mtu, sizes):
    with bound_socket() as mirror:
        assert park(service, tmp_path, mirror, f"mtu={mtu}") == sizes


def test_the_route_sets_the_size(network, service, tmp_path):
    network.set_mtu(2060)
    with network.socket() as mirror:
        assert park(service, tmp_path, mirror, preexec_fn=network.enter) == [2032, 2032]


def test_a_link_that_goes_down_is_a_trip_until_reset(network, service, tmp_path):
    network.plug_in("10.0.0.1")
    config = write_bench(tmp_path, "driver = udp\naddress = 10.0.0.1:50002")
    running = service(config, preexec_fn=network.enter)
    running.ask("open")
    running.wait_for_frames(2)
    network.unplug()
    assert "unreachable" in wait_for(lambda: running.status()["fault"], "the fault")
    network.plug_in("10.0.0.1")
    assert running.ask("reset")["state"] == "parked"


def test_the_guardian_is_given_the_address_as_numbers(udp_bench):
    port = udp_bench.mirror.getsockname()[1]
    running = udp_bench.start(f"mirror.address=localhost:{port}")
    files = Path(f"/proc/{running.status()['guardian_pid']}/maps").read_text().split()
    journal = Path(next(name for name in files if name.endswith("journal"))).read_bytes()
    assert f"127.0.0.1:{port}".encode() in journal and b"localhost" not in journal
