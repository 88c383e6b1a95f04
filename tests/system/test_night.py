"""All tasks together on the outside bench, in short nights, with its truth as the judge."""

import shutil

import numpy as np
import pytest
from astropy.io import fits
from night_bench import NightBench, outside

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared")]


def contents_of_sets(folder):
    return {each: each.read_bytes() for each in folder.glob("calibration/[2c]*/*")}


def test_the_loop_comes_through_a_bad_night_and_leaves_the_calibration(tmp_path):
    line, ramp = outside("night").Line, outside("night").ramp
    with NightBench(tmp_path, "pyramid", "supervisor.tasks=all") as bench:
        sets = contents_of_sets(tmp_path)
        bench.begin(
            seed=2,
            shift_x=ramp(0, -0.4, 0, 1.2),
            rotation=ramp(0, -3, 0, 1.2),
            r0=ramp(0.13, 0.09, 0, 1),
            wind=(-5, 11),
            lines=[line(71, 120, angle=110)],
            cloud=lambda t: 0 if 1.3 < t < 1.4 else 1,
        )
        bench.run(2000)
        status = bench.service.status()
        assert status["state"] == "closed" and bench.strehl(300) > 0.78
        assert status["sky"]["registration"]["shift"] == pytest.approx([-0.4, 0], abs=0.06)
        assert status["sky"]["vibrations_hz"] == pytest.approx([71], abs=1)
        assert sets and contents_of_sets(tmp_path) == sets

        def learnt():
            keys = "matrix interaction optical_gains mode_gains mode_leaks filter vibrations"
            return [".arrays" in (bench.service.get(f"control.{k}") or "") for k in keys.split()]

        assert all(learnt())
        shutil.copy(bench.service.get("control.matrix"), tmp_path / "own.fits")
        bench.service.set("control.matrix", tmp_path / "own.fits")
        bench.run_until(lambda status: status["tasks"]["registration"]["state"] == "yielded", 100)
        bench.aortc("ctl", "set", "supervisor.tasks", "none", "control.law", "integrator")
        bench.aortc("calibrate", "use", "current")
        assert not any(learnt())


def test_offsets_are_right_under_a_pyramid_that_has_lost_gain(tmp_path):
    with NightBench(tmp_path, "pyramid", "supervisor.tasks=optical-gain") as bench:
        bench.begin(seed=3, r0=0.07, ncpa_nm=100)
        bench.run(650)
        snapshots = []
        for _ in range(6):
            bench.run(75)
            snapshots.append(bench.sky.snapshot())
        assert bench.strehl(400) > 0.77  # offsets that are not scaled leave about 0.65
        modes, gains = (
            fits.getdata(tmp_path / bench.service.get(f"control.{key}")).astype(float)
            for key in ("modes", "optical_gains")
        )
        truth = bench.sky.optical_gains(modes, snapshots)
        assert np.sqrt(np.mean((gains / truth - 1) ** 2)) < 0.1


def test_the_tasks_cost_next_to_nothing_when_nothing_is_wrong(tmp_path):
    with NightBench(tmp_path, "shack-hartmann") as bench:

        def strehl_under(tasks):
            bench.service.set("supervisor.tasks", tasks)
            bench.begin(seed=1, close=tasks == "none")
            bench.run(700)
            return bench.strehl(550)

        assert strehl_under("none") - strehl_under("all") < 0.015
