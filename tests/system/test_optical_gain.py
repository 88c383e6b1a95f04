"""The probe, control.optical_gains, and the task that measures them."""

import numpy as np
import pytest
from astropy.io import fits
from law_reference import Controller
from linear_bench import Plant
from reference import assert_commands_match
from running import wait_for
from sky_bench import SkyBench

import aortc as package

KEY = "control.optical_gains"
GAINS = np.array([0.5, 0.25, 1.5, 0.75], "f4")


@pytest.fixture
def bench(tmp_path, service, aortc):
    yield from SkyBench(tmp_path, service, aortc).use()


def signs(index, actuators):
    """The rule of docs/reference/telemetry.md."""
    bits = np.uint64(index << 32) + np.arange(actuators, dtype="u8") // np.uint64(32)
    bits += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return 1 - 2 * (
        bits >> np.arange(actuators, dtype="u8") % np.uint64(32) + np.uint64(32) & np.uint64(1)
    ).astype(int)


@pytest.mark.parametrize(
    "name",
    ["integrator modes", "modal plain", "iir pi", "iir each", "iir leaks", "pol predictors"]
    + ["pol vibrations"],
)
def test_every_law_undoes_the_gains_and_scales_the_offsets(tmp_path, aortc, name):
    plant, random = Plant(), np.random.default_rng(1)
    law = plant.law(name)
    slopes, offsets = random.uniform(-0.1, 0.1, (40, 12)), random.uniform(-0.1, 0.1, 12)
    (tmp_path / "bench.ini").write_text(plant.configuration(tmp_path, law))
    for file, array in dict(g=GAINS, o=offsets, frames=list(map(plant.frame, slopes))).items():
        np.save(tmp_path / f"{file}.npy", array)
    keys = "--set", f"{KEY}=g.npy", "--set", "sensor.slope_offsets=o.npy"
    aortc("replay", "bench.ini", "frames.npy", "--out", "out.fits", *keys)
    to_modes, from_modes = np.linalg.pinv(law.modes) @ law.matrix, law.interaction @ law.modes
    true = (slopes @ to_modes.T / GAINS - to_modes @ offsets) @ from_modes.T
    controller = Controller(law, 100)
    expected = plant.flat + np.array([controller.step(each) for each in true])
    assert_commands_match(fits.getdata(tmp_path / "out.fits", "COMMANDS"), expected, plant.flat)


def run_until(bench, condition, air=0):
    def some_frames():
        for _ in range(50):
            noise = bench.plant.random.normal(0, 0.01, len(bench.plant.interaction))
            bench.answer(noise + air + bench.plant.interaction @ bench.seen())
        return condition()

    wait_for(some_frames, "the task")


def start(bench, *overrides):
    bench.plant.random = np.random.default_rng(1)
    running = bench.open_up("supervisor.tasks=optical-gain", "supervisor.period=50", *overrides)
    running.ask("close")
    return running


def test_the_probe_is_marked_and_keeps_within_the_limits(bench, aortc, tmp_path):
    running = start(bench, "supervisor.probe_nm=1000", "mirror.max_step=0.08", "control.gain=0")
    rtc = package.connect()
    run_until(bench, lambda: rtc.latest().probe)
    first = rtc.latest().record + 1
    run_until(bench, lambda: True)
    frames = rtc.frames(40, start=first)
    probes = [signs(int(index), bench.plant.actuators) for index in frames.record]
    assert np.allclose(frames.probe, 0.01) and not frames.clipped.any()
    assert np.allclose(frames.commands - bench.plant.flat, 0.01 * np.array(probes), atol=1e-5)
    running.ask("hold")
    assert np.allclose(bench.answer(bench.slopes), 0, atol=1e-5)
    running.ask("close")
    run_until(bench, lambda: rtc.latest().probe)
    running.set("supervisor.tasks", "none")
    run_until(bench, lambda: not rtc.latest().probe)
    assert np.allclose(bench.shapes[-1], 0, atol=1e-5) or np.allclose(
        bench.answer(bench.slopes), 0, atol=1e-5
    )


def test_pol_does_not_answer_the_probe(bench):
    start(bench, "supervisor.probe_nm=1000", "control.law=pol", "mirror.max_step=1.6")
    rtc = package.connect()
    run_until(bench, lambda: np.isclose(rtc.latest().probe, 0.2))
    run_until(bench, lambda: True)
    assert np.abs(np.abs(bench.shapes[-10:]) - 0.2).std() < 0.02


@pytest.mark.parametrize("law", ["integrator", pytest.param("pol", marks=pytest.mark.slow)])
def test_the_task_makes_the_offsets_right_until_the_loop_opens(bench, tmp_path, law):
    bench.boost, (x, y) = 0.6, bench.plant.places.T - bench.plant.places.mean(axis=0)[:, None]
    offsets = bench.plant.interaction @ (x * y)
    offsets *= 0.3 / np.abs(offsets).max()
    np.save(tmp_path / "o.npy", offsets)
    keys = "sensor.slope_offsets=o.npy", f"control.law={law}", "supervisor.probe_nm=100"
    running = start(bench, *keys, "control.leak=0.001")

    def overcorrection():
        mean = bench.plant.interaction @ np.mean(bench.shapes[-30:], axis=0)
        return mean @ offsets / (offsets @ offsets)

    run_until(bench, lambda: running.get(KEY))
    run_until(bench, lambda: abs(overcorrection() - 1) < 0.07)
    assert np.allclose(fits.getdata(running.get(KEY)), 0.6, rtol=0.2)
    mean = wait_for(lambda: running.status()["sky"]["optical_gain"], "the step's end")
    assert mean == pytest.approx(0.6, rel=0.1)
    assert running.status()["trips"] == 0
    running.ask("open")
    wait_for(lambda: running.get(KEY) is None, "the gains to go")


def test_a_gain_that_was_raised_by_hand_is_not_raised_again(bench):
    bench.boost = 0.4
    running = start(bench, "control.gain=1", "supervisor.probe_nm=100")
    run_until(
        bench, lambda: "control.gain" in (running.status()["tasks"]["optical-gain"]["reason"] or "")
    )
    assert running.get(KEY) is None and running.status()["sky"]["optical_gain"] < 0.5


def test_a_probe_that_drowns_in_noise_changes_nothing(bench):
    running = start(bench, "supervisor.probe_nm=0.01")

    def state():
        return running.status()["tasks"]["optical-gain"]

    run_until(bench, lambda: "probe_nm" in (state()["reason"] or ""))
    assert state()["state"] == "waiting" and not state()["changes"] and running.get(KEY) is None
    assert running.status()["sky"]["optical_gain"] is None


def test_the_probe_is_clipped_like_any_demand(bench):
    top = float(bench.plant.flat.max())
    start(bench, "supervisor.probe_nm=1000", f"mirror.max={top}", "control.gain=0")
    rtc = package.connect()
    run_until(bench, lambda: rtc.latest().probe)
    first = rtc.latest().record + 1
    run_until(bench, lambda: True)
    frames = rtc.frames(40, start=first)
    assert frames.probe.all() and frames.commands.max() == top and frames.clipped.any()
