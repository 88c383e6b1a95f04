"""Offloading to a telescope, which is slow and which nothing else may move."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from conftest import ROOT
from mount_bench import LIMIT, PERIOD, STEP, MountBench
from numpy.testing import assert_allclose, assert_array_equal
from running import wait_for
from scripting import ELSEWHERE, SIM, STILL, calibrate_simulator, run_python

import aortc as package

pytestmark = pytest.mark.usefixtures("scripted")


@pytest.fixture
def forget_mounts():
    """A mount's position outlasts its service."""
    kept = set()

    def note(rtc):
        kept.add(Path(f"/dev/shm{rtc.status()['rings']['records']}-mounts"))
        return rtc

    yield note
    for path in kept:
        path.unlink()


@pytest.fixture
def bench(service, forget_mounts):
    made = MountBench(service, lambda: forget_mounts(package.connect()))
    with made.telescope.socket:
        yield made
        made.close()


def offloaded(bench, *overrides, error=(6, -3)):
    rtc = bench.start_calibrated(*overrides)
    bench.run(2)
    rtc.close_loop()
    bench.run(60, drift=np.array(error) / 60)
    bench.run(300)
    return rtc


@pytest.mark.parametrize("law", ["integrator", "pol"])
def test_the_mount_takes_it_all_despite_a_leak(bench, law):
    keys = ("control.leak=0.05", "control.delay=2", "control.interaction=interaction.npy")
    offloaded(bench, f"control.law={law}", *keys)
    assert_allclose(bench.telescope.position, [-6, 3], atol=0.05)
    assert np.abs(bench.mirror).max() < 0.003 and np.abs(bench.residual).max() < 0.001
    assert len(bench.telescope.listen()) - 1 == 360 // PERIOD
    assert_allclose(bench.status()["position"], bench.telescope.commands[-1], rtol=1e-6)


def test_no_state_trip_crash_or_restart_moves_it(bench):
    rtc = offloaded(bench, "trip.light_ms=0")
    sent = len(bench.telescope.listen())
    for request in (rtc.hold, rtc.open_loop, rtc.park, rtc.open_loop):
        request()
        bench.run(2 * PERIOD)
    rtc.set("sensor.boxes", np.load("boxes.npy")[::-1])  # which makes a new loop
    bench.run(2 * PERIOD)
    os.kill(rtc.status()["pid"], signal.SIGKILL)
    assert bench.service.wait() == 1 and "the mount stays" in bench.service.log

    rtc = bench.start_calibrated("trip.light_ms=1")
    rtc.open_loop()
    bench.run(2 * PERIOD + 1)
    assert len(bench.telescope.listen()) == sent
    rtc.close_loop()
    bench.run(PERIOD)
    assert_allclose(bench.telescope.listen()[sent:], [[-6, 3]], atol=0.05)
    bench.lit = False
    while rtc.status()["state"] != "fault":
        bench.run(1)
    rtc.reset()
    bench.run(2 * PERIOD)
    rtc.stop()
    assert bench.service.wait() == 0 and len(bench.telescope.listen()) == sent + 1


def test_limits_hold_without_winding_up_and_home_goes_back(bench):
    rtc = offloaded(bench, "trip.divergence=off", error=(LIMIT + 5, 0))
    assert bench.telescope.commands[-1][0] == -LIMIT
    assert bench.status()["at_limit"] and "limit" in rtc.status()["warnings"][0]
    assert bench.status()["load"][0] == pytest.approx(-5, rel=0.05)
    bench.error = np.array([LIMIT - 5.0, 0])
    bench.run(3 * PERIOD)
    assert bench.telescope.listen()[-1][0] > 1 - LIMIT and not rtc.status()["warnings"]
    rtc.open_loop()
    rtc.set("mirror.mount.mount_home", True)
    bench.run(20 * PERIOD)
    assert_array_equal(bench.telescope.listen()[-1], [0, 0])
    assert np.abs(np.diff(bench.telescope.commands, axis=0)).max() == STEP


def test_the_axes_turn(bench):
    """The telescope's axes are a quarter turn from those that the matrix was made for."""
    bench.axes = bench.axes @ [[0, 1], [-1, 0]]
    offloaded(bench, "mirror.mount.mount_rotation_deg=90")
    assert_allclose(bench.telescope.position, [-6, 3], atol=0.05)


def test_calibration_measures_the_axes_and_the_lag(bench):
    rtc = bench.start("mirror.mount.mount_rotation_deg=30")
    assert "calibrate mount" in rtc.status()["warnings"][0]
    with pytest.warns(UserWarning):
        assert bench.calibrate("all")["latency"]["delay"] == pytest.approx(2, abs=0.05)
    assert len(bench.telescope.listen()) == 1
    with pytest.raises(package.Error, match="ctl close"), pytest.warns(UserWarning):
        bench.calibrate("mount")
    rtc.close_loop()
    with pytest.warns(UserWarning):
        result = bench.calibrate("mount", frames=64)["mount"]["devices"]["mount"]
    assert result["lag"] == pytest.approx(20 + 2.5, abs=4)  # with the loop's own
    turn = np.array([[3**0.5, -1], [1, 3**0.5]]) / 2
    matrix = turn @ fits.getdata("calibration/current/offload.dm.fits")
    assert_allclose(matrix @ bench.axes, np.eye(2), atol=0.1)
    bench.service.finish()

    rtc = bench.start("mirror.mount.mount_rotation_deg=30")
    assert rtc.get("mirror.mount.mount_response") == result["response"]
    bench.run(2)
    rtc.close_loop()
    bench.run(400, drift=0.02)
    assert_allclose(bench.telescope.position, -bench.error, atol=1.5)
    bench.service.finish()
    plain = Path("bench.ini").read_text().replace("offload_to = mount\n", "")
    Path("bench.ini").write_text(plain.replace(f"mount = on\nmount_period = {PERIOD}\n", ""))
    assert bench.start_service("bench.ini").get("mirror.dm.offload_matrix") is None


@pytest.mark.slow
def test_turbulence_is_not_taken_for_the_mounts_moves(bench):
    rtc = bench.start("control.matrix=matrix.npy", f"mirror.mount.max_step={LIMIT}")
    random, step, air = np.random.default_rng(1), bench.telescope.step, np.zeros((2, 2))

    def step_in_air():
        air[0] += 0.3 * random.normal(size=2) - air[0] / 25
        air[1] += (air[0] - air[1]) / 25
        return step() + air[1]

    bench.telescope.step = step_in_air
    bench.run(2)
    rtc.close_loop()
    with pytest.warns(UserWarning):
        result = bench.calibrate("mount", frames=64)["mount"]["devices"]["mount"]
    matrix = fits.getdata("calibration/current/offload.dm.fits")
    assert result["lag"] == pytest.approx(22.5, abs=11)
    assert_allclose(matrix @ bench.axes, np.eye(2), atol=0.25)


def test_a_mount_that_is_not_seen_is_refused(bench):
    bench.axes *= 0
    rtc = bench.start("control.matrix=matrix.npy", f"mirror.mount.max_step={LIMIT}")
    bench.run(2)
    rtc.close_loop()
    with pytest.raises(package.Error, match="axis 0"), pytest.warns(UserWarning):
        bench.calibrate("mount", frames=16)
    assert rtc.get("mirror.dm.offload_matrix") is None
    assert_array_equal(bench.telescope.listen()[-1], [0, 0])


def test_its_wide_range_does_not_excuse_a_mirror_without_power(bench):
    rtc = bench.start_calibrated("mirror.mount.min=-1e4", "mirror.mount.max=1e4")
    bench.powered, bench.error = False, np.array([0.3, 0.1])
    rtc.set("mirror.dm.offload_rate", 0)
    bench.run(2)
    rtc.close_loop()
    with bench.bench.running():
        wait_for(lambda: rtc.status()["state"] == "fault", "a trip")
    assert rtc.status()["divergence_checks"] > 0


def test_the_example_passes_on_every_move(bench):
    rtc = bench.start_calibrated()
    bench.run(2)
    rtc.close_loop()
    bench.telescope.socket.close()
    bench.telescope.step = lambda: np.zeros(2)
    bench.error = np.array([1.0, -2.0])
    rtc.set("mirror.dm.offload_rate", 1e-4)
    bench.run(100)
    with bench.bench.running():
        printed = run_python(ROOT / "examples/python/offload.py", "--count", "3")
    offsets = np.array([line.split()[1:] for line in printed.splitlines()], float)
    assert offsets.shape == (3, 2) and (offsets[:, 0] < 0).all()
    assert_allclose(offsets[:, 1], -2 * offsets[:, 0], rtol=0.1)


def test_the_simulator_does_not_wait_for_its_mount(service, forget_mounts):
    """In lockstep each wait would last 1.5 s, and these frames ten minutes."""
    text = SIM.read_text().replace("[mirror]", "[mirror.dm]\noffload_to = pointing")
    mount = "[mirror.pointing]\ndriver = sim\ntip_tilt = on\nmount = on\nmount_period = 2\n"
    Path("sim.ini").write_text(text + mount)
    np.save("matrix.npy", np.zeros((99, 152)))
    settings = "control.matrix=matrix.npy", "camera.lockstep=on", "trip.divergence=off"
    running = service("sim.ini", *STILL, *ELSEWHERE, *settings)
    forget_mounts(package.connect()).close_loop()
    running.wait_for_frames(800)
    assert running.status()["state"] == "closed"


def disc(axis, inner, outer):
    places = (axis + 1j * axis[:, None]).ravel()
    return places[(inner <= np.abs(places)) & (np.abs(places) <= outer)]


@pytest.mark.slow
def test_zernike_axes_are_in_the_telescopes_units(service, forget_mounts):
    text = SIM.read_text().replace("[mirror]", "[mirror.dm]\noffload_to = pointing")
    Path("sim.ini").write_text(
        text + "[mirror.pointing]\ndriver = null\nactuators = 3\nmount = on\n"
    )
    service("sim.ini", *STILL, *ELSEWHERE, "telescope.diameter_m=2")
    rtc = forget_mounts(package.connect())
    with pytest.warns(UserWarning) as warned:
        calibrate_simulator(rtc)
        rtc.calibrate("mount", zernikes="2,3,4", scale="1,-2,0.001")
    assert all("calibrate mount" in str(each.message) for each in warned)
    actuators, pupil = disc(np.arange(-5, 6) * 0.2, 0, 1.1), disc(np.arange(-50, 51) / 50, 0.25, 1)
    bumps = 3.5e-6 * 0.2 ** (np.abs(pupil[:, None] - actuators) / 0.2) ** 2
    focus = np.abs(pupil) ** 2 - np.mean(np.abs(pupil) ** 2)
    shapes = np.transpose([pupil.real, pupil.imag, focus / focus.std()])
    truth = np.linalg.pinv(shapes) @ bumps * [[np.degrees(3600)], [-2 * np.degrees(3600)], [1e6]]
    made = fits.getdata("calibration/current/offload.dm.fits")
    assert (np.linalg.norm(made - truth, axis=1) < 0.08 * np.linalg.norm(truth, axis=1)).all()


@pytest.mark.parametrize(
    ("setting", "key"),
    [
        ("mirror.mount.offload_to=dm", "offload_to"),
        ("mirror.mount.actuators=65", "mirror.mount.mount"),
        ("mirror.mount.park=two.npy", "mirror.mount.park"),
        ("mirror.dm.mount_period=5", "mirror.dm.mount_period"),
    ],
)
def test_keys_that_do_not_go_together(bench, aortc, setting, key):
    np.save("two.npy", np.zeros(2))
    assert key in aortc("run", "bench.ini", "--set", setting, status=2).stderr
