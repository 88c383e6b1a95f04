"""What protects the mirror of a user who calibrates and sets no key, on the simulator."""

import numpy as np
import pytest
from astropy.io import fits
from running import wait_for

import aortc as package

CONFIG = """\
[camera]
driver = sim
turbulence = off
lenslets = 6
[mirror]
driver = sim
[compute]
engine = cpu
"""
ENGINES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
FRESH_S = 0.25  # for which a dark frame forbids a close
WATCHED_S = 0.05  # for which `ctl close` waits for a frame
pytestmark = pytest.mark.slow


@pytest.fixture
def calibrated(service, aortc):
    def start(*overrides, dark=True):
        bench = service(CONFIG, *overrides)
        if dark:
            bench.set("camera.light", "off")
            aortc("calibrate", "dark")
            bench.set("camera.light", "on")
        aortc("calibrate", "all")
        return bench

    return start


def fault_of(bench):
    return wait_for(lambda: bench.status()["fault"], "a fault")


def try_to_close(aortc):
    """Gives the outcome, and the longest that the machine stalled the frames meanwhile."""
    rtc = package.connect()
    first, done = rtc.latest().record, aortc("ctl", "close", status=None)
    frames = rtc.frames(rtc.latest().record + 2 - first, start=first)
    return done, np.diff(frames.time + frames.latency_us / 1e6).max()


def recorded(aortc, folder, name):
    aortc("record", "--frames", 50, "--out", "seen.fits", "--force")
    return fits.getdata(folder / "seen.fits", name)


@pytest.mark.parametrize("dark", [True, False])
def test_a_loss_is_seen_and_no_close_follows_in_the_dark(calibrated, service, aortc, dark):
    bench = calibrated(dark=dark)
    bench.ask("close")
    bench.wait_for_frames(10)
    bench.set("camera.light", "off")
    assert "light lost" in fault_of(bench)
    bench.ask("reset")
    for restarted in (False, True):
        if restarted:
            bench.finish()
            bench = service(CONFIG, "camera.light=off")
        bench.wait_for_frames(20)
        before, (done, pause_s) = bench.status(), try_to_close(aortc)
        if bench.status()["state"] == before["state"]:
            assert done.returncode == 1 and "light lost" in done.stderr
            assert bench.status()["commands"] == before["commands"]
        else:  # an old frame says nothing of the light
            assert pause_s > FRESH_S and "light lost" in fault_of(bench)
            bench.ask("reset")
    bench.set("camera.light", "on")
    bench.ask("close")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("method", ["centroid", "correlation"])
def test_noise_gives_no_slopes_once_it_is_measured(calibrated, aortc, tmp_path, method, engine):
    bench = calibrated(f"sensor.method={method}", f"compute.engine={engine}")
    bench.set("camera.light", "off")
    bench.wait_for_frames(5)
    assert np.mean(recorded(aortc, tmp_path, "SLOPES") != 0) < 0.002
    bench.set("sensor.noise", "")
    assert np.mean(recorded(aortc, tmp_path, "SLOPES") != 0) > 0.02


def test_a_cloud_is_a_loss_only_by_a_fraction_of_the_users_own(calibrated):
    bench = calibrated()
    bench.ask("close")
    bench.wait_for_frames(10)
    bench.set("camera.flux", 0.05 * bench.get("camera.flux"))
    bench.wait_for_frames(100)
    assert (bench.status()["state"], bench.status()["trips"]) == ("closed", 0)
    bench.set("trip.light_fraction", 0.2)
    assert "trip.light_fraction" in fault_of(bench)


@pytest.mark.parametrize(
    "law, engine",
    [
        *((law, "cpu") for law in ("integrator", "modal", "iir", "pol")),
        pytest.param("pol", "cuda", marks=pytest.mark.gpu),
    ],
)
def test_growing_turbulence_passes_its_check_and_a_wrong_matrix_does_not(
    calibrated, aortc, tmp_path, law, engine
):
    bench = calibrated(f"control.law={law}", f"compute.engine={engine}")
    bench.set("trip.saturation_fraction", 0)
    bench.set("camera.r0", 3)
    bench.set("camera.turbulence", "on")
    bench.wait_for_frames(5)
    aortc("ctl", "close")
    for r0 in np.geomspace(3, 0.15, 12):
        bench.set("camera.r0", r0)
        bench.wait_for_frames(10)
    wait_for(lambda: bench.status()["divergence_checks"], "a check")
    wait_for(lambda: not bench.status()["in_doubt"], "its end")
    assert bench.status()["state"] == "closed"

    matrix = fits.getdata(bench.get("control.matrix"))
    # With a shifted matrix pol stays stable, and still takes out the tilt.
    np.save(tmp_path / "wrong.npy", -matrix if law == "pol" else np.roll(matrix, 2, 0))
    bench.set("control.matrix", tmp_path / "wrong.npy")
    assert "trip.divergence" in fault_of(bench)


def test_close_and_tune_refuse_a_loop_that_diverges(calibrated, aortc, tmp_path):
    bench = calibrated("control.gain=1.3", "trip.saturation_fraction=0")
    bench.set("camera.turbulence", "on")
    done, pause_s = try_to_close(aortc)
    if done.returncode == 0:  # there seemed to be no frames to watch
        assert pause_s > WATCHED_S and "trip.divergence" in fault_of(bench)
    else:
        assert done.returncode == 1 and "trip.divergence" in done.stderr

    current = (tmp_path / "calibration/current").readlink()
    bench.ask("reset")
    bench.ask("close")
    aortc("tune", "--frames", 256, status=1)
    assert bench.get("control.mode_gains") is None
    assert (tmp_path / "calibration/current").readlink() == current


def test_a_mirror_without_power_trips_unless_the_loop_is_meant_to_be_open(calibrated, service):
    bench = calibrated()
    actuators = bench.status()["actuators"]
    bench.finish()
    dead = "mirror.driver=null", f"mirror.actuators={actuators}", "camera.turbulence=on"
    bench = service(CONFIG, *dead, "trip.saturation_fraction=0", "trip.divergence=off")
    bench.ask("close")
    bench.wait_for_frames(200)
    assert not bench.status()["in_doubt"]
    bench.set("trip.divergence", "on")
    assert "trip.divergence" in fault_of(bench)
