"""Every live key that may be left out can be unset again."""

import numpy as np
import pytest
from conftest import ROOT

import aortc as package

SIM = ROOT / "config/examples/sim.ini"


def another_value(key):
    """One that differs from the default; None where a walk cannot make one up."""
    if key["type"] == "switch":
        return "on" if key["default"] == "off" else "off"
    if key["type"] not in ("integer", "number"):
        return None
    numbers = (3, 1, 0.1, key["min"])
    return next(each for each in numbers if allows(key, each) and str(each) != key["default"])


def allows(key, number):
    return (key["min"] or 0) <= number <= (key["max"] or number)


def default_of(key):
    if key["default"] is None or key["type"] not in ("switch", "integer", "number"):
        return key["default"]
    return key["default"] == "on" if key["type"] == "switch" else float(key["default"])


def test_each_live_key_of_the_table_returns_to_its_default(service, tmp_path):
    running = service(SIM, "compute.engine=cpu", f"service.calibration={tmp_path}/sets")
    changed = []
    for key in (each for each in running.ask("keys")["keys"] if each["live"]):
        name, value = key["key"], another_value(key)
        with running.connect() as connection:
            connection.send("set", key=name, value=value)
            if value is not None and connection.receive()["ok"]:  # some suit only another law
                assert running.get(name) != default_of(key)
                changed.append(name)
        running.set(name, "")
        assert running.get(name) == default_of(key), name
    assert {"control.delay", "control.gain", "camera.saturation", "camera.flux"} <= set(changed)
    running.wait_for_frames(3)


def test_the_default_is_in_use_and_not_the_files_value(udp_bench, aortc):
    service = udp_bench.start()
    corrections = []
    for gain in ("0.2", ""):
        aortc("ctl", "set", "control.gain", gain)
        service.ask("open")
        flat = udp_bench.step()
        service.ask("close")
        corrections.append(udp_bench.step() - flat)
    assert corrections[0].any()
    np.testing.assert_allclose(corrections[1], 2 * corrections[0], atol=1e-6)


@pytest.mark.usefixtures("scripted")
def test_a_driver_is_told_the_default_when_python_gives_none(service, plugins):
    running = service(f"[camera]\ndriver = {plugins}/level_camera.so\nlevel = 20\n"
                      "[compute]\nengine = cpu\n[mirror]\nactuators = 2\n")  # fmt: skip
    with package.connect() as client:
        client.set("camera.level", None)
    assert running.status()["cameras"][0]["readings"]["level_counts"] == 10
