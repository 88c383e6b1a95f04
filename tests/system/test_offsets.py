"""Named offsets and disturbance sequences."""

import numpy as np
import pytest
from causes import assert_names
from numpy.testing import assert_allclose, assert_array_equal
from running import settings
from udp_bench import FLAT, LEAK, MATRIX, PARK, SLOPES

MOST_OFFSETS = 16
FOCUS, NCPA = np.array([0.25, 0, 1.5]), np.array([0.5, -0.5, 1.5])
SEQUENCE = np.array([[0.25, 0, 0], [0, 0.5, 0], [0, 0, -0.75], [0.125, 0.125, 0.125]])


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name, array in {"focus": FOCUS, "ncpa": NCPA, "sequence": SEQUENCE}.items():
        np.save(tmp_path / f"{name}.npy", array)


def test_offsets_add_up_and_the_limits_apply_to_the_sum(udp_bench, aortc, tmp_path):
    udp_bench.config += "[offset]\nNCPA = ncpa.npy\nspare =\n"
    service = udp_bench.start()
    service.ask("open")
    assert_array_equal(udp_bench.step(), FLAT + NCPA)
    aortc("ctl", "set", "offset.Focus", "focus.npy")
    assert_array_equal(udp_bench.step(), (FLAT + NCPA + FOCUS).clip(-2, 2))
    assert aortc("ctl", "get", "offset.focus").stdout == f"{tmp_path}/focus.npy\n"
    aortc("ctl", "set", "offset.ncpa", "")
    assert_array_equal(udp_bench.step(), FLAT + FOCUS)
    assert service.get("offset.ncpa") is service.get("offset.never") is None
    service.ask("park")
    assert_array_equal(udp_bench.drain()[-1].values, PARK)


def test_there_is_room_for_so_many_offsets_at_a_time(udp_bench, aortc, tmp_path):
    small = tmp_path / "small.npy"
    np.save(small, [1 / 64] * 3)
    full = [f"offset.n{i}=small.npy" for i in range(MOST_OFFSETS)]
    service = udp_bench.start(*full)
    service.ask("open")
    assert_names(service.set("offset.more", small, ok=False)["error"], MOST_OFFSETS)
    service.set("offset.more", "")
    service.set("offset.n0", small)
    service.set("offset.n3", "")
    service.set("offset.more", tmp_path / "focus.npy")
    assert_array_equal(udp_bench.step(), FLAT + 15 / 64 + FOCUS)
    assert service.get("offset.n3") is None
    sets = settings(*full, "offset.more=small.npy")
    assert "offset.more" in aortc("check", "bench.ini", *sets, status=2).stderr


@pytest.mark.parametrize("name", ["", "<name>", "two words", "x" * 33])
def test_an_offset_needs_a_plain_name(udp_bench, aortc, name):
    udp_bench.start()
    assert_names(
        aortc("ctl", "set", f"offset.{name}", "ncpa.npy", status=2).stderr, "offset", "letters"
    )
    aortc("check", "bench.ini", "--set", f"offset.{name}=ncpa.npy", status=2)


def test_a_disturbance_plays_in_step_in_every_state_that_drives(udp_bench, tmp_path):
    service = udp_bench.start("control.gain=0.05")
    service.ask("open")
    udp_bench.step()
    first = service.set("mirror.disturbance", tmp_path / "sequence.npy")["frame"]
    correction = np.zeros(3)
    for state in ("open", "close", "hold"):
        service.ask(state)
        for lost in (0, 0, 1, 0, 2):
            udp_bench.number += lost
            if state == "close":
                correction = (1 - LEAK) * correction - 0.05 * MATRIX @ SLOPES
            command = udp_bench.step()
            shape = SEQUENCE[(udp_bench.number - first) % len(SEQUENCE)]
            assert_allclose(command, FLAT + correction + shape, atol=1e-6)
    service.set("mirror.disturbance", "")
    assert_allclose(udp_bench.step(), FLAT + correction, atol=1e-6)


def test_a_disturbance_passes_the_guard_and_a_bad_one_is_refused(udp_bench, aortc, tmp_path):
    np.save(tmp_path / "large.npy", 10 * SEQUENCE)
    np.save(tmp_path / "turned.npy", SEQUENCE.T)
    np.save(tmp_path / "nan.npy", SEQUENCE * np.nan)
    np.lib.format.open_memmap(tmp_path / "long.npy", "w+", np.uint8, (2**25, 3))
    service = udp_bench.start("mirror.disturbance=large.npy")
    service.ask("open")
    udp_bench.number = 1000
    bad = [("turned", "(N, 3)"), ("nan", "nan.npy"), ("long", str(2**26)), ("none", "none.npy")]
    for shape, (name, words) in zip(10 * SEQUENCE, bad, strict=True):
        assert words in aortc("ctl", "set", "mirror.disturbance", f"{name}.npy", status=2).stderr
        assert_array_equal(udp_bench.step(), (FLAT + shape).clip(-2, 2))
    service.ask("park")
    assert_array_equal(udp_bench.drain()[-1].values, PARK)
