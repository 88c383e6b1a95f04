"""A small simulated bench, and helpers, for the tests of `aortc calibrate`."""

import contextlib
import subprocess
from pathlib import Path

import numpy as np
from astropy.io import fits
from conftest import BUILD
from running import PATIENCE_S, wait_for

ACTUATORS = 21  # for 4 lenslets
SIM = """
[camera]
driver = sim
frame_rate = 2000
lockstep = on
lenslets = 4
diameter = 0.8
obscuration = 0
turbulence = off
flux = 50000
stroke = 2500
pixel_scale = 0.5
[sensor]
grid = 4
grid_pitch = 8
threshold = 104
[mirror]
driver = sim
[compute]
engine = cpu
"""
BARE = SIM.replace("grid = 4\ngrid_pitch = 8\nthreshold = 104\n", "")
ENDLESS = ("--frames", "1000000")


def current(running):
    return Path(running.status()["calibration"])


def saved(running):
    """The names of the current set's arrays."""
    return sorted(path.stem for path in current(running).glob("*.fits"))


def three_commands(running, calibrate, *options, cameras=("camera",)):
    """From a dark bench to a closed loop. Gives the figures of `all`."""
    for light, step in [("off", ["dark", "--frames", 20]), ("on", ["all", *options])]:
        for camera in cameras:
            running.set(f"{camera}.light", light)
        running.wait_for_frames(3)
        results = calibrate(*step)
    running.ask("close")
    return results


@contextlib.contextmanager
def poking(running, *arguments):
    """A client that is moving the mirror, by default for an interaction matrix."""
    arguments = arguments or ("calibrate", "interaction", "--frames", 100000, "--amplitude", 0.05)
    command = [BUILD / "aortc", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
        try:
            wait_for(lambda: is_poked(running), "a poke")
            yield client
        finally:
            client.kill()


def data(result):
    return fits.getdata(result["file"]).astype(float)


def is_poked(running):
    """With turbulence off, only the mirror disturbs the wavefront."""
    return running.status()["readings"]["residual_nm"] > 0


def failure_of(client):
    message = client.communicate(timeout=PATIENCE_S)[1]
    assert client.returncode == 1, message
    return message


def difference(matrix, expected):
    return np.linalg.norm(matrix - expected) / np.linalg.norm(expected)
