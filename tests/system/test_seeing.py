"""The task `seeing`, against the outside bench's truth, and its cost without its keys."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pytest
from dashboard import still_bench
from night_bench import NightBench
from running import wait_for


def reason(running):
    return running.status()["tasks"]["seeing"]["reason"] or ""


@pytest.mark.slow
@pytest.mark.usefixtures("shared")
def test_by_default_it_tells_the_air_and_the_strehl_and_changes_nothing(tmp_path):
    with NightBench(tmp_path, "shack-hartmann") as bench:
        bench.begin(seed=1, r0=0.1, wind=[(-9, 12), (5, 2)], layers=(0.7, 0.3), cloud=0.1)
        generation = bench.service.status()["generation"]
        bench.run(1600)
        status = bench.service.status()
        sky, strehl = status["sky"], bench.strehl(1500)
        assert sky["r0_m"] == pytest.approx(0.1, rel=0.12)
        assert sky["seeing_arcsec"] == pytest.approx(0.1011 / sky["r0_m"], rel=1e-3)
        assert np.linalg.norm(np.subtract(sky["wind_m_s"], (-9, 12))) < 1.5
        assert sky["strehl"] == pytest.approx(strehl, abs=0.04)
        assert sky["residual_nm"] == pytest.approx(263 * np.sqrt(-np.log(strehl)), rel=0.12)
        assert status["generation"] == generation
        assert f"r0 {100 * sky['r0_m']:.1f} cm" in bench.aortc("ctl", "status").stdout
        for command in ("hold", "close", "open"):  # the figures wait for no round
            bench.service.ask(command)
            shown = command == "close"
            bench.run_until(lambda now, shown=shown: any(now["sky"].values()) == shown, frames=50)


@pytest.mark.slow
@pytest.mark.usefixtures("shared")
def test_a_pyramid_without_its_optical_gain_claims_no_strehl(tmp_path):
    with NightBench(tmp_path, "pyramid", "supervisor.period=125") as bench:
        bench.begin(seed=1, r0=0.1)
        status = bench.run_until(lambda status: status["sky"]["r0_m"] and status, frames=1500)
        assert status["sky"]["strehl"] is status["sky"]["residual_nm"] is None
        assert "optical-gain" in status["tasks"]["seeing"]["last"]


def wakings(running):
    """Of the tasks' thread, which hears of every new frame while it has work."""
    for thread in Path(f"/proc/{running.status()['pid']}/task").iterdir():
        with contextlib.suppress(OSError):  # a request's thread may have ended
            if (thread / "comm").read_text().strip() == "aortc-tasks":
                return int(re.search(r"\nvoluntary\S+\s+(\d+)", (thread / "status").read_text())[1])
    raise AssertionError("there is no such thread")


def test_without_its_keys_it_names_them_and_sleeps(service, tmp_path):
    running = service(still_bench(tmp_path), "trip.saturation_fraction=0", "trip.divergence=off")
    running.ask("close")
    wait_for(lambda: "telescope.diameter_m" in reason(running), "the key's name")
    before = wakings(running)
    running.wait_for_frames(100)
    assert wakings(running) < before + 5
    running.set("telescope.diameter_m", 2)
    wait_for(lambda: "stroke_m" in reason(running), "the next key's name")
