"""A calibration that is known to be bad stays out of use, and a healthy one does not."""

import json
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from calibrating import BARE, SIM, current, failure_of, poking, saved, three_commands
from conftest import BUILD

PLAYED = """
[camera]
driver = file
path = frames.npy
frame_rate = 2000
timeout_ms = 60000
[compute]
engine = cpu
"""
KEYS = ("sensor.dark", "sensor.reference", "control.interaction", "control.matrix", "mirror.flat")
FRAMES = 64
Y, X = np.mgrid[:120, :120]
SPOTS = np.exp(-((X % 8 - 3.5) ** 2 + (Y % 8 - 3.5) ** 2) / 2) * (np.hypot(X - 60, Y - 60) < 50)
PUPILS = 1.0 * (abs(np.hypot(X % 60 - 30, Y % 60 - 30) - 16) < 9)
SCENE = 1 + 0.2 * np.sin(X) * np.sin(Y / 1.3)


@pytest.fixture
def dark(service, aortc, tmp_path):
    """Takes a dark of a camera with this bias, read noise and mean count of electrons."""

    def take(bias, noise=3, electrons=0, status=0):
        random = np.random.default_rng(1)
        shape = (FRAMES, *np.shape(bias))
        frames = random.normal(bias, noise, shape) + random.poisson(electrons, shape)
        np.save(tmp_path / "frames.npy", frames.astype("f4"))
        running = service(PLAYED)
        before = running.get("sensor.dark")
        aortc("calibrate", "dark", status=status)
        assert (running.get("sensor.dark") == before) == bool(status)
        running.finish()

    return take


@pytest.fixture
def magaox(shared):
    return fits.getdata(shared / "samples/pyr_magaox_dark.fits").astype(float)


@pytest.mark.parametrize(
    "light", [8 * SPOTS, 4 * PUPILS, 300 * SCENE], ids=["spots", "pupils", "scene"]
)
def test_a_first_dark_with_light_is_refused(dark, magaox, light):
    dark(magaox, electrons=light, status=1)


def test_a_cameras_own_pattern_is_no_light(dark, magaox):
    random = np.random.default_rng(2)
    amplifiers = 2 + (X // 30 + Y // 60 * 2) % 4
    warm = random.exponential(20, X.shape) + 900 * (random.random(X.shape) < 0.03)
    glow = 200 * np.exp(-np.hypot(X, Y) / 20)
    bands = random.normal(0, 5, (120, 1)) + random.normal(0, 5, 120)
    dark(magaox, amplifiers)
    dark(magaox + 50 + bands, amplifiers, warm + glow)
    dark(magaox + bands, amplifiers, 4 * (warm + glow))
    dark(magaox)


def test_a_pattern_without_shot_noise_is_light_only_if_it_is_new(dark, shared):
    irtf = np.load(shared / "samples/irtf_dark.npy")
    dark(irtf, 30)
    dark(1.2 * irtf, 30)
    dark(np.full(irtf.shape, 5500), 30)
    dark(irtf, 30, status=1)


def in_use(running):
    files = {key: running.get(key) for key in KEYS}
    values = {key: fits.getdata(file).tobytes() for key, file in files.items() if file}
    return values, current(running).resolve(), running.get("control.delay")


def test_bad_results_leave_the_old_set(service, calibrate, aortc):
    running = service(BARE)
    three_commands(running, calibrate)
    good = in_use(running)
    running.set("camera.turbulence", "on")
    aortc("calibrate", "flatten", status=1)
    aortc(
        "calibrate", "rejection", "--amplitude", 0.0002, "--period", 128, "--frames", 128, status=1
    )
    running.ask("open")
    for step in ["dark"], ["reference"], ["all"], ["interaction", "--amplitude", 0.004]:
        aortc("calibrate", *step, status=1)
        assert in_use(running) == good
    assert calibrate("interaction", "--amplitude", 0.008, "--frames", 2, "--force")["snr"] < 4
    aortc("calibrate", "control", status=1)


def test_without_a_set_nothing_of_a_refused_run_stays(service, aortc):
    running = service(BARE, "sensor.threshold=104", "camera.turbulence=on")
    aortc("calibrate", "all", status=1)
    assert (running.get("sensor.boxes"), running.get("sensor.noise")) == (None, None)
    assert not current(running).exists()


@pytest.mark.parametrize(
    "bench",
    [
        ["camera.flux=100"],
        ["camera.turbulence=on", "camera.r0=4"],
        ["camera.vibration=0.1", "camera.vibration_hz=500"],
    ],
)
def test_a_faint_source_mild_air_and_a_vibration_pass(service, calibrate, bench):
    service(SIM, *bench)
    assert calibrate("reference")["wander"] < 0.048


def test_a_poke_is_refused_unless_forced(service, aortc):
    running = service(SIM)
    with poking(running, "poke", "--actuator", 10):
        for step in "reference", "all", "latency":
            aortc("calibrate", step, status=1)
        assert saved(running) == []
        aortc("calibrate", "reference", "--force")
    assert "reference" in saved(running)


@pytest.mark.parametrize(
    "step", [["reference", "--frames=100000"], ["interaction", "--frames=3000"]]
)
def test_a_poke_that_begins_during_a_step_ends_it(service, step):
    running = service(SIM, "control.delay=2")
    running.ask("open")
    command = [BUILD / "aortc", "calibrate", *step, "--progress", "json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as client:
        try:
            while json.loads(client.stderr.readline())["fraction"] == 0:
                pass
            with poking(running, "poke", "--actuator", 10):
                assert "aortc poke" in failure_of(client)
        finally:
            client.kill()
    assert saved(running) == []


def test_a_reference_needs_the_flat_on_the_mirror(service, aortc, tmp_path):
    np.save(tmp_path / "flat.npy", np.linspace(0, 0.05, 21))
    running = service(SIM, "mirror.flat=flat.npy")
    aortc("calibrate", "reference", status=1)
    running.ask("open")
    aortc("calibrate", "reference")


def test_the_first_dark_outdates_what_was_measured_with_the_bias(service, calibrate):
    running = service(BARE)
    calibrate("all")
    running.set("camera.light", "off")
    running.wait_for_frames(3)
    calibrate("dark")
    assert (running.get("control.matrix"), running.get("sensor.reference")) == (None, None)
