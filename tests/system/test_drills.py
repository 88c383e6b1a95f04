"""Drills in which a process of the service is killed, stopped, crashed or told to end."""

import json
import signal
import socket
from collections import namedtuple

from drill import MOMENTS, Void, drills
from drill_limits import FAR_STEPS

# `deed` is the same blow from within a send, and `status` is how `aortc run` ends.
Blow = namedtuple("Blow", "whom signal deed status")
BLOWS = {
    "kill": Blow("loop", signal.SIGKILL, "kill", 1),
    "stop": Blow("loop", signal.SIGSTOP, "stop", 1),
    "segfault": Blow("loop", signal.SIGSEGV, "segfault", 1),
    "abort": Blow("loop", signal.SIGABRT, "abort", 1),
    "kill_guardian": Blow("guardian", signal.SIGKILL, "signal guardian", -signal.SIGKILL),
    "term": Blow("guardian", signal.SIGTERM, "signal guardian", 0),
    "int": Blow("both", signal.SIGINT, "signal guardian", 0),  # as from a terminal
}
STORM_REQUESTS = 200  # each lasts a frame, and the socket has room for all their replies


def start(drill, blow, scripted=False):
    drill.start(scripted, freezes=blow == "stop")
    return BLOWS[blow]


def arm(drill, blow, send, moment):
    drill.arm(blow.deed, send, moment, blow.signal)


def start_for_storm(drill, blow):
    """With frames slow enough that a test which is held up still strikes in time."""
    drill.keys["camera.period_us"] += 600
    return start(drill, blow)


def strike_during(drill, blow, requests):
    """The requests are all queued at once, so the service is always in the middle of one."""
    lines = (json.dumps(requests[n % len(requests)]) + "\n" for n in range(STORM_REQUESTS))
    with drill.service.connect() as client:
        client.socket.sendall("".join(lines).encode())

        def replies():
            return client.socket.recv(1 << 20, socket.MSG_PEEK).count(b'"generation"')

        goal = drill.rng.integers(1, STORM_REQUESTS // 10)
        drill.wait_until(lambda: replies() >= goal, "the first replies")
        drill.wait_until_far()
        drill.send_signal(blow.whom, blow.signal)
        late = replies() == STORM_REQUESTS
        drill.expect_end(blow.status)
    if late:
        raise Void("every request was answered before the blow")


@drills(3, blow=BLOWS, moment=MOMENTS, quick="kill-after_transmitting-0")
def test_mid_send(drill, blow, moment):
    blow = start(drill, blow, scripted=True)
    drill.drive()
    arm(drill, blow, drill.rng.integers(1, 20), moment)
    assert drill.wait_for_blow() >= FAR_STEPS / 2
    drill.expect_end(blow.status)


@drills(1, blow=BLOWS, moment=MOMENTS)
def test_mid_first_send(drill, blow, moment):
    """The mirror is a single step from its park shape, and only the journal says so."""
    blow = start(drill, blow, scripted=True)
    arm(drill, blow, 1, moment)
    with drill.service.connect() as client:
        client.send("close")
        assert drill.wait_for_blow() > 0.5
        drill.expect_end(blow.status)


@drills(3, blow=BLOWS, moment=MOMENTS, quick="stop-before_transmitting-0")
def test_mid_park(drill, blow, moment):
    """Each command of the ramp is a whole step, so one that is skipped breaks the limit."""
    blow = start(drill, blow, scripted=True)
    held = drill.drive_and_pause()
    arm(drill, blow, drill.rng.integers(2, held - 1), moment)
    with drill.service.connect() as client:
        client.send(drill.rng.choice(["park", "stop"]) if blow.whom == "loop" else "park")
        assert 1 < drill.wait_for_blow() < held
        drill.expect_end(blow.status)


@drills(4, blow=BLOWS, quick="kill_guardian-0")
def test_mid_swap(drill, blow):
    blow = start_for_storm(drill, blow)
    drill.drive()
    usual = drill.keys["control.matrix"]  # which keeps pulling the mirror away
    files = [drill.save(f"matrix-{n}", usual + drill.limits.matrix() / 8) for n in range(3)]
    requests = [{"command": "set", "key": "control.matrix", "value": str(file)} for file in files]
    strike_during(drill, blow, requests)


@drills(4, blow=BLOWS, quick="int-0")
def test_mid_poke(drill, blow):
    blow = start_for_storm(drill, blow)
    drill.drive("open")
    pokes = [drill.limits.shape(-1, 1).tolist() for _ in range(5)]
    strike_during(drill, blow, [{"command": "poke", "values": poke} for poke in pokes])


@drills(1, blow=BLOWS)
def test_a_mirror_that_was_never_driven_is_left_alone(drill, blow):
    blow = start(drill, blow)
    drill.service.wait_for_frames(5)
    drill.send_signal(blow.whom, blow.signal)
    drill.expect_end(blow.status)
    assert drill.look()["commands"] == 0


@drills(1, whom=["guardian", "loop", "both"], name=["SIGTERM", "SIGINT"])
def test_a_signal_to_either_process_parks_first(drill, whom, name):
    drill.start()
    drill.drive()
    drill.send_signal(whom, getattr(signal, name))
    drill.expect_end(0)


@drills(2, blow=["kill", "stop", "kill_guardian"])
def test_a_new_park_shape_is_the_one_reached(drill, blow):
    blow = start(drill, blow)
    drill.drive()
    drill.change_park()
    drill.wait_until_far()
    drill.send_signal(blow.whom, blow.signal)
    drill.expect_end(blow.status)
