"""`ctl get` and `ctl set`."""

import fcntl
import json
import signal

import numpy as np
import pytest
from causes import assert_names
from numpy.testing import assert_allclose, assert_array_equal
from running import wait_for
from udp_bench import FLAT, FRAME, GAIN, MATRIX, PARK, SLOPES


def first_correction(bench):
    bench.service.ask("open")
    bench.service.ask("close")
    return bench.step() - FLAT


def test_values_come_back_in_their_own_types(udp_bench, aortc, tmp_path):
    service = udp_bench.start()
    expected = {
        "Control.GAIN": GAIN,
        "camera.width": 16,
        "compute.device": "auto",
        "realtime.lock_memory": False,
        "control.matrix": str(tmp_path / "matrix.npy"),
        "sensor.dark": None,
        "service.socket": str(service.socket_path),
    }
    assert {key: service.get(key) for key in expected} == expected
    assert aortc("ctl", "get", "control.leak").stdout == "0.1\n"
    assert json.loads(aortc("ctl", "get", "control.leak", "--json").stdout)["value"] == 0.1


def test_a_number_is_in_use_when_set_returns(udp_bench, aortc):
    service = udp_bench.start()
    aortc("ctl", "set", "control.gain", "0.25")
    assert_allclose(first_correction(udp_bench), -0.25 * MATRIX @ SLOPES, atol=1e-6)
    reply = service.ask("set", key="sensor.threshold", value=100)
    assert (reply["record"], reply["generation"]) == (1, service.status()["generation"])
    assert_array_equal(first_correction(udp_bench), 0)
    aortc("ctl", "set", "sensor.threshold", "-1")
    assert service.get("sensor.threshold") == -1
    diluted = SLOPES * 100 / (100 + 64)
    assert_allclose(first_correction(udp_bench), -0.25 * MATRIX @ diluted, atol=1e-6)


@pytest.mark.parametrize(
    ("key", "array", "correction"),
    [
        ("control.matrix", -MATRIX, GAIN * MATRIX @ SLOPES),
        ("sensor.reference", SLOPES / 2, -GAIN * MATRIX @ SLOPES / 2),
        ("sensor.dark", FRAME, 0),
        ("sensor.flat_field", 0 * FRAME, 0),
        ("offset.ncpa", PARK, PARK - GAIN * MATRIX @ SLOPES),
        ("mirror.flat", PARK, PARK - FLAT - GAIN * MATRIX @ SLOPES),
    ],
)
def test_an_array_is_set_by_a_path_relative_to_the_client(
    udp_bench, aortc, tmp_path, key, array, correction
):
    (tmp_path / "bench.ini").write_text(udp_bench.config)
    service = udp_bench.service = udp_bench.start_service(tmp_path / "bench.ini", cwd="/")
    np.save(tmp_path / "new.npy", array)
    aortc("ctl", "set", key, "new.npy")
    assert service.get(key) == str(tmp_path / "new.npy")
    service.set("sensor.min_flux", 1)  # which reloads the sensor's arrays, and must keep them
    assert_allclose(first_correction(udp_bench), correction, atol=1e-6)


def test_an_empty_value_takes_an_array_away(udp_bench, aortc, tmp_path):
    np.save(tmp_path / "reference.npy", SLOPES)
    service = udp_bench.start("sensor.reference=reference.npy")
    assert_array_equal(first_correction(udp_bench), 0)
    aortc("ctl", "set", "sensor.reference", "")
    assert service.get("sensor.reference") is None
    assert_allclose(first_correction(udp_bench), -GAIN * MATRIX @ SLOPES, atol=1e-6)
    aortc("ctl", "set", "mirror.park", "")
    service.ask("park")
    assert_array_equal(udp_bench.drain()[-1].values, FLAT)


def test_a_closed_loop_keeps_its_matrix(udp_bench):
    service = udp_bench.start()
    service.ask("close")
    assert "aortc ctl open" in service.set("control.matrix", "", ok=False)["error"]
    assert_allclose(udp_bench.step() - FLAT, -GAIN * MATRIX @ SLOPES, atol=1e-6)
    service.ask("open")
    service.set("control.matrix", "")
    assert "control.matrix" in service.ask("close", ok=False)["error"]


def test_a_bad_change_leaves_the_old_value(udp_bench, aortc, tmp_path):
    service = udp_bench.start()
    np.save(tmp_path / "transposed.npy", MATRIX.T)
    np.save(tmp_path / "nan.npy", MATRIX * np.nan)
    np.save(tmp_path / "far.npy", [0, 3.0, 0])
    for key, value, words in [
        ("control.gain", "7", "0 to 2"),
        ("control.gain", "nan", "number"),
        ("control.matrix", "transposed.npy", "(4, 3), but (3, 4)"),
        ("control.matrix", "nan.npy", "nan.npy"),
        ("control.matrix", "absent.npy", "absent.npy"),
        ("sensor.dark", "flat.npy", "(8, 16)"),
        ("mirror.flat", "far.npy", "actuator 1"),
        ("mirror.max", "1", "edit bench.ini"),
        ("sensor.boxes", "flat.npy", "(N, 4)"),
        ("camera.listen", "127.0.0.1:9", "edit bench.ini"),
    ]:
        before = service.get(key)
        assert words in aortc("ctl", "set", key, value, status=2).stderr
        assert service.get(key) == before
    assert_names(aortc("ctl", "set", "control.gian", "0.1", status=2).stderr, "gain")
    assert "absolute" in service.set("control.matrix", "matrix.npy", ok=False)["error"]
    assert service.status()["generation"] == 1
    assert_allclose(first_correction(udp_bench), -GAIN * MATRIX @ SLOPES, atol=1e-6)


@pytest.fixture
def slow_file(tmp_path):
    """A matrix under a lease, which makes any other process wait to open it."""
    np.save(tmp_path / "slow.npy", MATRIX)
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with open(tmp_path / "slow.npy", "rb") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError as error:
            pytest.skip(f"this file system has no leases: {error}")
        yield file
    signal.signal(signal.SIGIO, before)


def test_nothing_waits_for_a_file_that_is_slow_to_load(udp_bench, aortc, slow_file):
    def lease():
        return fcntl.fcntl(slow_file, fcntl.F_GETLEASE)

    service = udp_bench.start()
    service.ask("close")
    udp_bench.step()
    with service.connect() as loader:
        loader.send("set", key="control.matrix", value=slow_file.name)
        wait_for(lambda: lease() != fcntl.F_WRLCK, "the service to open the file")
        service.set("control.gain", 0.1)
        service.set("sensor.threshold", 1)
        assert service.status()["state"] == "closed"
        assert service.ask("park")["state"] == "parked"
        aortc("ctl", "stop")
        assert service.wait() == 0
        assert loader.replies.readline() == b""  # so it was still loading


def test_a_plugin_has_keys_and_readings_of_its_own(service, aortc, plugins, tmp_path):
    (tmp_path / "level.so").symlink_to(plugins / "level_camera.so")
    running = service("[camera]\ndriver = ./level.so\nlevel = 7\n")
    running.wait_for_frames(2)
    assert running.status()["readings"] == {"level_counts": 7}
    assert running.get("camera.width") == 16
    aortc("ctl", "set", "camera.level", "9")
    assert_names(aortc("ctl", "set", "camera.level", "256", status=2).stderr, "camera.level", 255)
    assert running.set("camera.level", 13, ok=False)["error"] == "camera.level: refus\ufffd"
    assert running.get("camera.level") == running.status()["readings"]["level_counts"] == 9


def test_real_hardware_keeps_its_flat_and_a_failed_parking_is_reported(udp_bench, aortc, plugins):
    lines = udp_bench.config.splitlines(keepends=True)
    udp_bench.config = "".join(line for line in lines if not line.startswith("address"))
    service = udp_bench.start(f"mirror.driver={plugins}/hardware_mirror.so", "mirror.fail_at=2")
    assert "flat" in aortc("ctl", "set", "mirror.flat", "", status=2).stderr
    service.ask("close")
    udp_bench.show()
    assert "not parked" in aortc("ctl", "stop", status=1).stderr
    assert service.wait() == 1
