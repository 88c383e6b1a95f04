"""All tasks on the outside bench's pyramid, from open loop in bad seeing."""

import numpy as np
import pytest
from astropy.io import fits
from night_bench import NightBench

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared")]


def test_the_tasks_do_better_than_a_gain_set_by_hand(tmp_path):
    def strehl(name, *keys):
        (tmp_path / name).mkdir()
        with NightBench(tmp_path / name, "pyramid", *keys) as bench:
            bench.begin(seed=2, r0=0.055, wind=(-13, 9))
            bench.run(1250)
            assert bench.service.status()["trips"] == 0
            return bench.strehl(400)

    by_hand = strehl("hand", "control.gain=0.9", "control.leak=0.005", "trip.divergence=off")
    assert strehl("tasks", "supervisor.tasks=all") > by_hand > 0.65


def test_a_saturated_pyramid_gets_leaks_and_no_predictor(tmp_path):
    with NightBench(tmp_path, "pyramid", "supervisor.tasks=all") as bench:
        bench.begin(seed=1, r0=0.035, wind=(9, 12))
        bench.run(1250)
        status = bench.service.status()
        assert status["trips"] == 0 and bench.strehl(400) > 0.25
        assert status["tasks"]["predictor"]["changes"] == 0
        leaks = fits.getdata(bench.service.get("control.mode_leaks"))
        assert np.median(leaks[:5]) < 0.03 and leaks[-5:].min() > 0.08
