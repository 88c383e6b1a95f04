"""A tip-tilt sensor's single spot."""

import json

import frames as f
import numpy as np
import pytest

CONFIG = """
[camera]
driver = file
path = frame.npy
frame_rate = 200
[mirror]
actuators = 97
[compute]
engine = cpu
"""


def spot(x, y, fwhm, side=48):
    rows, columns = np.mgrid[:side, :side]
    light = 900 * 0.5 ** (4 * ((columns - x) ** 2 + (rows - y) ** 2) / fwhm**2)
    return np.random.default_rng(1).normal(100 + light, 3).astype("f4")


@pytest.mark.parametrize(
    ("x", "y", "fwhm", "sides"),
    [(23.5, 23.5, 2.7, (16, 24)), (20, 27.3, 6, (34, 42)), (6.2, 30, 2, (13, 14))],
)
def test_the_box_is_centred_on_the_spot(aortc, tmp_path, x, y, fwhm, sides):
    frame = spot(x, y, fwhm)
    frame[5, 40] = 4000
    np.save(tmp_path / "frame.npy", frame)
    found = json.loads(aortc("spots", "frame.npy", "--single", "--out", "b.txt", "--json").stdout)
    assert (found["lattice"], found["boxes"]) == ("single", 1)
    left, top, width, height = np.loadtxt(tmp_path / "b.txt")
    assert sides[0] <= width == height <= sides[1]
    assert np.allclose([left + (width - 1) / 2, top + (height - 1) / 2], [x, y], atol=0.7)


@pytest.mark.parametrize("defect", [f.hot_pixels, f.cosmic_rays, f.glow, f.stars, f.bad_columns])
def test_a_defect_is_no_spot(aortc, tmp_path, defect):
    np.save(tmp_path / "frame.npy", f.nothing(1, defect, side=64))
    assert "no spots" in aortc("spots", "frame.npy", "--single", status=1).stderr


def test_calibration_takes_it_but_not_for_a_whole_deformable_mirror(service, aortc, tmp_path):
    np.save(tmp_path / "frame.npy", spot(23.5, 23.5, 2.7))
    running = service(CONFIG)
    assert "no spots" in aortc("calibrate", "all", status=1).stderr
    aortc("calibrate", "spots", "--frames", 3)
    assert running.status()["slopes"] == 2
