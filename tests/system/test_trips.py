"""Trips as a user meets them: on the simulator, with the default settings."""

from pathlib import Path

import pytest
from running import wait_for

SIMULATOR = Path(__file__).resolve().parents[2] / "config/examples/sim.ini"


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_shutter_holds_the_loop_and_then_parks_it(service, aortc, tmp_path, engine):
    bench = service(SIMULATOR.read_text(), f"compute.engine={engine}", "camera.turbulence=off")
    bench.set("camera.light", "off")
    aortc("calibrate", "dark")
    bench.set("camera.light", "on")
    aortc("calibrate", "all", "--frames", 2)
    bench.set("camera.turbulence", "on")
    bench.ask("close")
    bench.wait_for_frames(200)
    assert bench.status()["state"] == "closed"

    bench.set("trip.light_ms", 3600000)
    bench.set("camera.light", "off")
    wait_for(lambda: "on hold: light lost" in bench.log, "the hold to be logged")
    assert "held         light lost" in aortc("ctl", "status").stdout

    bench.set("trip.light_ms", 100)
    wait_for(lambda: "fault: light lost" in bench.log, "the fault to be logged")
    bench.set("camera.light", "on")
    bench.wait_for_frames(50)
    status = bench.status()
    assert (status["state"], status["held"], status["trips"]) == ("fault", None, 2)
    assert "light lost" in status["fault"]

    bench.ask("reset")
    bench.ask("close")
    bench.wait_for_frames(50)
    assert bench.status()["state"] == "closed"


def test_closing_again_and_again_does_not_hold_off_a_trip(udp_bench):
    with udp_bench.start("camera.timeout_ms=300").connect() as link:

        def refused():
            link.send("close")
            return not link.receive()["ok"]

        wait_for(refused, "the fault")
        assert "no whole frame" in link.ask("status")["fault"]
