"""A linear bench behind a telescope that follows its commands slowly."""

import collections
import contextlib
import socket
from pathlib import Path

import numpy as np
from linear_bench import Plant
from ports import bound_socket, free_port

import aortc

PERIOD, STEP, LIMIT = 10, 2.0, 30
CONFIG = """
[camera]
driver = udp
listen = 127.0.0.1:{camera}
width = 24
height = 4
timeout_ms = 600000
[sensor]
boxes = boxes.npy
[mirror.dm]
driver = udp
address = 127.0.0.1:{dm}
actuators = 6
offload_to = mount
[mirror.mount]
driver = udp
address = 127.0.0.1:{mount}
actuators = 2
min = -{limit}
max = {limit}
max_step = {step}
mount = on
mount_period = {period}
[compute]
engine = cpu
"""


class Telescope:
    """Obeys the commands that come to a port, after a dead time and with a time constant."""

    def __init__(self, axes, dead_time, time_constant):
        self.socket, self.time_constant = bound_socket(), time_constant
        self.socket.setblocking(False)
        self.port = self.socket.getsockname()[1]
        self.position, self.commands = np.zeros(axes), [np.zeros(axes)]
        self._on_the_way = collections.deque([self.position] * dead_time)

    def listen(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                data = self.socket.recv(65536, socket.MSG_DONTWAIT)
                self.commands.append(np.frombuffer(data, "<f4", offset=32).astype(float))
        return self.commands

    def step(self):
        self._on_the_way.append(self.listen()[-1])
        ahead = self._on_the_way.popleft() - self.position
        self.position = self.position + ahead / (1 + self.time_constant)
        return self.position


class MountBench:
    """`error` is what the telescope is off by, in its own units. Works in the current folder."""

    def __init__(self, start_service, connect):
        self.start_service, self.connect, self.plant = start_service, connect, Plant()
        self.telescope = Telescope(2, dead_time=5, time_constant=15)
        self.axes = np.random.default_rng(5).normal(size=(6, 2)) * [0.02, 0.05]  # as the mirror's
        self.error, self.lit, self.powered, self.bench = np.zeros(2), True, True, None
        self.ports = {"camera": free_port(), "dm": free_port(), "mount": self.telescope.port}
        np.save("boxes.npy", [[4 * i, 0, 4, 4] for i in range(6)])
        np.save("matrix.npy", np.vstack([self.plant.matrix, np.zeros((2, 12))]))
        np.save("interaction.npy", self.plant.interaction @ np.hstack([np.eye(6), self.axes]))
        np.save("offload.npy", np.linalg.pinv(self.axes))
        config = CONFIG.format(**self.ports, period=PERIOD, step=STEP, limit=LIMIT)
        Path("bench.ini").write_text(config)

    def start(self, *overrides):
        self.close()
        self.service = self.start_service("bench.ini", *overrides)
        self.rtc = self.connect()
        self.bench = aortc.Bench(self.rtc, self._sense)
        return self.rtc

    def start_calibrated(self, *overrides):
        keys = ("control.matrix=matrix.npy", "mirror.dm.offload_matrix=offload.npy")
        return self.start(*keys, "mirror.mount.mount_response=20", *overrides)

    def close(self):
        if self.bench:
            self.bench.close()

    def _sense(self, commands):
        self.mirror = commands[:6] * self.powered
        self.residual = self.mirror + self.axes @ (self.error + self.telescope.step())
        slopes = np.clip(self.plant.interaction @ self.residual, -0.5, 0.5)
        spots = self.plant.frame(slopes).reshape(2, 6, 2) * self.lit
        return np.pad(spots, [(1, 1), (0, 0), (1, 1)]).reshape(4, 24)

    def run(self, frames, drift=0):
        for _ in range(frames):
            self.error = self.error + drift
            self.bench.step()

    def calibrate(self, step, **options):
        with self.bench.running():
            return self.rtc.calibrate(step, **options)

    def status(self):
        return self.rtc.status()["mirrors"][1]
