"""The `udp` mirror is parked although datagrams are lost."""

import os
import signal

import pytest
from guarded import drive
from running import PATIENCE_S, wait_for
from udp_bench import PARK

PARKED = PARK.astype("<f4").tobytes()
LOST_IN_A_ROW = 20


def waiting(mirror):
    mirror.setblocking(False)
    datagrams = []
    try:
        while True:
            datagrams.append(mirror.recv(65536))
    except BlockingIOError:
        return datagrams


def crash(service, _):
    os.kill(service.status()["pid"], signal.SIGKILL)
    service.wait()


def park_a_leftover(service, aortc):
    service.kill_both()
    aortc("park", "bench.ini")


def stop(service, _):
    service.ask("stop")
    service.wait()


@pytest.mark.parametrize(
    "end", [lambda service, _: service.ask("park"), stop, crash, park_a_leftover]
)
def test_the_park_shape_has_been_repeated_when_parking_ends(udp_bench, aortc, end):
    service, _ = drive(udp_bench)
    end(service, aortc)
    parks = [each for each in waiting(udp_bench.mirror) if each.endswith(PARKED)]
    assert len(parks) > LOST_IN_A_ROW
    assert len(set(parks)) == 1  # so a client that goes by the count sees one command


def test_a_mirror_that_was_out_of_reach_at_a_trip_is_parked_once_it_is_back(udp_bench):
    service, _ = drive(udp_bench, "camera.timeout_ms=1")
    service.ask("close")
    wait_for(lambda: service.status()["fault"], "the trip")
    service.ask("park")  # returns after the quick repeats
    commands = service.status()["commands"]
    waiting(udp_bench.mirror)
    udp_bench.mirror.settimeout(PATIENCE_S)
    assert udp_bench.mirror.recv(65536).endswith(PARKED)
    assert service.status()["commands"] == commands


def test_a_trip_repeats_by_itself(udp_bench):
    service, _ = drive(udp_bench, "camera.timeout_ms=1")
    service.ask("close")
    udp_bench.mirror.settimeout(PATIENCE_S)
    parks = 0
    while parks <= LOST_IN_A_ROW:
        parks += udp_bench.mirror.recv(65536).endswith(PARKED)
    assert service.status()["state"] == "fault"


def test_each_frame_gets_one_datagram_and_a_lost_answer_does_not_pass_for_parking(udp_bench):
    service = udp_bench.start("mirror.flat=park.npy")
    service.ask("park")
    service.ask("open")
    waiting(udp_bench.mirror)
    for _ in range(3):
        udp_bench.show()
    assert len(waiting(udp_bench.mirror)) == 3
    service.ask("park")  # to the shape that it has been sent already
    assert sum(each.endswith(PARKED) for each in waiting(udp_bench.mirror)) >= LOST_IN_A_ROW
