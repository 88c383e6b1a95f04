"""docs/tutorials/first-bench.md, rehearsed on the stand-in GigE Vision camera."""

import json

import pytest
from astropy.io import fits
from causes import assert_names
from conftest import ROOT
from running import wait_for

PATIENCE = ["camera.timeout_ms=600000", "trip.damaged_frames=0", "trip.saturation_fraction=0"]
CLOSED_SHARE = 0.6  # of the open loop's residual; the loop leaves about 0.2


@pytest.mark.slow
def test_from_the_first_frame_to_a_trip_and_back(gige, service, aortc, tmp_path):
    camera = gige.camera(sim="light=0 turbulence=0")
    example = (ROOT / "config" / "examples" / "gige.ini").read_text()
    running = service(example, *PATIENCE, "compute.engine=cpu", preexec_fn=gige.network.enter)
    gige.endings.callback(running.finish)

    def is_lit():
        aortc("record", "--frames", 1, "--pixels", "--out", "look.fits", "--force")
        return fits.getdata(tmp_path / "look.fits", "PIXELS").max() > 200

    def open_shutter():
        camera.tell("light=on")
        wait_for(is_lit, "the light")

    def residual():
        running.wait_for_frames(130)
        return camera.tell()

    assert "calibrate all" in aortc("ctl", "close", status=1).stderr
    assert_names(aortc("calibrate", "all", status=1).stderr, "aortc calibrate dark")
    assert "warning" not in aortc("calibrate", "dark").stderr
    assert_names(aortc("calibrate", "all", status=1).stderr, "spots", "light")
    open_shutter()
    with camera.in_lockstep():
        made = json.loads(aortc("calibrate", "all", "--json").stdout)
        assert made["spots"]["boxes"] == 76 and made["interaction"]["dead"] == []

        camera.tell("turbulence=on")
        limit = CLOSED_SHARE * residual()
        aortc("ctl", "close")
        assert residual() < limit
        aortc("tune", "--frames", 600)
        assert running.get("control.mode_gains") and residual() < limit
    aortc("record", "--frames", 50, "--out", "run.fits")
    assert set(fits.getdata(tmp_path / "run.fits", "FRAMES")["STATE"]) == {"closed"}

    camera.tell("light=off")
    assert "light lost" in wait_for(lambda: running.status()["fault"], "the trip")
    assert "aortc ctl reset" in aortc("ctl", "close", status=1).stderr
    wait_for(lambda: list(tmp_path.glob("trips/trip-*.fits")), "the trip's recording")
    open_shutter()
    assert aortc("ctl", "reset").stdout == "parked\n"
    with camera.in_lockstep():
        aortc("ctl", "close")
        assert residual() < limit
    wait_for(lambda: running.log.count("state is now closed") == 2, "both closings in the log")
