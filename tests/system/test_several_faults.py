"""One of several devices fails, or the service dies: every mirror is parked."""

import os
import re
import signal
from pathlib import Path

import pytest
from astropy.io import fits
from causes import assert_names
from guarded import QUICK_TO_FREEZE
from ports import free_port
from running import wait_for


@pytest.fixture
def moody(several, plugins):
    """The bench with a first mirror that can be made to fail."""
    several.write(dm=f"driver = {plugins}/moody_devices.so")
    Path("commands").touch()
    return several


def test_a_silent_camera_is_named_and_both_mirrors_are_parked(several, aortc):
    service = several.start()
    several.show()
    several.flatten()
    several.send("big", 2)
    wait_for(lambda: several.camera("big")["frames"] == 2, "a frame")
    service.set("camera.small.timeout_ms", 50)
    service.ask("close")
    fault = wait_for(lambda: service.status()["fault"], "a fault")
    assert fault.startswith("[camera.small]: the camera sent no whole frame for 50 ms")
    assert "2 frames, 0 lost, 0 unmatched" in aortc("ctl", "status").stdout
    service.ask("park")
    several.check_parked("dm")
    several.check_parked("stage")


def test_a_frozen_reader_is_seen_by_the_guardian(several, plugins):
    several.write(big=f"driver = {plugins}/moody_devices.so")
    service = several.start(QUICK_TO_FREEZE)
    several.flatten()
    Path("hang-read").touch()
    assert service.wait() == 1
    assert re.search(r"thread.*\[camera\.big\]", service.log)
    several.check_parked("dm")
    several.check_parked("stage")


def test_one_failing_mirror_trips_the_other_parks_and_reset_reopens(moody):
    service = moody.start()
    moody.flatten()
    Path("break-handle").touch()
    moody.show()
    assert service.status()["fault"].startswith("[mirror.dm]: the mirror driver could not send")
    Path("refuse-open").touch()
    assert_names(service.ask("reset", ok=False)["error"], "[mirror.dm]")
    assert service.status()["state"] == "fault"
    Path("refuse-open").unlink()
    assert moody.received("dm") == []
    wait_for(moody.stage_parked, "the stage to park")
    assert service.ask("reset")["state"] == "parked"
    moody.check_parked("dm")
    assert moody.received("stage") == []
    moody.flatten()


def test_the_guardian_parks_one_mirror_while_the_other_hangs(moody):
    service = moody.start()
    moody.show()
    moody.flatten()
    Path("hang-open").touch()
    os.kill(service.status()["pid"], signal.SIGKILL)
    wait_for(moody.stage_parked, "the stage to park")
    assert moody.received("dm") == []
    Path("hang-open").unlink()
    assert service.wait() == 1
    assert "[mirror.dm]: the mirror is parked; [mirror.stage]: the mirror is parked" in service.log
    moody.check_parked("dm")
    (trip,) = Path("trips").glob("*.fits")
    assert fits.getheader(trip)["MIR2FRST"] == 3


def test_park_covers_every_mirror_that_was_left_driven(several, aortc):
    service = several.start()
    several.flatten()
    service.kill_both()
    aortc("park", "bench.ini")
    several.check_parked("dm")
    several.check_parked("stage")


def test_each_mirror_has_its_own_lock(several, aortc, socket_path):
    several.start()
    several.ports |= {"big": free_port(), "small": free_port()}
    several.write(dm="driver = null")
    done = aortc("run", "bench.ini", "--set", f"service.socket={socket_path}2", status=1)
    assert "mirror.stage.driver" in done.stderr
