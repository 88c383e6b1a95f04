"""The fake mirror itself: the drills are worth only as much as its checks."""

import math
import signal
import socket
import struct

import pytest
from fake_mirror import FakeMirror
from running import suspend

RULES = {
    "low": [-1, -1, -0.25, -1, -1],
    "high": [1, 1, 0.375, 1, 1],
    "park": [0, 0, 0, 0.25, 0.125],
    "flat": [0.25, 0, 0, 0, 0.25],
    "step": 0.5,
    "difference": 0.75,
    "neighbours": [(0, 1)],
    "sum": 1.5,
    "disabled": [3],
    "slaves": [(4, [(0, 0.5)])],
}
HAIR = 2.0**-24


def send(mirror, commands):
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        for count, values in commands:
            datagram = struct.pack("<4sHHQQII5f", b"AODM", 1, 0, 0, count, 0, 5, *values)
            link.sendto(datagram, ("127.0.0.1", mirror.port))


@pytest.mark.parametrize(
    "broken, command",
    [
        (None, [-0.25, 0.5, 0.375, 0.25, 0]),
        ("finite", [0, math.nan, 0, 0.25, 0.125]),
        ("finite", [0, -math.inf, 0, 0.25, 0.125]),
        ("range", [0, 0, 0.375 + HAIR, 0.25, 0.125]),
        ("range", [0, 0, -0.25 - HAIR, 0.25, 0.125]),
        ("step", [0, 0.5 + HAIR, 0, 0.25, 0.125]),
        ("difference", [-0.25 - HAIR, 0.5, 0, 0.25, 0]),
        ("sum", [0.5, 0.375, HAIR, 0.25, 0.375]),
        ("disabled", [0, 0, 0, 0.25 + HAIR, 0.125]),
        ("slave", [0.25, 0, 0, 0.25, 0.25001]),
    ],
)
def test_it_names_the_rule_that_a_command_breaks(broken, command):
    with FakeMirror(RULES) as mirror:
        send(mirror, [(1, command)])
        report = mirror.report()
    assert (report["commands"], report["gaps"], report["dropped"]) == (1, 0, 0)
    assert [breach["rules"] for breach in report["breaches"]] == ([[broken]] if broken else [])


def test_it_notices_a_gap_in_the_count():
    with FakeMirror(RULES) as mirror:
        send(mirror, [(count, RULES["park"]) for count in (1, 2, 2, 4, 1)])
        assert mirror.report()["gaps"] == 1


def test_it_notices_that_the_last_datagrams_were_dropped():
    with FakeMirror(RULES | {"buffer": 4096}) as mirror:
        suspend(mirror.process.pid)
        send(mirror, [(count, RULES["park"]) for count in range(1, 1001)])
        mirror.process.send_signal(signal.SIGCONT)
        report = mirror.report()
    assert report["dropped"] == 1000 - report["commands"] > 0
