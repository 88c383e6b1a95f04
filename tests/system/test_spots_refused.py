"""`aortc spots` on frames that hold no sensor."""

import frames as f
import numpy as np
import pytest
from spotting import SEEDS

NOTHING = [
    [],
    [f.hot_pixels, f.cosmic_rays],
    [f.glow],
    [f.slope],
    [f.amplifiers],
    [f.stripes],
    [f.stripes, f.glow, f.hot_pixels],
    [f.rows_and_columns],
    [f.odd_even],
    [f.banding, f.hot_pixels],
    [f.plaid],
    [f.stars],
    [f.bad_columns, f.not_numbers],
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sensor", ["shack-hartmann", "pyramid"])
@pytest.mark.slow
@pytest.mark.parametrize("defects", NOTHING, ids=lambda each: "+".join(d.__name__ for d in each))
def test_a_frame_of_nothing_is_refused(aortc, tmp_path, defects, sensor, seed):
    for k, (side, noise) in enumerate([(160, 3), (48, 3), (100, 0)]):
        np.save(tmp_path / "frame.npy", f.nothing(3 * seed + k, *defects, side=side, noise=noise))
        done = aortc("spots", "frame.npy", "--sensor", sensor, "--out", "boxes.txt", status=1)
        assert ("no pupils" if sensor == "pyramid" else "no spots") in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["frame.npy"]


@pytest.mark.parametrize(
    ("defect", "side", "seed"), [(f.odd_even, 160, 9), (f.fringes, 160, 18), (f.fringes, 256, 23)]
)
def test_a_pattern_that_nearly_makes_a_lattice_is_refused(aortc, tmp_path, defect, side, seed):
    np.save(tmp_path / "frame.npy", f.nothing(seed, defect, side=side))
    assert "no spots" in aortc("spots", "frame.npy", status=1).stderr


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("aperture", "peak"), [("square", 6e4), ("square", 3e6), ("hexagon", 6e4), ("spiders", 6e4)]
)
def test_a_lone_star_is_refused(aortc, tmp_path, aperture, peak, seed):
    errors = []
    for k in range(4):
        np.save(tmp_path / "frame.npy", f.lone_star(4 * seed + k, aperture, peak))
        errors.append(aortc("spots", "frame.npy", status=1).stderr)
    assert all("no spots" in error for error in errors)
    assert any("one star" in error for error in errors)


def test_a_core_that_leaves_its_lobes_unseen_is_no_lattice_of_one(aortc, tmp_path):
    np.save(tmp_path / "frame.npy", f.lone_star(5, "spiders", 6e4))
    assert "no spots" in aortc("spots", "frame.npy", status=1).stderr
