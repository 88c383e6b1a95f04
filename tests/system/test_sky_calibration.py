"""`calibrate all --sky`, against what a source gives."""

import json

import numpy as np
import pytest
from astropy.io import fits
from night_bench import NightBench
from numpy.testing import assert_array_equal
from scripting import ELSEWHERE, SIM, STILL

import aortc as package

pytestmark = pytest.mark.usefixtures("scripted")
SMALL = ("camera.lenslets=6", "sensor.grid=6")
MOVED = ("camera.shift_x=0.25", "camera.rotation=-7", "camera.magnification=1.03")


def saved(name):
    return fits.getdata(f"calibration/current/{name}.fits").astype(float)


def distance(matrix, truth):
    return np.linalg.norm(matrix - truth) / np.linalg.norm(truth)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*no dark")
def test_a_star_gives_what_a_source_gives(service):
    keys = ("camera.delay=1.4", "sensor.threshold=103", "control.gain=0.5")
    service(SIM, *ELSEWHERE, *STILL, *SMALL, *MOVED, *keys)
    rtc = package.connect()
    rtc.calibrate("all")
    matrix, reference = saved("interaction"), saved("reference")
    rtc.set("camera.turbulence", True)
    rtc.set("sensor.reference", reference + 0.2)  # an old one is of no account
    # Each sign is held for so long that the loop answers it.
    result = rtc.calibrate("all", sky=True, frames=3000, settle=2)
    assert result["latency"]["delay"] == pytest.approx(1.4, abs=0.05)
    assert result["interaction"]["modelled"] and rtc.status()["state"] == "open"
    assert distance(saved("interaction"), matrix) < 0.05
    assert np.mean(saved("interaction") == 0) > 0.2  # where a measurement has noise
    assert np.sqrt(np.mean((saved("reference") - reference) ** 2)) < 0.06

    before = rtc.get("control.matrix")
    with pytest.raises(package.Error, match="signal-to-noise"), pytest.warns(UserWarning):
        rtc.calibrate("all", sky=True, frames=40, settle=2)
    assert_array_equal(rtc.get("control.matrix"), before)
    assert rtc.status()["state"] == "open"


@pytest.mark.slow
@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize(
    ("sensor", "frames", "on_a_source"), [("shack-hartmann", 600, 0.817), ("pyramid", 1000, 0.870)]
)
def test_on_the_outside_bench_with_a_dead_actuator(tmp_path, sensor, frames, on_a_source):
    """In so short a run the air changes the spots' pitch by more than a source's boxes allow."""
    night = dict(r0=0.1, wind=(-6, 11), shift_x=-0.2, rotation=12)
    with NightBench(tmp_path, sensor, facts=(), calibrated=False) as bench:
        bench.calibrate_dark()
        bench.sky.stuck = {40: 0}
        bench.begin(seed=2, close=False, **night)
        printed = bench.aortc("calibrate", "all", "--sky", "--frames", frames, "--json").stdout
        result = json.loads(printed)["interaction"]
        strengths = np.linalg.norm(fits.getdata(result["file"]), axis=0)
        assert result["modelled"] and strengths[40] < 0.3 * strengths[29]
        bench.begin(seed=12, **night)
        bench.run(300)
        assert bench.strehl(200) > on_a_source - 0.06  # with so few frames
