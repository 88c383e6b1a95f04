"""The tasks `vibrations` and `recover` on the outside bench, with its truth as the judge."""

import pytest
from night_bench import NightBench, outside

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("shared")]


def test_lines_are_rejected_while_they_last(tmp_path):
    line, ramp = outside("night").Line, outside("night").ramp
    lines = [
        line(ramp(88, 92, 0, 2), 100, angle=25),
        line(53, lambda t: 120 * (t < 1.1), angle=100),
    ]
    with NightBench(tmp_path, "shack-hartmann", "supervisor.tasks=vibrations") as bench:
        bench.begin(seed=2, lines=lines)
        bench.run(400)
        shaken = bench.strehl(300)
        found = bench.run_until(lambda status: status["sky"]["vibrations_hz"], frames=600)
        assert found == pytest.approx([53, 89.5], abs=1.5)
        bench.run(300)
        assert shaken < 0.65 and bench.strehl(100) > 0.83
        bench.run_until(lambda status: len(status["sky"]["vibrations_hz"]) == 1, frames=1000)
        status = bench.service.status()
        assert status["sky"]["vibrations_hz"] == pytest.approx(
            [bench.sky.truth()["lines"][0][0]], abs=1
        )
        assert status["trips"] == 0 and bench.service.get("control.law") == "integrator"


def test_a_pyramid_comes_through_a_black_cloud(tmp_path):
    with NightBench(tmp_path, "pyramid", "supervisor.tasks=recover", "trip.light_ms=0") as bench:
        bench.begin(seed=3, cloud=lambda t: 0 if 0.2 < t < 0.3 else 1)
        bench.run(200)
        before = bench.strehl(50)
        bench.run(95)
        status = bench.service.status()
        assert (status["state"], status["cause"], status["recovery"]) == ("hold", "light", "flat")
        assert not bench.command.any()
        bench.run(205)
        assert bench.service.status()["state"] == "closed" and bench.strehl(50) > before - 0.05
