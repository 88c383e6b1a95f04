"""`aortc tune` and `aortc offsets` on a bench in lockstep, so that every run is the same.

A tuning is always judged under other turbulence and noise than it was made from.
"""

import fcntl
import itertools
import json
import os
import signal
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from causes import assert_names
from conftest import BUILD
from sky_bench import SkyBench

FAINT = dict(wind=0.15, photons=5)
WINDY = dict(wind=0.25, photons=2000)
LEAK = 0.01


@pytest.fixture
def bench(tmp_path, service, aortc):
    yield from SkyBench(tmp_path, service, aortc).use()


def in_use(bench, key):
    return fits.getdata(bench.service.get(key)).astype(float)


def delayed(delay, length):
    terms = np.zeros(length)
    terms[int(delay) : int(delay) + 2] = 1 - delay % 1, delay % 1
    return terms


def slowest_pole(gain, taps, delay, pol, real_gain, real_delay, leak):
    terms = gain * np.convolve(taps, real_gain * delayed(real_delay, 8) - pol * delayed(delay, 8))
    terms[:2] += 1, leak - 1 + pol * gain
    return np.abs(np.roots(terms)).max()


def worst_pole(gain, taps, delay, pol, margin_db, leak=LEAK):
    errors = itertools.product(10 ** (np.array([-1, 0, 1]) * margin_db / 20), (-0.2, 0, 0.2))
    return max(slowest_pole(gain, taps, delay, pol, k, delay + late, leak) for k, late in errors)


@pytest.mark.slow
def test_tuned_gains_beat_the_best_single_gain_on_a_faint_star(bench):
    bench.open_up()
    single = {}
    for gain in 0.12 * 1.3 ** np.arange(7):
        bench.set("gain", gain)
        single[gain] = bench.observe(800, **FAINT, seed=1)
    best = min(single, key=single.get)
    assert min(single) < best < max(single)
    for gain in (best / 1.3**0.5, best * 1.3**0.5):
        bench.set("gain", gain)
        single[gain] = bench.observe(800, **FAINT, seed=1)

    bench.set("gain", 0.4)
    bench.observe(3000, **FAINT, seed=2)
    bench.tune("--frames", 2900)
    tuned = bench.observe(800, **FAINT, seed=1)
    print(f"variance {tuned:.4f}; with the best gain, {best:.2f}, {min(single.values()):.4f}")
    assert tuned < 0.98 * min(single.values())


@pytest.mark.slow
def test_the_predictor_beats_the_tuned_integrator_in_a_strong_wind(bench):
    bench.open_up()
    bench.observe(2000, **WINDY, seed=2)
    bench.tune("--frames", 1900, "--margin", 1)  # all but unbounded, to do it justice
    integrator = bench.observe(500, **WINDY, seed=1)
    bench.service.finish()

    bench.open_up("control.law=pol")
    bench.observe(2000, **WINDY, seed=2)
    result = bench.tune("--frames", 1900, "--predictor")
    predictor = bench.observe(500, **WINDY, seed=1)
    print(f"variance {predictor:.4f}; the tuned integrator's {integrator:.4f}")
    assert predictor < 0.8 * integrator
    sections = in_use(bench, "control.filter")[:, 0]
    for gain, leak, section in zip(result["gains"], result["leaks"], sections, strict=True):
        assert worst_pole(gain, section[:8], bench.delay, True, 2.99, leak) < 1

    for bench.boost, bench.delay in [(1.3, 2.45), (0.75, 2.15)]:
        assert bench.observe(500, **WINDY, seed=1) < integrator
    bench.boost, bench.delay = 1, 2.3
    bench.service.finish()
    bench.open_up("control.law=pol", calibrate=False)
    assert bench.observe(500, **WINDY, seed=1) == pytest.approx(predictor, rel=1e-3)


@pytest.mark.slow
def test_a_predictor_does_no_harm_on_a_faint_star(bench):
    bench.open_up("control.law=pol")
    bench.observe(1200, **FAINT, seed=2)
    bench.tune("--frames", 1100, "--taps", 24)
    predictor = bench.observe(800, **FAINT, seed=1)
    bench.set("filter", "")
    assert predictor < 1.02 * bench.observe(800, **FAINT, seed=1)


def test_the_margin_bounds_the_gains_and_the_forecast_holds(bench):
    bench.open_up()
    bright = dict(wind=0.02, photons=None, seed=1)
    bench.observe(700, **bright)
    for margin in (3, 9):
        result = bench.tune("--frames", 600, "--margin", margin)
        settings = zip(result["gains"], result["leaks"], strict=True)
        poles = [worst_pole(gain, [1], bench.delay, False, margin, leak) for gain, leak in settings]
        assert max(poles) == pytest.approx(1, abs=1e-4) and min(result["leaks"]) < LEAK / 5
        assert in_use(bench, "control.mode_leaks") == pytest.approx(result["leaks"])

        result = bench.tune("--frames", 600, "--margin", margin, "--keep-leak")
        assert bench.service.get("control.mode_leaks") is None
        largest = max(result["gains"])
        assert largest == pytest.approx(result["largest_gain"]) and result["at_margin"] > 10
        assert worst_pole(largest, [1], bench.delay, False, margin) == pytest.approx(1, abs=1e-4)
    assert 0.4 * in_use(bench, "control.mode_gains") == pytest.approx(result["gains"], rel=1e-6)
    bench.observe(700, **bright)
    again = bench.tune("--frames", 600)
    assert again["residual_before"] == pytest.approx(result["residual_tuned"], rel=0.03)
    assert again["residual_before"] > 1.3 * result["residual_before"]


@pytest.mark.parametrize(
    "keys",
    [
        ["law=iir", "notches=90 8 20", "proportional=0.2"],
        ["law=pol", "notches=90 8 20", "lead=150, 300"],
        ["law=iir", "numerator=1, -0.3", "denominator=1, -0.995"],
    ],
    ids=" ".join,
)
def test_the_forecast_holds_under_a_shaped_law(bench, keys):
    bench.open_up("control.frame_rate=1000", *[f"control.{key}" for key in keys])
    sky = dict(wind=0.1, photons=200, seed=1)
    bench.observe(700, **sky)
    result = bench.tune("--frames", 600)
    bench.observe(700, **sky)
    measured = bench.tune("--frames", 600)["residual_before"]
    assert measured == pytest.approx(result["residual_tuned"], rel=0.03)
    assert measured != pytest.approx(result["residual_before"], rel=0.03)


def test_frames_from_before_an_opening_are_not_used(bench, aortc):
    running = bench.open_up()
    bench.observe(400, **FAINT, seed=1)
    running.ask("open")
    bench.answer(bench.slopes)
    bench.observe(120, **FAINT, seed=1)
    aortc("tune", "--past", status=1)
    assert running.get("control.mode_gains") is None


@pytest.mark.slow
def test_gaps_and_the_running_loop_do_not_change_the_answer(bench, aortc, tmp_path):
    bench.open_up()
    bench.observe(2500, **FAINT, seed=2)
    whole = bench.tune("--frames", 2500)
    aortc("calibrate", "control", "--tikhonov", 1e-4, "--cutoff", 0.05)
    assert bench.service.get("control.mode_gains") is None
    assert bench.service.get("control.mode_leaks") is None
    bench.set("gain", 0.15)
    step = bench.answer

    def answer_with_holds(slopes):
        if bench.number % 500 in (0, 12):
            bench.service.ask("close" if bench.number % 500 else "hold")
        return step(slopes)

    bench.answer = answer_with_holds
    bench.observe(2500, **FAINT, seed=2, lost=0.04)
    broken = bench.tune("--frames", 2400)
    assert whole["gaps"] == 0 and broken["gaps"] >= 3
    assert np.median(np.abs(np.log(np.divide(broken["gains"], whole["gains"])))) < 0.1


def test_a_static_error_raises_its_modes_gain(bench):
    bench.open_up("control.leak=0.05")
    static = bench.plant.interaction @ in_use(bench, "control.modes")[:, 20]
    bench.observe(600, wind=0.01, photons=30, seed=1, static=0.3 * static)
    gains = bench.tune("--frames", 500)["gains"]
    assert gains[20] > 1.5 * max(gains[19], gains[21])


@pytest.mark.parametrize("ending", ["--rounds=2", "interrupt"])
def test_continuous_tuning_saves_one_set(bench, aortc, tmp_path, ending):
    running = bench.open_up()
    running.ask("close")
    options = ["--continuous" if ending == "interrupt" else ending, "--frames=300", "--json"]
    with subprocess.Popen([BUILD / "aortc", "tune", *options], stdout=subprocess.PIPE) as client:
        for _ in range(2000):
            bench.plant.photons, bench.plant.random = 50, np.random.default_rng(bench.number)
            for _ in range(100):
                bench.answer(bench.plant.interaction @ bench.seen())
            if ending == "interrupt" and running.get("control.mode_gains"):
                folder = os.open(tmp_path / "calibration", os.O_RDONLY)
                fcntl.flock(folder, fcntl.LOCK_EX)  # as another calibration would, between rounds
                os.close(folder)
                client.send_signal(signal.SIGINT)
                break
            if client.poll() is not None:
                break
        result = json.loads(client.stdout.read())
    assert client.returncode == 0 and result["tune"]["rounds"] >= (
        1 if ending == "interrupt" else 2
    )
    assert np.median(result["tune"]["gains"]) < 0.02  # there is only noise
    sets = tmp_path / "calibration"
    assert len(list(sets.glob("2*/mode_gains.fits"))) == 1
    assert running.get("control.mode_gains") == str((sets / "current/mode_gains.fits").resolve())
    assert_names(
        aortc("ctl", "set", "control.gain", 0.5).stderr, "control.mode_gains", "control.gain", 0.4
    )
    running.set("control.gain", 0.4)
    assert running.status()["warnings"] == []
    running.set("control.leak", 0.02)
    assert "control.mode_leaks" in running.status()["warnings"][0]
    running.finish()
    log = bench.open_up("control.gain=0.8", calibrate=False).log
    assert_names(log, "control.mode_gains", "control.gain", 0.4)


def test_what_cannot_be_tuned_is_refused(bench, aortc, tmp_path):
    running = bench.open_up("control.law=iir")

    def refusal(*options, status=2):
        return aortc("tune", "--past", *options, status=status).stderr

    assert "aortc ctl close" in refusal(status=1)
    bench.observe(150, **FAINT, seed=1)
    assert "200 are needed" in refusal(status=1)
    assert "control.law = pol" in refusal("--predictor")
    assert "--past tunes once" in refusal("--continuous")
    for key, value, usual, cause in [
        ("gain", 0, 0.4, "control.gain is 0"),
        ("modes", "", "", "aortc calibrate control"),
    ]:
        bench.set(key, value)
        assert cause in refusal()
        bench.set(key, usual)
    assert running.get("control.mode_gains") is None
    running.finish()
    bench.open_up(calibrate=False, timed=False).ask("close")
    assert "aortc calibrate latency" in refusal()


def settle(bench):
    bench.service.ask("close")
    for _ in range(150):
        shape = bench.answer(bench.plant.interaction @ bench.seen())
    return shape


def test_the_loop_holds_modal_offsets(bench, aortc, tmp_path):
    running = bench.open_up("control.leak=0")
    modes = in_use(bench, "control.modes")
    aortc("offsets", "--mode", "3=0.1,7=-0.05")
    assert settle(bench) == pytest.approx(modes[:, [3, 7]] @ [0.1, -0.05], abs=2e-3)

    aortc("offsets", "--zernike", "4=0.1")
    aortc("offsets", "--zernike", "2=-0.2", "--add")
    x, y = bench.plant.places.T / np.hypot(*bench.plant.places.T).max()
    wanted = 0.1 * 3**0.5 * (2 * (x**2 + y**2) - 1) - 0.2 * 2 * x
    assert np.std(settle(bench) - wanted) < 0.1 * np.std(wanted)
    assert running.get("sensor.reference") is None
    assert len(list(tmp_path.glob("calibration/2*"))) == 1  # a trial makes no set

    offsets = in_use(bench, "sensor.slope_offsets")
    aortc("calibrate", "offsets")
    aortc("offsets", "--clear")
    assert np.abs(settle(bench)).max() < 2e-3
    running.finish()
    bench.open_up(calibrate=False)
    assert np.array_equal(in_use(bench, "sensor.slope_offsets"), offsets)


def test_bad_offsets_change_nothing(bench, aortc):
    running = bench.open_up()
    for options, cause in [
        (["--zernike", "4"], "such as 4=0.05"),
        (["--zernike", "4=0,05"], "such as 4=0.05"),
        (["--zernike", "4=nan"], "such as 4=0.05"),
        (["--zernike", "1=0.1"], "from 2 (tilt)"),
        (["--zernike", "4=1e300"], "too large"),
        (["--zernike", "4=1", "--mirror", "other"], 'no mirror "other"'),
        (["--mode", "99=0.1"], "no mode 99"),
        (["--mode", "0=0.1", "--basis", "boxes.npy"], "(actuators, modes)"),
        (["--clear", "--add"], "--clear"),
    ]:
        assert cause in aortc("offsets", *options, status=2).stderr
    assert running.get("sensor.slope_offsets") is None
