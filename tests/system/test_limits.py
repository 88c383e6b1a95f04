"""The mirror's limits, as the far end of the cable sees them."""

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal
from running import settings
from udp_bench import FLAT, PARK, configuration, save_arrays

ROW = [[1, 1, 1]]


def overrides(folder, **keys):
    """Saves the values that are lists as arrays."""
    for key, value in keys.items():
        if isinstance(value, list):
            np.save(folder / f"given_{key}.npy", value)
            value = f"given_{key}.npy"
        yield f"mirror.{key}={value}"


def push_then_park(bench, frames=40):
    """The frame never changes, so the loop runs into whatever limits there are."""
    bench.service.set("trip.saturation_fraction", 0)
    bench.service.ask("close")
    closed = [bench.step() for _ in range(frames)]
    bench.service.ask("park")
    return np.array(closed), np.array([command.values for command in bench.drain()])


def test_all_the_limits_hold_together(udp_bench, tmp_path):
    low, high = [-0.7, -5, -5], [5, 0.6, 0.3]
    limits = {"max_step": 0.05, "map": [[2, 1, 3]], "max_difference": 1.05, "max_sum": 1.5}
    udp_bench.start(*overrides(tmp_path, actuator_min=low, actuator_max=high, **limits))
    commands = np.vstack([PARK, *push_then_park(udp_bench)])
    assert_array_equal(commands[-1], PARK)
    assert (commands >= low).all()
    assert (commands <= high).all()
    assert 0.049 < np.abs(np.diff(commands, axis=0)).max() <= 0.05
    assert np.abs(np.diff(commands[:, [1, 0, 2]], axis=1)).max() <= 1.05
    assert 1.49 < np.abs(commands).sum(axis=1).max() <= 1.5


def test_each_actuator_has_a_range_that_only_tightens(udp_bench, tmp_path):
    udp_bench.start(*overrides(tmp_path, actuator_min=[-0.6, -5, -5], actuator_max=[5, 5, 0.3]))
    closed, _ = push_then_park(udp_bench, 15)
    assert_allclose(closed[-1], [-0.6, -2, 0.3], atol=1e-7)
    assert closed[:, 0].min() >= -0.6
    assert closed[:, 2].max() <= 0.3


def test_neighbours_come_from_the_map(udp_bench, tmp_path):
    keys = {"map": [[1, 2], [-1, 0]], "max_difference": 0.8}  # 0 and 1 share only a corner
    udp_bench.start(*overrides(tmp_path, **keys))
    closed, parking = push_then_park(udp_bench, 15)
    assert_allclose(np.abs(closed[:, :2] - closed[:, 2:]).max(axis=0), 0.8, atol=1e-6)
    assert np.abs(closed[:, :2] - closed[:, 2:]).max() <= 0.8
    assert_array_equal(parking[-1], PARK)


def test_disabled_and_slaved_actuators_keep_to_the_shapes_of_the_start(udp_bench, tmp_path):
    park = [0.625, 0.5, 0.25]
    service = udp_bench.start(*overrides(tmp_path, disabled=1, slaves=[2, 0, 0.5], park=park))
    np.save(tmp_path / "other.npy", [-0.375, 0, -0.25])
    service.set("mirror.park", tmp_path / "other.npy")
    service.set("mirror.flat", tmp_path / "park.npy")
    commands = np.vstack(push_then_park(udp_bench, 5))
    assert_array_equal(commands[:, 1], 0.5)
    assert_allclose(commands[:, 2] - FLAT[2], 0.5 * (commands[:, 0] - FLAT[0]), atol=1e-7)
    assert_array_equal(commands[-1], [-0.375, 0.5, -0.25])
    assert service.status()["commands_clipped"] == 0


def test_a_shape_that_is_set_must_keep_every_limit(udp_bench, aortc, tmp_path):
    service = udp_bench.start(*overrides(tmp_path, map=ROW, max_difference=1, max_sum=2))
    for shape, words in [([0, 0.6, -0.6], "neighbours 1 and 2"), ([1, 1, 1], "add up to 3")]:
        np.save(tmp_path / "bad.npy", shape)
        for key in ("mirror.flat", "mirror.park"):
            assert words in aortc("ctl", "set", key, "bad.npy", status=2).stderr
    service.ask("open")
    assert_array_equal(udp_bench.step(), FLAT)


@pytest.mark.parametrize(
    ("keys", "culprit", "words"),
    [
        ({"actuator_min": [0, 0]}, "actuator_min", "(3,) is needed"),
        ({"actuator_max": [1, -2, 1]}, "actuator_max", "actuator 1 (counting from 0) is left no"),
        ({"actuator_max": [0.1, 1, 1]}, "flat", "actuator 0"),
        ({"actuator_max": [1, 0.4, 1], "disabled": 1}, "park", "actuator 1"),
        ({"actuator_min": [0.1, -1, -1], "flat": ""}, "flat", "name a flat"),
        ({"max_difference": 1}, "max_difference", "needs mirror.map"),
        ({"map": [1, 2, 3]}, "map", "(rows, columns)"),
        ({"map": [[1, 1], [1, 1]]}, "map", "the mask has 4"),
        ({"map": ROW, "max_difference": 0.9}, "park", "neighbours 0 and 1"),
        ({"max_sum": 0.3}, "flat", "add up to 0.375"),
        ({"disabled": "0,2-3"}, "disabled", "no actuator 3"),
        ({"disabled": "2-1"}, "disabled", "not a list of actuators"),
        ({"slaves": [[0, 1], [1, 2]]}, "slaves", "(N, 3)"),
        ({"slaves": [3, 0, 1]}, "slaves", "3 is not an actuator from 0 to 2"),
        ({"slaves": [2, 0.5, 1]}, "slaves", "0.5 is not an actuator"),
        ({"slaves": [[2, 1, 1], [1, 0, 1]]}, "slaves", "both a slave and a master"),
        ({"slaves": [[2, 1, 1], [2, 1, 1]]}, "slaves", "twice"),
        ({"slaves": [2, 1, 1], "disabled": 2}, "slaves", "is disabled"),
        ({"slaves": [2, 1, 1]}, "park", "masters put it at 0.75"),
    ],
)
def test_limits_that_cannot_be_kept_are_refused_at_start(aortc, tmp_path, keys, culprit, words):
    save_arrays(tmp_path)
    (tmp_path / "bench.ini").write_text(configuration())
    sets = settings(*overrides(tmp_path, **keys))
    message = aortc("check", "bench.ini", *sets, status=2).stderr
    assert f"mirror.{culprit}: " in message
    assert words in message


def test_a_labs_own_map_gives_its_neighbours(aortc, shared, tmp_path):
    path = shared / "samples" / "alpao97_map.fits"
    numbers = fits.getdata(path).astype(int)
    flat = np.zeros(97)
    flat[numbers[5, 5] - 1] = 0.3
    (tmp_path / "bench.ini").write_text(
        "[camera]\ndriver = sim\n[mirror]\nactuators = 97\nflat = flat.npy\n"
        f"map = {path}\nmax_difference = 0.5\n"
    )
    for cell, status in [((4, 4), 0), ((4, 5), 2), ((5, 6), 2), ((5, 7), 0)]:
        shape = flat.copy()
        shape[numbers[cell] - 1] = -0.3
        np.save(tmp_path / "flat.npy", shape)
        assert ("neighbours" in aortc("check", "bench.ini", status=status).stderr) == bool(status)
