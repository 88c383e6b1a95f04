"""What `aortc check` accepts and refuses once the INI file itself has been read."""

import json

import numpy as np
import pytest
from astropy.io import fits
from running import settings
from udp_bench import BOXES, FLAT, FRAME, MATRIX, SLOPES, configuration, save_arrays

LINES = configuration().splitlines()


@pytest.fixture
def check(aortc, tmp_path):
    """Checks the UDP bench's file, less some keys; returns the summary, or for a status the log."""
    save_arrays(tmp_path)

    def run(*overrides, without=(), status=0):
        kept = [";" if line.split(" =")[0] in without else line for line in LINES]
        (tmp_path / "bench.ini").write_text("\n".join(kept) + "\n")
        sets = settings(*overrides)
        done = aortc("check", "bench.ini", "--json", *sets, status=status)
        return done.stderr if status else {**json.loads(done.stdout), "log": done.stderr}

    return run


def place(key):
    name = key.split(".")[1]
    line = next(i for i, text in enumerate(LINES, 1) if text.startswith(f"{name} ="))
    return f"bench.ini:{line}: {key}: "


def save_set(folder, **arrays):
    (folder / "calibration" / "current").mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        fits.writeto(folder / "calibration" / "current" / f"{name}.fits", array, overwrite=True)


def test_a_good_file_is_summarised(check, aortc, tmp_path):
    summary = check()
    assert [summary[name] for name in ("width", "height", "slopes", "actuators")] == [16, 8, 4, 3]
    assert summary["arrays"]["control.matrix"] == str(tmp_path / "matrix.npy")
    assert "udp, 16 x 8 pixels" in aortc("check", "bench.ini").stdout


@pytest.mark.parametrize(
    ("key", "array", "words"),
    [
        ("control.matrix", MATRIX.T, ["(4, 3)", "(3, 4)", "transposed"]),
        ("control.matrix", MATRIX[:, :2], ["(3, 2)", "(3, 4)", "(actuators, slopes)"]),
        ("control.matrix", MATRIX.ravel(), ["(12,)", "(3, 4)"]),
        ("control.matrix", MATRIX + [0, np.inf, 0, 0], ["inf"]),
        ("mirror.flat", np.zeros(4), ["(4,)", "(3,)"]),
        ("mirror.flat", [0, 0, 2.5], ["actuator 2"]),
        ("mirror.park", [-2.5, 0, 0], ["actuator 0"]),
        ("sensor.boxes", BOXES.T, ["(4, 2)", "(N, 4)", "transposed"]),
        ("sensor.boxes", BOXES[:, :2], ["(2, 2)", "(N, 4)"]),
        ("sensor.boxes", BOXES + [[0], [0.5]], ["row 1", "whole number"]),
        ("sensor.boxes", BOXES + [1, 0, 0, 0], ["row 1", "outside the 16 x 8"]),
        ("sensor.boxes", BOXES - [0, 1, 0, 0], ["row 0", "outside"]),
        ("sensor.boxes", BOXES * [1, 1, 0, 1], ["row 0", "empty"]),
        ("sensor.boxes", BOXES * 1e12, ["row 0", "outside"]),
    ],
)
def test_a_bad_array_is_named_with_its_place(check, tmp_path, key, array, words):
    file = tmp_path / f"{key.split('.')[1]}.npy"
    np.save(file, array)
    message = check(status=2)
    assert f"{place(key)}{file}: " in message
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize(
    ("key", "array"),
    [
        ("sensor.reference", SLOPES[:, None]),
        ("sensor.reference", SLOPES[None, :]),
        ("sensor.dark", FRAME[None]),
    ],
)
def test_sides_of_one_do_not_matter(check, tmp_path, key, array):
    np.save(tmp_path / "other.npy", array)
    assert key in check(f"{key}=other.npy")["arrays"]


def test_a_single_box_may_be_a_vector(check, tmp_path):
    np.save(tmp_path / "boxes.npy", BOXES[0])
    assert check(without=["matrix"])["slopes"] == 2


def test_the_matrix_may_give_the_actuator_count(check, aortc, tmp_path):
    assert check(without=["actuators"])["actuators"] == 3
    np.save(tmp_path / "matrix.npy", MATRIX.T)
    assert "transposed" in check(without=["actuators"], status=2)
    assert "mirror.actuators" in check(without=["actuators", "matrix"], status=2)


@pytest.mark.parametrize(
    ("overrides", "without", "words"),
    [
        (["camera.driver=upd"], [], "did you mean udp?"),
        (["camera.driver=none"], [], "no driver"),
        (["mirror.driver=thorlabs"], [], "shm, mmap, alpao, bmc, or a plugin's path"),
        (["camera.driver=./absent.so"], [], "absent.so"),
        (["camera.listen=nowhere"], [], "--set camera.listen: "),
        (["mirror.min=3"], [], place("mirror.max")),
        (["mirror.min=0.1"], ["flat", "park"], "mirror.flat: left out, it is zero"),
        (["camera.core=1"], [], "use realtime.ingest_core"),
        (["service.group=no-such-group"], [], 'no group "no-such-group"'),
        ([], ["boxes"], "no slopes without sensor.boxes"),
        (["sensor.grid=2"], [], "keep one of the two"),
        (["sensor.grid_pitch=8"], [], "without sensor.grid"),
        (["sensor.grid=2", "sensor.grid_pitch=8"], ["boxes"], "do not fit"),
        (["sensor.grid=4096", "sensor.grid_pitch=1"], ["boxes"], "1 to 65536"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(check, overrides, without, words):
    assert words in check(*overrides, without=without, status=2)


def test_real_hardware_has_no_default_limits_or_flat(check, plugins):
    driver = f"mirror.driver={plugins}/hardware_mirror.so"
    assert check(driver, without=["address", "actuators"])["actuators"] == 3
    for name in ("min", "max", "flat"):
        assert f"mirror.{name}: missing" in check(driver, without=["address", name], status=2)
    assert "gives 3, not 5" in check(driver, "mirror.actuators=5", without=["address"], status=2)


@pytest.mark.parametrize(
    ("keys", "boxes"),
    [
        (["grid=16"], 208),
        (["grid=16", "grid_pupil=square"], 256),
        (["grid=16", "grid_obscuration=0.25"], 196),
    ],
)
def test_a_grid_keeps_the_boxes_in_the_pupil(check, keys, boxes):
    overrides = ["camera.width=128", "camera.height=128", *(f"sensor.{key}" for key in keys)]
    assert check(*overrides, without=["boxes", "matrix"])["slopes"] == 2 * boxes


def test_a_fractional_grid_takes_the_nearest_pixels(aortc, tmp_path):
    frame = np.zeros((16, 20), "u1")
    frame[np.ix_([3, 8, 12], [6, 10, 15])] = 1  # nearest to (10.2, 7.6) and 4.6 px on each side
    np.save(tmp_path / "frame.npy", frame)
    keys = "grid = 3\ngrid_pitch = 4.6\ngrid_x = 10.2\ngrid_y = 7.6\ngrid_pupil = square\n"
    (tmp_path / "grid.ini").write_text(f"[sensor]\n{keys}[compute]\nengine = cpu\n")
    aortc("replay", "grid.ini", "frame.npy", "--out", "out.fits")
    x, y = fits.getdata(tmp_path / "out.fits", "SLOPES").reshape(2, 3, 3)
    assert (x == [0.5, -0.5, 0.5]).all() and (y.T == [-0.5, 0.5, -0.5]).all()


def test_the_current_set_fills_in_what_the_file_leaves_out(check, tmp_path):
    save_set(tmp_path, boxes=BOXES, control=MATRIX, dark=FRAME, reference=SLOPES, flat=FLAT)
    summary = check(without=["boxes", "matrix", "actuators"])
    current = tmp_path / "calibration" / "current"
    assert summary["arrays"] == {
        "sensor.boxes": f"{current}/boxes.fits",
        "sensor.dark": f"{current}/dark.fits",
        "sensor.reference": f"{current}/reference.fits",
        "control.matrix": f"{current}/control.fits",
        "mirror.flat": f"{tmp_path}/flat.npy",
        "mirror.park": f"{tmp_path}/park.npy",
    }
    assert summary["log"].count("is named in the configuration") == 1
    assert "warning: mirror.flat" in summary["log"]


def test_a_set_that_does_not_fit_says_how_to_go_on(check, tmp_path):
    save_set(tmp_path, dark=FRAME.T)
    message = check(status=2)
    assert all(words in message for words in ("dark.fits", "(16, 8)", "(8, 16)", "rename"))
    (tmp_path / "calibration" / "current").rename(tmp_path / "calibration" / "old")
    assert "sensor.dark" not in check()["arrays"]


def test_a_set_that_has_gone_is_not_passed_over_in_silence(check, udp_bench, tmp_path):
    assert "uncalibrated" not in check()["log"]
    (tmp_path / "calibration").mkdir()
    (tmp_path / "calibration" / "current").symlink_to("removed")
    assert "uncalibrated" in check()["log"]
    refusal = udp_bench.start().ask("use_calibration", ok=False)["error"]
    assert "calibration/current" in refusal
