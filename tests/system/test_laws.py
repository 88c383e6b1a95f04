"""Each law's arithmetic through `aortc replay`, and what is refused."""

import json
import os

import numpy as np
import pytest
from astropy.io import fits
from causes import assert_names
from conftest import GPU_ENGINES
from law_reference import Controller
from linear_bench import VARIANTS, Plant
from reference import assert_commands_match
from threadpoolctl import threadpool_limits

WITH_SIDES = ["modal plain", "iir each", "pol plain", "pol predictors"]


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    """On busy cores numpy's threads spend most of their time waiting for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def compare(tmp_path, aortc):
    """Returns the corrections."""

    def run(plant, law, engine="cpu", limit=100, slopes=None):
        if slopes is None:
            slopes = np.random.default_rng(1).uniform(-0.4, 0.4, (60, 2 * plant.boxes))
        (tmp_path / "bench.ini").write_text(plant.configuration(tmp_path, law, limit))
        np.save(tmp_path / "frames.npy", [plant.frame(each) for each in slopes])
        choice = ("--set", f"compute.engine={engine}")
        done = aortc("replay", "bench.ini", "frames.npy", "--out", "out.fits", "--force", *choice)
        assert f"engine {engine} " in done.stderr.replace(":", " ").replace(",", " ")
        controller = Controller(law, limit)
        expected = np.array([controller.step(each) for each in slopes])
        commands = fits.getdata(tmp_path / "out.fits", "COMMANDS", memmap=False)
        assert_commands_match(commands, plant.flat + expected, plant.flat)
        return expected

    return run


@pytest.mark.parametrize("name", VARIANTS)
def test_a_law_matches_the_reference(compare, name):
    compare(Plant(), Plant().law(name))


@pytest.mark.parametrize("engine", [pytest.param("cpu", marks=pytest.mark.slow), *GPU_ENGINES])
@pytest.mark.parametrize("name", WITH_SIDES)
def test_a_large_system_matches_the_reference(compare, name, engine):
    plant = Plant(actuators=613, modes=587)
    compare(plant, plant.law(name, leak=0.05), engine)


@pytest.mark.parametrize("engine", GPU_ENGINES)
@pytest.mark.parametrize(
    "name", ["integrator actuators", "modal plain", "iir notches", "pol modes"]
)
def test_a_small_system_matches_the_reference_on_a_gpu(compare, name, engine):
    compare(Plant(), Plant().law(name), engine)


@pytest.mark.parametrize("name", ["integrator actuators", "modal plain"])
def test_limits_act_on_the_state_between_frames(compare, name):
    plant = Plant()
    limits = {"actuator_limits": np.linspace(0, 1, 6), "actuator_gains": np.linspace(1, 0.5, 6)}
    if name == "modal plain":
        limits |= {"mode_limits": np.linspace(0.6, 0, 4), "actuator_leaks": np.full(6, 0.1)}
    limited, free = compare(plant, plant.law(name, **limits)), compare(plant, plant.law(name))
    assert np.abs(limited[:, 0]).max() > 0.1  # the frame's own increment is not limited
    assert np.abs(limited - free).max() > 0.5


@pytest.mark.parametrize("name", ["integrator modes", "modal plain", "pol plain", "pol predictors"])
def test_the_state_knows_what_the_guard_took(compare, name):
    corrections = compare(Plant(), Plant().law(name), limit=0.5)
    assert 0.1 < (np.abs(corrections) == 0.5).mean() < 0.9


@pytest.mark.parametrize("engine", ["cpu", *GPU_ENGINES])
@pytest.mark.parametrize(("name", "frames"), [("pol plain", 12), ("pol modes", 5)])
def test_past_frames_match_the_reference(compare, name, frames, engine):
    plant = Plant() if engine == "cpu" else Plant(actuators=613, modes=587)
    past = np.random.default_rng(3).normal(size=(frames, plant.actuators, plant.actuators))
    past *= 0.1 / np.sqrt(plant.actuators)
    predicted = compare(plant, plant.law(name, prediction=past), engine)
    assert np.abs(predicted - compare(plant, plant.law(name), engine)).max() > 0.01


def test_a_narrow_notch_keeps_its_precision(compare):
    """Its poles are 1e-7 from the circle, where single precision could not even hold them."""
    plant = Plant()
    law = plant.law("iir notches", notches=[(5.0, 0.01, 50)], frame_rate=1000.0, leak=0.05)
    wave = np.sin(2 * np.pi * 0.005 * np.arange(1000))[:, None]
    compare(plant, law, slopes=0.2 + 0.1 * wave * np.linspace(-1, 1, 12))


def sos(*rows):
    return np.array(rows, float)


REFUSED = [
    (
        "iir",
        {"denominator": "1, -1.001"},
        "denominator: the filter is unstable: it has a pole at 1.001",
    ),
    ("iir", {"denominator": "1, 1"}, "pole at -1;"),
    ("iir", {"denominator": "1, -2, 1"}, "only one integrator"),
    ("iir", {"denominator": "1, 0, 1"}, "poles at 0 +/- 1i (radius 1, at 0.25 of the frame rate)"),
    ("iir", {"denominator": "0, 1"}, "a0, which is 0"),
    ("iir", {"denominator": "1, -1", "filter": sos([1, 0, 1, -1])}, "only one integrator"),
    ("pol", {"denominator": "[1, \u22121]"}, "may not integrate"),
    (
        "iir",
        {"filter": sos([1, 0, 1, 0], [1, 0, 1, -2])},
        "section 1 (counting from 0): the filter",
    ),
    ("pol", {"filter": sos(*[[1, 0, 1, -x] for x in (0, 0, 3, 0)])[:, None]}, "mode 2, section 0"),
    ("pol", {"filter": sos(*[[0, 1, 1, 0]] * 4)[:, None]}, "b0 is 0"),
    ("pol", {"filter": sos(*[[1, 1]] * 3)[:, None]}, "for 3 modes, but control.modes has 4"),
    ("iir", {"filter": sos([1, 0.5], [1, -1])}, "a0, which is value 1 of the row, is 0.5"),
    ("iir", {"filter": np.ones(3)}, "its shape is (3,)"),
    ("iir", {"filter": np.ones((9, 2))}, "at most 8 sections"),
    ("iir", {"numerator": "1, x"}, '"x" is not a plain number'),
    ("iir", {"numerator": "0,5"}, "ambiguous"),
    ("iir", {"numerator": "1", "proportional": 1}, "keep one of the two"),
    ("iir", {"lead": "60"}, "give two frequencies"),
    ("iir", {"notches": "500"}, "half of control.frame_rate"),
    ("iir", {"notches": "50 40"}, "40 Hz wide"),
    ("iir", {"notches": "50 4, 52"}, "overlap"),
    ("iir", {"notches": "50 2 20 7"}, "one number too many"),
    ("integrator", {"vibrations": np.zeros((7, 5))}, "at most 6 lines"),
    ("integrator", {"vibrations": np.zeros((1, 4))}, "for 3 modes, but control.modes has 4"),
    ("modal", {"vibrations": sos([47, 0, 0, 0, 0])}, "47 is not between 0 and 0.5"),
    ("iir", {"vibrations": sos([0.1, 0, 0.06, 0, 0])}, "mode 1 has a width of 0.06"),
    ("pol", {"vibrations": sos([0.1, 0, 0, 0.02, 0], [0.11, 0, 0, 0.02, 0])}, "overlaps row 0"),
    ("integrator", {"notches": "50"}, "control.law = iir or pol"),
    ("iir", {"mode_limits": np.ones(4)}, "control.law = modal"),
    ("pol", {"actuator_gains": np.ones(6)}, "the pol law does not use it"),
    ("modal", {"mode_leaks": np.array([0, 1.5, 0, 0])}, "mode 1 (counting from 0) has 1.5"),
    ("integrator", {"mode_gains": -np.ones(4)}, "mode 0 (counting from 0) has -1"),
    ("integrator", {"mode_gains": np.ones(5)}, "for 5 modes, but control.modes has 4"),
    ("modal", {"modes": np.eye(6)[:, [0, 1, 0]]}, "mode 2 (counting from 0)"),
    ("modal", {"modes": np.ones((6, 7))}, "cannot be independent"),
    ("pol", {"prediction": np.ones((2, 5, 5))}, "for 5 actuators, and there are 6"),
    ("pol", {"prediction": np.ones((16, 6, 6))}, "at most 15 frames"),
    ("iir", {"prediction": np.ones((2, 6, 6))}, "control.law = pol"),
    ("pol", {"interaction": np.ones((6, 12))}, "it is transposed"),
]


@pytest.mark.parametrize(("law", "keys", "message"), REFUSED, ids=[row[2] for row in REFUSED])
def test_a_bad_law_is_refused(tmp_path, aortc, law, keys, message):
    plant = Plant()
    (tmp_path / "bench.ini").write_text(plant.configuration(tmp_path, plant.law("pol plain")))
    sets = ["--set", f"control.law={law}"]
    for key, value in keys.items():
        if isinstance(value, np.ndarray):
            np.save(tmp_path / f"bad_{key}.npy", value)
            value = f"bad_{key}.npy"
        sets += ["--set", f"control.{key}={value}"]
    text = aortc("check", "bench.ini", *sets, status=2).stderr
    assert message in text
    assert any(f"--set control.{key}: " in text for key in keys)


def test_a_replay_needs_the_whole_law(tmp_path, aortc):
    plant = Plant()
    law = plant.law("pol plain", delay=None)
    (tmp_path / "bench.ini").write_text(plant.configuration(tmp_path, law))
    np.save(tmp_path / "frames.npy", plant.frame(np.zeros(12)))
    done = aortc("replay", "bench.ini", "frames.npy", "--out", "out.fits", status=2)
    assert "needs control.delay" in done.stderr
    sets = ["--set", "control.delay=1", "--set", "control.gain=2"]
    done = aortc("replay", "bench.ini", "frames.npy", "--out", "out.fits", *sets, status=2)
    assert_names(done.stderr, "unstable", "control.gain")


@pytest.mark.slow
def test_the_benchmark_checks_each_law_and_its_swaps(aortc):
    laws = ["integrator", "modal", "iir", "pol", "predict"]
    options = "--size lab --engine cpu --readout whole --frames 40 --rate 100 --swap"
    options += f" --cores {min(os.sched_getaffinity(0))}"
    done = aortc("bench", "--law", ",".join(laws), *options.split(), "--quick", "--json")
    rows = json.loads(done.stdout)["results"]
    assert [row["law"] for row in rows] == laws
    assert all(0 < row[error] < 1e-5 for row in rows for error in ("error", "swap_error"))


@pytest.mark.parametrize("name", ["integrator modes", "iir pi", "pol predictors"])
def test_a_calibration_set_gives_each_law_what_suits_it(tmp_path, aortc, name):
    """Its modes are large enough to be read late, and its filter is a predictor."""
    plant = Plant(actuators=740, modes=720) if name == "integrator modes" else Plant()
    law = plant.law(name, mode_gains=np.linspace(1, 0.5, plant.mode_count))
    config = plant.configuration(tmp_path, law)
    folder = tmp_path / "calibration" / "night"
    folder.mkdir(parents=True)
    (folder.parent / "current").symlink_to("night")
    files = {
        "modes": law.modes,
        "mode_gains": law.mode_gains,
        "interaction": law.interaction,
        "filter": plant.law("pol predictors").filter,
        "latency": np.array([law.delay]),
    }
    for key, array in files.items():
        fits.writeto(folder / f"{key}.fits", array)
    lines = [line for line in config.splitlines() if line.split()[0] not in [*files, "delay"]]
    (tmp_path / "bench.ini").write_text("\n".join(lines))
    slopes = np.random.default_rng(1).uniform(-0.4, 0.4, (6, 2 * plant.boxes))
    np.save(tmp_path / "frames.npy", [plant.frame(each) for each in slopes])
    aortc("replay", "bench.ini", "frames.npy", "--out", "out.fits")
    controller = Controller(law)
    expected = plant.flat + [controller.step(each) for each in slopes]
    commands = fits.getdata(tmp_path / "out.fits", "COMMANDS", memmap=False)
    assert_commands_match(commands, expected, plant.flat)
