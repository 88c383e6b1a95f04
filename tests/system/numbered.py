"""A bench whose pixels, slopes and commands all follow from the frame's number."""

import contextlib
import itertools
import threading
from collections import namedtuple

import numpy as np
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal
from ports import bound_socket, free_port
from udp_bench import pixel_datagram

CUBE = np.zeros((101, 8, 16), np.uint16)
CUBE[:, 2, 1] = 40000
CUBE[:, 2, 6] = 300 * np.arange(len(CUBE))

FILE_CAMERA = "driver = file\npath = cube.npy\nframe_rate = 1000\n"
NUMBERED = f"""\
[camera]
{FILE_CAMERA}
timeout_ms = 60000
[sensor]
boxes = boxes.npy
[control]
matrix = matrix.npy
gain = 0.5
leak = 1
[mirror]
driver = null
actuators = 2
min = -10
max = 10
[trip]
divergence = off
[compute]
engine = cpu
"""

Recording = namedtuple("Recording", "header frames slopes commands pixels")


def save_numbered(folder):
    for name, array in {"cube": CUBE, "boxes": [[0, 0, 8, 8]], "matrix": np.eye(2)}.items():
        np.save(folder / f"{name}.npy", array)


@contextlib.contextmanager
def udp_camera(start_service, *overrides):
    """The same bench, with a camera that falls silent when the block ends."""

    def send():
        for number in itertools.takewhile(lambda _: not stop.wait(1e-4), itertools.count(1)):
            sender.sendto(pixel_datagram(number, CUBE[(number - 1) % len(CUBE)]), address)

    with bound_socket() as sender:
        address = ("127.0.0.1", free_port())
        udp = f"driver = udp\nlisten = 127.0.0.1:{address[1]}\nwidth = 16\nheight = 8\n"
        service = start_service(NUMBERED.replace(FILE_CAMERA, udp), *overrides)
        stop, thread = threading.Event(), threading.Thread(target=send)
        thread.start()
        try:
            yield service
        finally:
            stop.set()
            thread.join()


def expected_pixels(numbers):
    return CUBE[(np.asarray(numbers) - 1) % len(CUBE)].astype(float)


def expected_slopes(numbers):
    pixels = expected_pixels(numbers)
    x = pixels.sum(-2) @ (np.arange(16) - 3.5) / pixels.sum((-2, -1))
    return np.stack([x, np.full_like(x, -1.5)], -1)


def check_recording(path, numbers=None):
    """Reads a valid file in which everything belongs to its frame and every gap is marked."""
    with fits.open(path, memmap=False) as file:
        file.verify("exception")
        images = [file[name].data if name in file else None for name in Recording._fields[2:]]
        run = Recording(file[0].header, file["FRAMES"].data, *images)
    frames = run.frames
    numbers = frames["FRAME"] if numbers is None else numbers
    assert len(run.slopes) == len(run.commands) == len(frames)
    assert_array_equal(frames["MISSED"], [0, *np.diff(frames["FRAME"]) - 1])
    assert run.header["MISSED"] == frames["MISSED"].sum()
    assert run.header["UNREAD"] == (np.diff(frames["RECORD"]) - 1).sum()
    if run.slopes.size:
        assert_allclose(run.slopes, expected_slopes(numbers), atol=1e-5)
        assert_allclose(frames["LIGHT"], expected_pixels(numbers).sum((1, 2)), rtol=1e-5)
        closed = frames["STATE"] == "closed"
        gain = 1 if "control.gain = 1%0A" in run.header["CONFIG"] else 0.5
        assert_allclose(run.commands[closed], -gain * run.slopes[closed], atol=1e-5)
    seen = frames["PLANE"] >= 0
    if run.pixels is not None:
        assert_array_equal(run.pixels[frames["PLANE"][seen]], expected_pixels(numbers[seen]))
    return run
