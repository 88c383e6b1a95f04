"""`aortc calibrate spots` on a running service."""

import json
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from causes import assert_names
from frames import Lenslets, Pyramid, nothing

CAMERA = "[camera{0}]\ndriver = file\npath = {1}.npy\nframe_rate = 200\n[sensor{0}]\ntype = {1}\n"
COMMON = "[service]\ncalibration = sets\n[compute]\nengine = cpu\n"
SIMULATED = """
[camera]
driver = sim
lenslets = 6
diameter = 1.2
turbulence = off
[mirror]
driver = sim
"""
FRAMES = {"shack-hartmann": Lenslets().expose(0)[0], "pyramid": Pyramid().expose(0)[0]}


@pytest.fixture
def offline(aortc, tmp_path):
    """Saves each kind of sensor's frame, and gives the boxes that `aortc spots` finds in it."""
    boxes = {}
    for sensor, frame in FRAMES.items():
        np.save(tmp_path / f"{sensor}.npy", frame)
        aortc("spots", f"{sensor}.npy", "--sensor", sensor, "--out", f"{sensor}.txt")
        boxes[sensor] = np.loadtxt(tmp_path / f"{sensor}.txt", int).tolist()
    return boxes


def in_use(running):
    return [sensor["boxes"] for sensor in running.ask("geometry")["sensors"]]


def find(aortc, *options):
    return json.loads(aortc("calibrate", "spots", "--frames", 3, "--json", *options).stdout)[
        "spots"
    ]


@pytest.mark.parametrize("sensor", FRAMES)
def test_boxes_go_into_use_and_outlast_a_restart(service, aortc, offline, sensor):
    running = service(COMMON + CAMERA.format("", sensor))
    found = find(aortc)
    assert in_use(running) == [offline[sensor]]
    assert fits.getdata(found["file"]).tolist() == offline[sensor]
    assert np.loadtxt(found["table"]).tolist() == offline[sensor]
    assert Path(found["picture"]).read_bytes().startswith(b"\x89PNG")
    running.finish()
    assert in_use(service("bench.ini")) == [offline[sensor]]


def test_an_edited_table_is_read_back(service, aortc, offline, tmp_path):
    running = service(COMMON + CAMERA.format("", "shack-hartmann"))
    lines = Path(find(aortc)["table"]).read_text().splitlines()
    (tmp_path / "mine.txt").write_text("\r\n".join([*lines[:-1], "1 2 3 4  # my own"]))
    aortc("ctl", "set", "sensor.boxes", "mine.txt")
    assert in_use(running) == [[*offline["shack-hartmann"][:-1], [1, 2, 3, 4]]]


def test_each_of_several_sensors(service, aortc, offline):
    running = service(
        COMMON + CAMERA.format(".a", "shack-hartmann") + CAMERA.format(".b", "pyramid")
    )
    assert list(find(aortc, "--sensor", "b")["devices"]) == ["b"]
    assert in_use(running) == [[], offline["pyramid"]]
    assert list(find(aortc)["devices"]) == ["a", "b"]
    assert in_use(running) == list(offline.values())


def test_nothing_changes_if_one_sensor_is_dark(service, aortc, offline, tmp_path):
    np.save(tmp_path / "pyramid.npy", nothing(0))
    running = service(
        COMMON + CAMERA.format(".a", "shack-hartmann") + CAMERA.format(".b", "pyramid")
    )
    assert_names(aortc("calibrate", "spots", status=1).stderr, "sensor b", "pupils")
    assert in_use(running) == [[], []]
    assert not list((tmp_path / "sets").rglob("*.fits"))


def test_all_keeps_a_grid_that_was_given(service, aortc):
    running = service(
        COMMON + SIMULATED + "[sensor]\ngrid = 6\ngrid_pitch = 8\ngrid_pupil = square\n"
    )
    grid = in_use(running)
    assert json.loads(aortc("calibrate", "all", "--json").stdout)["spots"]["kept"]
    assert in_use(running) == grid
    assert not find(aortc)["kept"]
    assert set(map(tuple, in_use(running)[0])) < set(map(tuple, grid[0]))
