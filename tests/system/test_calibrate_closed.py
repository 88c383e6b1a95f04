"""The steps that work in closed loop, and a bench of several devices."""

from xml.etree import ElementTree

import numpy as np
import pytest
from astropy.io import fits
from calibrating import BARE, current, saved, three_commands

SEVERAL = """
[camera.fine]
driver = sim
frame_rate = 2000
lockstep = on
lenslets = 6
diameter = 1.2
obscuration = 0
turbulence = off
r0 = 0.1
flux = 50000
delay = 2.4
[camera.coarse]
driver = sim
lenslets = 4
flux = 50000
bias = 300
read_noise = 3
[sensor.fine]
[sensor.coarse]
method = correlation
[mirror.tweeter]
driver = sim
[mirror.tilt]
driver = sim
tip_tilt = on
stroke = 100000
[compute]
engine = cpu
"""


def test_flatten_takes_a_static_error_into_the_flat_but_no_offset(
    service, calibrate, aortc, tmp_path
):
    running = service(BARE, "control.leak=0.0001")
    three_commands(running, calibrate)
    modes = fits.getdata(running.get("control.modes"))
    error, offset = 0.03 * modes[:, 2] / modes[:, 2].std(), 0.02 * modes[:, 0] / modes[:, 0].std()
    for name, shape in [("mirror.flat", error), ("offset.tilt", offset)]:
        np.save(tmp_path / f"{name}.npy", shape)
        running.set(name, tmp_path / f"{name}.npy")
    running.wait_for_frames(50)
    result = calibrate("flatten")
    assert running.status()["state"] == "closed"
    np.testing.assert_allclose(fits.getdata(running.get("mirror.flat")), -offset, atol=0.002)
    assert result["change"] == pytest.approx(np.sqrt(np.mean((error + offset) ** 2)), rel=0.05)
    running.ask("open")
    assert "aortc ctl close" in aortc("calibrate", "flatten", status=1).stderr
    running.finish()
    running = service(BARE)
    assert running.get("mirror.flat") == result["file"]
    assert "has no flat" not in aortc("calibrate", "rollback").stderr
    np.testing.assert_allclose(fits.getdata(running.get("mirror.flat")), error, rtol=1e-6)
    assert "has no flat.fits" in aortc("calibrate", "rollback").stderr
    assert running.get("mirror.flat") is None


def integrator_rejection(frequency, gain, leak, delay):
    back = np.exp(-2j * np.pi * frequency)
    seen = back ** int(delay) * (1 - delay % 1 + delay % 1 * back)
    return abs(1 / (1 + seen * gain / (1 - (1 - leak) * back)))


@pytest.mark.slow
def test_rejection_of_an_integrator(service, calibrate, tmp_path):
    running = service(BARE, "camera.delay=2.3", "control.frame_rate=1000")
    three_commands(running, calibrate)
    result = calibrate("rejection")
    frequencies, measured = np.array([[t["frequency"], t["measured"]] for t in result["tones"]]).T
    np.testing.assert_allclose(measured, integrator_rejection(frequencies, 0.4, 0.01, 2.3), 0.05)
    assert result["error"] <= result["worst"] < 0.05
    assert result["delay"] == pytest.approx(2.3, abs=0.05)
    fine = np.linspace(0.001, 0.5, 5000)
    expected = integrator_rejection(fine, 0.4, 0.01, 2.3)
    assert result["bandwidth_hz"] == pytest.approx(1000 * fine[np.argmax(expected > 1)], rel=0.03)
    assert result["peak_db"] == pytest.approx(20 * np.log10(expected.max()), abs=0.3)
    circles = ElementTree.parse(result["file"]).findall(".//{*}circle")
    assert len(circles) == len(measured) + 1

    np.save(tmp_path / "weak.npy", 0.7 * fits.getdata(running.get("control.matrix")))
    running.set("control.matrix", tmp_path / "weak.npy")
    running.set("control.modes", "")
    running.set("control.delay", 1)
    wrong = calibrate("rejection", "--period", 128, "--frames", 256, "--out", "wrong.svg")
    assert wrong["error"] > 0.2 and (tmp_path / "wrong.svg").exists()
    assert (wrong["delay"], wrong["loop_gain"]) == pytest.approx((2.3, 0.7), abs=0.05)


@pytest.mark.parametrize(
    "keys",
    [
        {"law": "modal"},
        {"law": "iir", "gain": 0.2, "proportional": 0.5, "notches": "62.5 20 15"},
        {"law": "pol", "gain": 0.6, "lead": "100, 200"},
    ],
    ids=lambda keys: keys["law"],
)
@pytest.mark.slow
def test_rejection_follows_the_law_in_use(service, calibrate, tmp_path, keys):
    overrides = [f"control.{key}={value}" for key, value in keys.items()]
    running = service(BARE, "control.frame_rate=1000", "control.delay=2", *overrides)
    three_commands(running, calibrate)
    count = fits.getdata(running.get("control.modes")).shape[1]
    np.save(tmp_path / "gains.npy", np.where(np.arange(count) == 3, 0.5, 1))
    if keys["law"] != "iir":
        running.set("control.mode_gains", tmp_path / "gains.npy")
    result = calibrate("rejection", "--mode", 3, "--period", 256, "--frames", 512)
    assert result["worst"] < 0.05
    frequencies, measured = np.array([[t["frequency"], t["measured"]] for t in result["tones"]]).T
    assert abs(measured / integrator_rejection(frequencies, 0.4, 0.01, 2) - 1).max() > 0.2


def test_calibration_covers_every_camera_sensor_and_mirror(service, calibrate, aortc):
    running = service(SEVERAL)
    results = three_commands(running, calibrate, cameras=("camera.fine", "camera.coarse"))
    for name, bias in [("fine", 100), ("coarse", 300)]:
        dark = fits.getdata(running.get(f"sensor.{name}.dark"))
        assert dark.mean() == pytest.approx(bias, abs=0.5)
        assert {f"boxes.{name}", f"reference.{name}"} <= set(saved(running))
    assert "correlation_image.coarse" in saved(running)
    assert running.get("sensor.fine.threshold") == pytest.approx(3, rel=0.1)
    tweeter, tilt = (results["interaction"]["devices"][name] for name in ("tweeter", "tilt"))
    assert tilt["amplitude"] < tweeter["amplitude"] and tilt["dead"] == tweeter["dead"] == []
    for mirror in results["latency"]["devices"].values():
        assert mirror["delay"] == pytest.approx(2.4, abs=0.1)
    matrix = fits.getdata(results["interaction"]["file"])
    for sensor in running.status()["sensors"]:
        rows = matrix[sensor["first_slope"] :][: sensor["slopes"]]
        assert abs(rows[:, -2:]).max(axis=0).min() > 10 and abs(rows[:, :-2]).max() > 1
    assert calibrate("rejection", "--period", 128, "--frames", 256)["error"] < 0.05
    assert (current(running) / "rejection.svg").exists()
    assert set(calibrate("flatten", "--frames", 20)["devices"]) == {"tweeter", "tilt"}
    assert not (current(running) / "rejection.svg").exists()

    running.ask("open")
    assert list(calibrate("reference", "--sensor", "coarse")["devices"]) == ["coarse"]
    assert "no sensor" in aortc("calibrate", "dark", "--sensor", "other", status=2).stderr
    running.finish()
    running = service(SEVERAL, "camera.fine.turbulence=on")
    running.wait_for_frames(100)
    before = running.status()["readings"]
    running.ask("close")
    running.wait_for_frames(200)
    (residual,) = (name for name in before if name.endswith("residual_nm") and "coarse" not in name)
    assert running.status()["readings"][residual] < 0.5 * before[residual]
