"""The host's memory while a large matrix is replaced."""

import re
from pathlib import Path

import numpy as np
import pytest

GRID, ACTUATORS = 72, 5160  # a matrix of 214 MB
CONFIG = """\
[camera]
driver = file
path = frame.npy
frame_rate = 20
[sensor]
boxes = boxes.npy
[control]
matrix = matrix.npy
[mirror]
driver = null
[compute]
engine = cpu
"""


def peak_bytes(pid):
    """The largest peak of resident memory of a process and its descendants."""
    own = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return max([1024 * int(own), *map(peak_bytes, children)])


@pytest.mark.slow  # sanitizers keep freed memory, and a shadow of the rest
def test_a_swap_on_the_cpu_engine_holds_no_third_copy(service, tmp_path):
    corners = range(0, 2 * GRID, 2)
    np.save(tmp_path / "boxes.npy", [[x, y, 2, 2] for y in corners for x in corners])
    np.save(tmp_path / "frame.npy", np.ones((2 * GRID, 2 * GRID), "u2"))
    matrix = np.ones((ACTUATORS, 2 * GRID**2), "f4")
    np.save(tmp_path / "matrix.npy", matrix)
    running = service(CONFIG)
    for _ in range(2):
        running.set("control.matrix", tmp_path / "matrix.npy")
    (tmp_path / "matrix.npy").unlink()
    assert 2 * matrix.nbytes < peak_bytes(running.process.pid) <= 2.2 * matrix.nbytes + 100e6
