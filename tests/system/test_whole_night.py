"""All tasks together on the outside bench's pyramid, through a short night."""

import pytest
from night_bench import NightBench, outside

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared")]


def test_the_loop_outlives_a_mirror_that_moves_in_the_dark_and_in_the_light(tmp_path):
    """Either move would make the predictor ring."""
    with NightBench(tmp_path, "pyramid", "supervisor.tasks=all") as bench:
        bench.begin(seed=2, wind=(-5, 14), lines=[outside("night").Line(83, 120, angle=40)])
        bench.run(800)
        bench.run_until(lambda _: bench.service.get("control.filter"), frames=600)
        bench.sky.cloud, bench.sky.shift_x = 0, -0.3
        bench.run_until(lambda _: not bench.service.get("control.filter"), frames=200)
        bench.sky.cloud = 1
        bench.run(200)
        assert bench.strehl(25) > 0.7
        bench.run_until(lambda _: bench.service.get("control.filter"), frames=600)
        bench.run(100)
        bench.sky.shift_x = 0.1
        bench.run(450)
        status = bench.service.status()
        assert (status["state"], status["trips"]) == ("closed", 1) and bench.strehl(100) > 0.78
        assert status["sky"]["registration"]["shift"] == pytest.approx([0.1, 0], abs=0.06)
        assert status["sky"]["vibrations_hz"] == pytest.approx([83], abs=1.5)
