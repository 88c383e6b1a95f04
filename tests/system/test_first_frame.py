"""The reply to a live change names the first frame that has it, while frames keep coming."""

import dataclasses
import threading

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from running import wait_for
from udp_bench import BOXES, FLAT, FRAME, MATRIX, SLOPES

DARK = np.zeros(FRAME.shape)
DARK[0, 0] = -50
OFFSET = np.array([0.25, 0.5, -0.125])
START = reference.System(BOXES, MATRIX, gain=0.1, leak=0.2)


class Stream(threading.Thread):
    """Sends each frame as soon as the last is answered, and keeps the commands by frame."""

    def __init__(self, bench):
        super().__init__()
        self.bench, self.commands, self.flowing = bench, [], True

    def run(self):
        while self.flowing:
            self.bench.send_frame()
            self.commands.append(self.bench.receive())

    def let_pass(self, frames):
        goal = len(self.commands) + frames
        wait_for(lambda: len(self.commands) >= goal, "frames")


def expected_commands(frames, first, new_system, offset):
    correction = 0
    old, new = [
        (system, system.matrix @ reference.slopes_of(system, FRAME[None])[0])
        for system in (START, new_system)
    ]
    for frame in frames:
        system, product = new if frame >= first else old
        correction = (1 - system.leak) * correction - system.gain * product
        yield FLAT + correction + offset * (frame >= first)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("control.gain", 0.05),
        ("control.leak", 0.5),
        ("offset.ncpa", OFFSET),
        ("sensor.reference", SLOPES / 2),
        ("sensor.dark", DARK),
        ("control.matrix", -MATRIX),
    ],
)
def test_frames_before_the_one_named_have_the_old_value(udp_bench, aortc, tmp_path, key, value):
    np.save(tmp_path / "new.npy", value)
    np.save(tmp_path / "bad.npy", value * np.nan)
    good, bad = ("new.npy", "bad.npy") if np.ndim(value) else (value, 7)
    service = udp_bench.start(f"control.gain={START.gain}", f"control.leak={START.leak}")
    service.ask("close")
    stream = Stream(udp_bench)
    stream.start()
    try:
        stream.let_pass(3)
        aortc("ctl", "set", key, bad, status=2)
        printed = aortc("ctl", "set", key, good).stdout
        aortc("ctl", "set", key, bad, status=2)
        stream.let_pass(3)
    finally:
        stream.flowing = False
        stream.join()
    first = int(printed.removeprefix("in use from frame "))
    frames = [command.frame for command in stream.commands]
    assert frames[0] < first < frames[-1]
    section, name = key.split(".")
    system = START if section == "offset" else dataclasses.replace(START, **{name: value})
    expected = list(expected_commands(frames, first, system, OFFSET * (section == "offset")))
    assert_allclose([command.values for command in stream.commands], expected, atol=1e-5)


def test_a_poke_names_its_frame(udp_bench):
    service = udp_bench.start()
    service.ask("open")
    udp_bench.number = 500
    assert_array_equal(udp_bench.step(), FLAT)
    with service.connect() as connection:
        assert connection.ask("poke", values=list(OFFSET))["frame"] == 502
        assert_array_equal(udp_bench.step(), FLAT + OFFSET)
