"""UDP ports for a program that binds them later.

A port that the kernel chose is anybody's again once it is closed, so these lie outside the kernel's
range, in a block that no other process of these tests uses.
"""

import atexit
import contextlib
import functools
import itertools
import socket
from pathlib import Path

FIRST_PORT, BLOCK = 10240, 256
CLAIM = socket.socket(socket.AF_UNIX)  # its name holds the block until this process ends
atexit.register(CLAIM.close)


def bound_socket(port=0):
    bound = socket.socket(type=socket.SOCK_DGRAM)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)  # for what comes in a stall
    try:
        bound.bind(("127.0.0.1", port))
    except OSError:
        bound.close()
        raise
    return bound


@functools.cache
def own_ports():
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    blocks = range(FIRST_PORT, 2**16, BLOCK)
    for first in sorted(blocks, key=lambda first: low - BLOCK < first <= high):
        with contextlib.suppress(OSError):
            CLAIM.bind(f"\0aortc-test-ports-{first}")
            return itertools.cycle(range(first, first + BLOCK))
    raise AssertionError("every block of ports is claimed")


def free_port():
    for port in itertools.islice(own_ports(), BLOCK):
        with contextlib.suppress(OSError), bound_socket(port):
            return port
    raise AssertionError("every port of this block is in use")


def free_ports(count):
    return [free_port() for _ in range(count)]
