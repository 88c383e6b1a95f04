"""Minimum variance, lasers, prediction and the profile, on a small system of the outside bench.

tomography_run.py has the full-sized ones.
"""

import json

import numpy as np
import pytest
from astropy.io import fits
from causes import assert_names
from night_bench import outside
from tomography_bench import TomographyBench

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared")]

MODELLED = ("calibrate", "control", "--method", "minimum-variance", "--json")


def small_sky(stars, wind=1):
    module = outside("tomography")
    layers = [
        module.Layer(0, 0.6, (8 * wind, 3 * wind)),
        module.Layer(8000, 0.4, (-7 * wind, 16 * wind)),
    ]
    return module.Bench(stars, [module.Mirror(0, 9, 1.0)], layers, r0=0.3, rate=250)


def star(angle=(0, 0), height=np.inf):
    return outside("tomography").Star(angle, height, lenslets=8)


def closed(bench):
    bench.begin()
    bench.close()
    return bench.measure(200, settle=50)


def law_of(bench):
    return [bench.service.get(f"control.{key}") for key in ("method", "law", "leak")]


def believed(bench):
    """The answer to the first sensor's tilt and to its focus, over that to astigmatism."""
    matrix = fits.getdata(bench.folder / bench.service.get("control.matrix"))
    x, y = fits.getdata(bench.folder / bench.service.get("sensor.s0.boxes"))[:, :2].T.astype(float)
    x, y = x - x.mean(), y - y.mean()
    patterns = np.array([[*(x * 0 + x.std()), *(y * 0)], [*x, *y], [*x, *-y]])
    answers = np.linalg.norm(matrix[:, : 2 * len(x)] @ patterns.T, axis=0)
    return list(answers[:2] / answers[2] > 0.01)


def test_lasers_from_least_squares_to_a_learnt_profile_and_back(tmp_path):
    module = outside("tomography")
    tilt = module.Star((4, -3), photons=2000, lenslets=1, box=16, scale=0.15, fwhm=0.4)
    sky = small_sky([star(each, 90e3) for each in module.ring(3, 20)] + [tilt])
    with TomographyBench(tmp_path, sky, "supervisor.tasks=none", "control.leak=0.02") as bench:
        bench.calibrate()
        plain = closed(bench)
        fitting = sky.fitting()
        assert plain < 8 * fitting and believed(bench) == [False, True]

        report = json.loads(bench.aortc(*MODELLED, "--watch", 100).stdout)["control"]
        assert law_of(bench) == ["minimum-variance", "pol", 0] and report["gain"] > 0.3
        assert believed(bench) == [False, True]
        bench.service.set("supervisor.tasks", "all")
        # The first matrix rests on 4 s of sky, which chance still shapes.
        status = bench.run_until(lambda s: s["tasks"]["profile"]["changes"] > 1 and s, frames=3200)
        assert "gains" not in status["tasks"] and status["tasks"]["seeing"]["state"] == "waiting"
        layers = np.array([row[:2] for row in status["sky"]["layers"]])
        for layer in sky.layers:
            near = abs(layers[:, 0] - layer.height) <= 2000  # these lenslets resolve 4 km
            assert layers[near, 1].sum() == pytest.approx(layer.fraction, abs=0.08)
        assert status["sky"]["r0_m"] == pytest.approx(sky.r0, rel=0.1)
        bench.service.set("supervisor.tasks", "none")
        learnt = closed(bench)
        assert learnt < 0.7 * plain
        assert status["sky"]["residual_nm"] == pytest.approx(np.sqrt(learnt), rel=0.15)

        bench.service.ask("open")
        for k, each in enumerate(sky.stars):
            bench.service.set(f"sensor.s{k}.y_arcsec", -each.angle[1])
        bench.service.set("sensor.s0.believe_focus", "off")
        assert_names(bench.aortc(*MODELLED, "--watch", 400).stderr, "y_arcsec", "flipped")
        assert believed(bench) == [False, False]

        bench.aortc("calibrate", "control")
        assert law_of(bench) == ["least-squares", "integrator", 0.02]
        assert believed(bench) == [False, False]
        assert bench.service.get("control.gain") == 0.4


def test_prediction_gains_what_it_promises_and_outlasts_a_restart(tmp_path):
    sky = small_sky([star()], wind=2)
    with TomographyBench(tmp_path, sky, "supervisor.tasks=none") as bench:
        first = json.loads(bench.calibrate("--json").stdout)["set"]
        plain = closed(bench)
        report = json.loads(bench.aortc(*MODELLED, "--predict", "--watch", 1000).stdout)["control"]
    winds = [row[2:] for row in sorted(report["layers"], key=lambda row: -row[1])[:2]]
    assert np.abs(np.subtract(winds, [each.wind for each in sky.layers])).max() < 2
    with TomographyBench(tmp_path, sky, "supervisor.tasks=none") as bench:
        assert law_of(bench) == ["minimum-variance", "pol", 0]
        predicted = closed(bench)
        assert predicted < 0.6 * plain
        assert report["expected_nm2"]["total"] == pytest.approx(predicted, rel=0.2)
        bench.service.ask("open")
        bench.aortc("calibrate", "use", first)
        assert law_of(bench) == ["least-squares", "integrator", 0.01]
        assert bench.service.get("control.gain") == 0.4
