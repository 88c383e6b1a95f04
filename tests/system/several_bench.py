"""Two cameras and two mirrors on UDP, one frame at a time."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal
from ports import bound_socket, free_port
from running import wait_for
from udp_bench import FLAT, FRAME, PARK, SLOPES, pixel_datagram, save_arrays

SMALL = np.zeros((4, 6), "u1")
SMALL[3, 2] = 255
JOINED_FRAME = np.hstack([FRAME, np.vstack([SMALL, 0 * SMALL])])
ALL_SLOPES = np.r_[SLOPES, -0.5, 1.5]
MATRIX = np.random.default_rng(1).uniform(-0.01, 0.01, (5, 6))
STAGE_PARK = np.array([3.0, 7.0])
STAGE_FLAT = np.array([5.0, 5.0])
STEPS = {"dm": 0.0625, "stage": 0.5}

CONFIG = """\
[camera.big]
{big}
width = 16
height = 8
timeout_ms = 600000
[camera.small]
driver = udp
listen = 127.0.0.1:{small}
width = 6
height = 4
timeout_ms = 600000
[sensor.big]
boxes = boxes.npy
[sensor.small]
boxes = small.npy
[control]
matrix = joined.npy
gain = 0.5
leak = 0
[mirror.dm]
{dm}
actuators = 3
min = -2
max = 2
max_step = 0.0625
flat = flat.npy
park = park.npy
[mirror.stage]
driver = udp
address = 127.0.0.1:{stage}
actuators = 2
min = 2
max = 8
max_step = 0.5
flat = stage_flat.npy
park = stage_park.npy
[trip]
divergence = off
[compute]
engine = cpu
"""


class SeveralBench:
    """Works in the current folder."""

    def __init__(self, start_service):
        save_arrays(Path())
        arrays = {"small": [[0, 0, 6, 4]], "joined": MATRIX}
        for name, array in (arrays | {"stage_flat": STAGE_FLAT, "stage_park": STAGE_PARK}).items():
            np.save(f"{name}.npy", array)
        self.start_service, self.service = start_service, None
        self.mirrors = {"dm": bound_socket(), "stage": bound_socket()}
        self.last = {}
        self.ports = {"big": free_port(), "small": free_port()}
        self.ports |= {name: link.getsockname()[1] for name, link in self.mirrors.items()}
        self.number = self.read = 0
        self.write()

    def write(self, **drivers):
        big = f"driver = udp\nlisten = 127.0.0.1:{self.ports['big']}"
        dm = f"driver = udp\naddress = 127.0.0.1:{self.ports['dm']}"
        Path("bench.ini").write_text(CONFIG.format(**self.ports | {"big": big, "dm": dm} | drivers))

    def start(self, *overrides):
        self.service = self.start_service("bench.ini", *overrides)
        return self.service

    def send(self, camera, number):
        pixels = FRAME if camera == "big" else SMALL
        self.mirrors["dm"].sendto(pixel_datagram(number, pixels), ("127.0.0.1", self.ports[camera]))

    def show(self):
        used = self.service.status()["frames"]
        self.number += 1
        self.send("small", self.number)
        self.send("big", self.number)
        wait_for(lambda: self.service.status()["frames"] > used, "the frame to be used")

    def received(self, mirror):
        """The commands that have arrived."""
        if mirror == "dm" and Path("commands").exists():
            shapes = np.fromfile("commands", "<f4").reshape(-1, 3)[self.read :]
            self.read += len(shapes)
            return list(shapes)
        link, shapes = self.mirrors[mirror], []
        link.setblocking(False)
        try:
            while True:
                arrived = link.recvfrom(65536)
                if arrived != self.last.get(mirror):  # which would be a repeat
                    shapes.append(np.frombuffer(arrived[0], "<f4", offset=32))
                self.last[mirror] = arrived
        except BlockingIOError:
            return shapes

    def flatten(self):
        """With frames, or by the clock where a camera has none."""
        self.service.ask("open")
        ramps = {"dm": [PARK], "stage": [STAGE_PARK]}

        def arrived():
            for name, ramp in ramps.items():
                ramp += self.received(name)
            return np.array_equal(np.r_[ramps["dm"][-1], ramps["stage"][-1]], [*FLAT, *STAGE_FLAT])

        wait_for(arrived, "the flats")
        for name, ramp in ramps.items():
            assert np.abs(np.diff(ramp, axis=0)).max() == STEPS[name]

    def check_parked(self, mirror):
        flat, park = (FLAT, PARK) if mirror == "dm" else (STAGE_FLAT, STAGE_PARK)
        ramp = [flat, *self.received(mirror)]
        assert np.abs(np.diff(ramp, axis=0)).max() <= STEPS[mirror]
        assert_array_equal(ramp[-1], park)

    def stage_parked(self):
        shapes = self.received("stage")
        return bool(shapes) and np.array_equal(shapes[-1], STAGE_PARK)

    def camera(self, name):
        return next(each for each in self.service.status()["cameras"] if each["name"] == name)
