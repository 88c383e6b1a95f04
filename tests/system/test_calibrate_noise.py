"""Calibration supplies sensor.noise."""

import numpy as np
import pytest
from calibrating import BARE, SIM, current
from test_calibrate import play  # noqa: F401


def test_the_noise_of_a_dark_follows_the_set(service, calibrate, aortc):
    running = service(BARE, "camera.light=off", "camera.read_noise=4")
    (current(running).parent / "empty").mkdir(parents=True)
    calibrate("dark", "--name", "dark")
    noise = running.get("sensor.noise")
    assert noise == pytest.approx(4, rel=0.03)
    aortc("calibrate", "use", "empty")
    assert running.get("sensor.noise") is None
    aortc("calibrate", "use", "dark")
    assert running.get("sensor.noise") == noise
    (current(running) / "noise.fits").unlink()  # as in a set of 0.1.0
    running.finish()
    running = service(BARE, "camera.light=off", "camera.read_noise=8")
    assert running.get("sensor.noise") == pytest.approx(noise, rel=0.01)
    calibrate("dark")
    assert running.get("sensor.noise") == pytest.approx(8, rel=0.03)
    running.set("sensor.noise", 3)
    calibrate("dark")
    assert running.get("sensor.noise") == 3


def test_without_a_dark_the_unlit_pixels_give_the_noise(play, calibrate):  # noqa: F811
    random = np.random.default_rng(1)
    y, x = np.mgrid[:8, :24]
    light = 2000 * np.exp(-((x % 8 - 3.5) ** 2 + (y - 3.5) ** 2))
    bias = random.normal(100, 4, light.shape)
    bias[0, 0] += 900
    # Two frames in turn, so that it does not matter at which the measurement begins.
    flicker = random.choice([-3, 3], light.shape)
    frames = bias + random.poisson(light) + np.array([flicker, -flicker])
    running = play(frames.astype("f4"), "sensor.threshold=120")
    calibrate("reference")
    assert running.get("sensor.noise") == pytest.approx(np.hypot(3, 4), rel=0.2)


def test_a_reference_leaves_the_noise_of_the_dark(service, calibrate):
    running = service(SIM.replace("threshold = 104\n", ""), "camera.light=off")
    calibrate("dark")
    noise = running.get("sensor.noise")
    running.set("camera.light", "on")
    running.wait_for_frames(3)
    calibrate("reference")
    assert running.get("sensor.noise") == noise
