"""Closed loops on the simulator, calibrated as a user would: two sensors and two mirrors,
offloading, and an extended source."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

EXAMPLES = Path(__file__).resolve().parents[2] / "config" / "examples"
KEYS = ["compute.engine=cpu", "service.calibration=sets"]
TWO_MIRRORS = [
    EXAMPLES / "two-mirrors.ini",
    *KEYS,
    "camera.high.lockstep=on",
    "camera.high.wind_speed=0",
]

pytestmark = pytest.mark.slow


def calibrate(running, aortc, *cameras, wind=10):
    """The wind waits meanwhile, so that each run goes on to meet the same stretch of air."""
    running.set(f"{cameras[0]}.turbulence", "off")
    for light, step in (("off", "dark"), ("on", "all")):
        for camera in cameras:
            running.set(f"{camera}.light", light)
        aortc("calibrate", step)
    running.set(f"{cameras[0]}.turbulence", "on")
    running.set(f"{cameras[0]}.wind_speed", wind)


def watch(running, aortc, tmp_path, state, settle=150):
    """The Strehl ratio, the slopes and the commands, once the loop has settled in this state."""
    running.ask(state)
    running.wait_for_frames(settle)
    aortc("record", "--frames", 300, "--out", "r.fits", "--force")
    data = [fits.getdata(tmp_path / "r.fits", name) for name in ("SLOPES", "COMMANDS")]
    return running.status()["readings"]["strehl"], *data


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=float)))


def test_two_sensors_and_two_mirrors_converge_together(service, aortc, tmp_path):
    running = service(*TWO_MIRRORS)
    assert "nothing is offloaded" in running.status()["warnings"][0]
    calibrate(running, aortc, "camera.high", "camera.tilt")
    assert running.status()["warnings"] == []
    _, before, _ = watch(running, aortc, tmp_path, "open", settle=0)
    strehl, after, commands = watch(running, aortc, tmp_path, "close")
    assert strehl > 0.8
    assert rms(after[:, :-2]) < 0.5 * rms(before[:, :-2])
    assert rms(after[:, -2:]) < 0.5 * rms(before[:, -2:])
    assert rms(commands[:, :-2]) > 0.01
    assert rms(commands[:, -2:]) > 0.01
    assert [camera["frames_unmatched"] for camera in running.status()["cameras"]] == [0, 0]


WOOFER = ["mirror.stage.tip_tilt=off", "mirror.stage.across=8"]


def test_offloading_empties_the_tweeter_under_every_law(service, aortc, tmp_path):
    """The air stands still, and the matrix drives only the tweeter."""
    running = service(*TWO_MIRRORS, *WOOFER)
    calibrate(running, aortc, "camera.high", "camera.tilt", wind=0)
    interaction = fits.getdata(tmp_path / "sets/current/interaction.fits").astype(float)
    running.finish()
    tweeter, woofer = interaction[:, :97], interaction[:, 97:]
    np.save(tmp_path / "m.npy", np.vstack([np.linalg.pinv(tweeter, 0.05), 0 * woofer.T]))
    in_reach = woofer @ np.linalg.pinv(woofer, 0.05) @ tweeter

    for law in ("integrator", "modal", "iir", "pol"):
        more = [f"control.law={law}", "control.matrix=m.npy", "control.leak=0.002"]
        np.save(tmp_path / "modes.npy", np.eye(interaction.shape[1]))
        more += ["control.modes=modes.npy", "mirror.dm.offload_rate=0"]
        running = service(*TWO_MIRRORS, *WOOFER, *more)
        alone, _, kept = watch(running, aortc, tmp_path, "close", settle=20)
        running.set("mirror.dm.offload_rate", 0.1)
        shared, _, left = watch(running, aortc, tmp_path, "close", settle=0)
        running.finish()
        share = rms(in_reach @ left[-1, :97]) / rms(in_reach @ kept[-1, :97])
        assert np.abs(kept[:, 97:]).max() < 1e-6, law
        assert share < 0.1, law
        assert rms(left[-1, :97]) < 0.75 * rms(kept[-1, :97]), law  # the rest is out of reach
        assert shared > alone - 0.02 > 0.8, law


def test_correlation_beats_the_centre_of_gravity_on_an_extended_source(service, aortc):
    keys = [
        *KEYS,
        "camera.lockstep=on",
        "camera.wind_speed=0",
        "camera.extended=on",
        "camera.contrast=0.1",
    ]
    keys += ["camera.lenslet_pixels=12", "sensor.grid_pitch=12", "camera.flux=4e6"]
    keys += ["camera.diameter=1.2", "camera.lenslets=6", "sensor.grid=6"]
    strehls = {}
    for method in ("centroid", "correlation"):
        more = [f"sensor.method={method}", f"service.calibration={method}"]
        running = service(EXAMPLES / "sim.ini", *keys, *more)
        calibrate(running, aortc, "camera")
        running.ask("close")
        readings = []
        for _ in range(4):
            running.wait_for_frames(120)
            readings.append(running.status()["readings"]["strehl"])
        strehls[method] = np.mean(readings[1:])
        running.finish()
    assert strehls["correlation"] > 0.8
    assert strehls["correlation"] > strehls["centroid"] + 0.2
