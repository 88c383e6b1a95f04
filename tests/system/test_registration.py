"""The tasks `registration` and `rotation`, against the built-in simulator's truth."""

import numpy as np
import pytest
from astropy.io import fits
from calibrating import three_commands
from conftest import ROOT
from dashboard import still_bench
from night_bench import NightBench, outside
from running import wait_for

pytestmark = pytest.mark.slow

EXAMPLE = (ROOT / "config/examples/sim.ini").read_text()
QUICK = ("camera.lockstep=on", "compute.engine=cpu", "supervisor.period=125")


@pytest.fixture
def running(service, calibrate):
    """Calibrated with the mirror at 20 degrees, and closed on the sky."""
    angles = ("camera.rotation=20", "mirror.rotation_deg=20")
    running = service(EXAMPLE, *QUICK, *angles, "camera.turbulence=off")
    three_commands(running, calibrate)
    running.set("camera.turbulence", "on")
    return running


def strehl(running):
    running.wait_for_frames(220)  # a reading is of 100 frames, of which the first may be older
    status = running.status()
    assert status["state"] == "closed", status["fault"]
    return status["readings"]["strehl"]


def finds(running, shift, degrees, magnification=1):
    def is_near():
        found = running.status()["sky"]["registration"]
        return (
            found
            and np.linalg.norm(np.subtract(found["shift"], shift)) < 0.06
            and abs(found["rotation_deg"] - degrees) < 0.7
            and abs(found["magnification"] - magnification) < 0.015
        )

    return wait_for(is_near, "the registration")


def turn(running, degrees):
    running.set("camera.rotation", degrees)
    running.set("mirror.rotation_deg", degrees)


def close_once_turned(running):
    """A close waits only so long for the matrix, which a loaded machine can outlast."""

    def closes():
        with running.connect() as connection:
            connection.send("close")
            reply = connection.receive()
        assert reply["ok"] or "try again" in reply["error"], reply
        return reply["ok"]

    wait_for(closes, "the close")


def test_a_drift_is_found_and_a_new_matrix_saves_it(running, calibrate, service):
    running.set("supervisor.tasks", "registration")
    finds(running, (0, 0), 0)
    assert running.status()["tasks"]["registration"]["changes"] == 0
    for part in (0.25, 0.5, 0.75, 1):
        running.set("camera.shift_x", -0.6 * part)
        running.set("camera.rotation", 20 - 4 * part)
        running.set("camera.magnification", 1 + 0.03 * part)
        finds(running, (-0.6 * part, 0), -4 * part, 1 + 0.03 * part)
    assert strehl(running) > 0.72

    running.ask("open")
    calibrate("control")
    running.finish()
    moved = ("camera.shift_x=-0.6", "camera.rotation=16", "camera.magnification=1.03")
    running = service(EXAMPLE, *QUICK, *moved, "supervisor.tasks=registration")
    running.ask("close")
    finds(running, (0, 0), 0)
    assert strehl(running) > 0.72


def test_a_known_rotation_is_followed_through_a_whole_turn_and_a_restart(running, service):
    for degrees in (65, 155, 263, 400):
        running.ask("open")
        turn(running, degrees)
        close_once_turned(running)
        assert strehl(running) > 0.72, degrees
    running.set("supervisor.tasks", "registration")
    for degrees in range(402, 420, 2):
        turn(running, degrees)
        wait_for(lambda d=degrees: f"{d}.00" in running.status()["tasks"]["rotation"]["last"])
    finds(running, (0, 0), 38)
    assert strehl(running) > 0.72
    running.finish()
    running = service(EXAMPLE, *QUICK, "camera.rotation=-100", "mirror.rotation_deg=-100")
    close_once_turned(running)
    assert strehl(running) > 0.72


def test_the_tasks_take_matrices_that_are_cubes_of_one_plane(running, tmp_path):
    running.ask("open")
    for key in ("control.interaction", "control.modes", "control.matrix"):
        values, header = fits.getdata(tmp_path / running.get(key), header=True)
        fits.writeto(tmp_path / f"{key}.fits", values[np.newaxis], header)
        running.set(key, str(tmp_path / f"{key}.fits"))
    turn(running, 65)
    close_once_turned(running)
    running.set("supervisor.tasks", "gains")
    wait_for(lambda: running.status()["tasks"]["gains"]["last"], "the gains")
    assert strehl(running) > 0.72


def test_the_loop_does_not_close_at_an_angle_that_it_cannot_follow(service, tmp_path):
    running = service(still_bench(tmp_path), "mirror.rotation_deg=90")
    assert "control.interaction" in running.ask("close", ok=False)["error"]
    running.set("mirror.rotation_deg", "")
    running.ask("close")


@pytest.mark.usefixtures("shared")
def test_a_pyramid_keeps_its_strehl_through_a_fast_drift_under_pol(tmp_path):
    ramp = outside("night").ramp
    drift = dict(shift_x=ramp(0, -0.3, 0.1, 0.8), rotation=ramp(0, 3, 0.1, 0.8))
    with NightBench(
        tmp_path, "pyramid", "supervisor.tasks=registration", "control.law=pol"
    ) as bench:
        bench.begin(seed=2, wind=(-6, 7), **drift)
        bench.run(1200)
        found = bench.service.status()["sky"]["registration"]
        assert found["shift"] == pytest.approx((-0.3, 0), abs=0.04)
        assert found["rotation_deg"] == pytest.approx(3, abs=0.7)
        assert bench.strehl(200) > 0.85


@pytest.mark.usefixtures("shared")
def test_a_moved_mirrors_matrix_holds_back_little_tilt(tmp_path):
    """What it holds back, `pol` never corrects; and tilt is most of the turbulence."""
    with NightBench(tmp_path, "shack-hartmann", "supervisor.tasks=none") as bench:
        service = bench.service
        service.set("mirror.rotation_deg", 8)
        wait_for(lambda: service.status()["tasks"].get("rotation", {}).get("changes"), "a matrix")
        control, interaction = (
            fits.getdata(tmp_path / service.get(f"control.{key}"))
            for key in ("matrix", "interaction")
        )
        places = np.argwhere(bench.sky.act_mask) - 5.0
    slopes = interaction @ places
    left = slopes - interaction @ control @ slopes
    assert np.linalg.norm(left) < 0.024 * np.linalg.norm(slopes)
