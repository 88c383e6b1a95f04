"""What the tests of the Python package share."""

import os
import subprocess
import sys

import numpy as np
from conftest import ROOT
from ports import free_ports

PACKAGE = ROOT / "tools/python"
SIM = ROOT / "config/examples/sim.ini"
STILL = ("camera.turbulence=off", "camera.lockstep=on", "compute.engine=cpu")
ELSEWHERE = ("service.calibration=calibration", "service.trips=trips")

SEVERAL = """\
[camera.big]
driver = udp
listen = 127.0.0.1:{}
width = 16
height = 8
timeout_ms = 600000
[camera.small]
driver = udp
listen = 127.0.0.1:{}
width = 4
height = 4
timeout_ms = 600000
[sensor.big]
grid = 2
grid_pitch = 4
grid_pupil = square
[sensor.small]
type = pyramid
method = pixels
boxes = pupils.npy
[control]
matrix = joined.npy
gain = 0,5
leak = 0.125
delay = 2
[mirror.dm]
driver = udp
address = 127.0.0.1:{}
actuators = 3
[mirror.stage]
driver = udp
address = 127.0.0.1:{}
actuators = 2
[compute]
engine = cpu
"""
JOINED = np.random.default_rng(2).uniform(-0.01, 0.01, (5, 12)).astype("f4")


def calibrate_simulator(rtc):
    rtc.set("camera.light", False)
    rtc.calibrate("dark")
    rtc.set("camera.light", True)
    rtc.calibrate("all")


def several(folder):
    """The INI file of two cameras, a Shack-Hartmann sensor, a pyramid and two mirrors."""
    np.save(folder / "pupils.npy", [[x, y, 1, 1] for y in (0, 2) for x in (0, 2)])
    np.save(folder / "joined.npy", JOINED)
    return SEVERAL.format(*free_ports(4))


class Noise:
    """Random images for `several`, which it keeps."""

    def __init__(self):
        self.random, self.big, self.small, self.shapes = np.random.default_rng(1), [], [], []

    def __call__(self, commands):
        self.shapes.append(commands)
        self.big.append(self.random.integers(100, 4000, (8, 16), "u2"))
        self.small.append(self.random.integers(100, 250, (4, 4), "u1"))
        return {"small": self.small[-1], "big": self.big[-1]}


def start_python(*words, **options):
    environment = os.environ | {"PYTHONPATH": str(PACKAGE), "OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [sys.executable, *words], env=environment, text=True, **pipes, **options
    )


def run_python(*words):
    with start_python(*words) as process:
        try:
            output, errors = process.communicate(timeout=600)
        finally:
            process.kill()
    assert process.returncode == 0, errors
    return output
