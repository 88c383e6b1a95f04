"""What the service says of its devices and keys, and how it loads a calibration set."""

import numpy as np
import pytest
from astropy.io import fits
from causes import assert_names
from numpy.testing import assert_allclose
from udp_bench import BOXES, FLAT, FRAME, GAIN, MATRIX, SLOPES

from aortc import connect

SMALL = ("service.records_mb=1", "service.pixels_mb=1")
BARE = ("sensor.boxes=", "control.matrix=", *SMALL)
SWAPPED = [1, 0, 3, 2]


def hash_of(boxes, method="centroid"):
    """FNV-1a, as files on disk have it: it must never change."""
    value = 0xCBF29CE484222325
    for byte in (method + "".join(";" + ",".join(map(str, box)) for box in boxes)).encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:016x}"


@pytest.fixture
def save_set(tmp_path):
    """Writes a set whose files say that they are for `made_for`, and makes it the current one."""

    def save(name, made_for=BOXES, cards=(), **arrays):
        folder = tmp_path / "calibration" / name
        folder.mkdir(parents=True)
        header = fits.Header({"CALVERS": 1, "GEOMETRY": hash_of(made_for), **dict(cards)})
        for stem, array in arrays.items():
            fits.writeto(folder / f"{stem}.fits", np.asarray(array, "f4"), header)
        (folder.parent / "current").unlink(missing_ok=True)
        (folder.parent / "current").symlink_to(name)
        return folder

    return save


def first_correction(bench):
    bench.service.ask("open")
    bench.service.ask("close")
    return (FLAT - bench.step()) / GAIN


def test_the_status_lists_the_devices(udp_bench, tmp_path, aortc):
    np.save(tmp_path / "map.npy", [[3, 0], [1, 2]])
    service = udp_bench.start("mirror.map=map.npy", *SMALL)
    status = service.status()
    assert (status["protocol"], status["law"], status["warnings"]) == (1, "integrator", [])
    assert status["version"] in aortc("--version").stdout
    camera = {"name": "", "driver": "udp", "x": 0, "y": 0, "width": 16, "height": 8}
    sensor = {"name": "", "type": "shack-hartmann", "method": "centroid", "camera": "", "boxes": 2}
    sensor |= {"first_slope": 0, "slopes": 4, "geometry": hash_of(BOXES)}
    mirror = {"name": "", "driver": "udp", "first_actuator": 0, "actuators": 3, "min": -2, "max": 2}
    for name, expected in [("cameras", camera), ("sensors", sensor), ("mirrors", mirror)]:
        assert len(status[name]) == 1 and status[name][0].items() >= expected.items()
    geometry = service.ask("geometry")
    assert geometry["sensors"][0]["boxes"] == BOXES.tolist()
    assert geometry["mirrors"][0]["map"] == [[2, -1], [0, 1]]
    assert "shack-hartmann (centroid), 2 boxes, 4 slopes" in aortc("ctl", "status").stdout


def test_keys_describes_every_key(udp_bench, aortc):
    service = udp_bench.start("offset.ncpa=flat.npy", *SMALL)
    keys = {entry["key"]: entry for entry in service.ask("keys")["keys"]}
    gain = {"type": "number", "min": 0, "max": 2, "live": True, "default": "0.4", "value": GAIN}
    assert keys["control.gain"].items() >= gain.items()
    assert keys["compute.precision"]["choices"] == ["fp32", "fp16"]
    assert (keys["sensor.threshold"]["unit"], keys["sensor.threshold"]["max"]) == ("counts", None)
    assert not keys["camera.listen"]["live"] and keys["camera.listen"]["help"]
    assert keys["sensor.brightest"]["applies"] and not keys["sensor.search"]["applies"]
    assert [key for key in keys if key.startswith("offset.")] == ["offset.ncpa"]
    with service.connect() as client:
        assert all(client.ask("get", key=key)["value"] == keys[key]["value"] for key in keys)
    assert ["control.gain", "live", "0.5"] in map(
        str.split, aortc("ctl", "keys").stdout.split("\n")
    )


def test_named_sensors_change_apart(udp_bench, tmp_path, aortc):
    for name, array in {"left": BOXES[:1], "right": BOXES[1:], "half": [0.25, -0.5]}.items():
        np.save(tmp_path / f"{name}.npy", array)
    sections = "[sensor.L]\nboxes = left.npy\n[sensor.R]\nboxes = right.npy"
    udp_bench.config = udp_bench.config.replace("[sensor]\nboxes = boxes.npy", sections)
    service = udp_bench.start(*SMALL)
    aortc("ctl", "set", "sensor.R.reference", "half.npy")
    aortc("ctl", "set", "sensor.r.slope_offsets", "half.npy")
    assert_allclose(first_correction(udp_bench), MATRIX @ [0.5, -1.5, -2, 2.5], atol=1e-6)
    aortc("ctl", "set", "sensor.l.threshold", "100")
    assert [aortc("ctl", "get", f"sensor.{n}.threshold").stdout for n in "lr"] == ["100\n", "0\n"]
    assert_allclose(first_correction(udp_bench), MATRIX @ [0, 0, -2, 2.5], atol=1e-6)
    assert "sensor.l.method" in service.set("sensor.l.search", 3, ok=False)["error"]
    service.ask("open")
    aortc("ctl", "set", "sensor.l.boxes", "boxes.npy")
    assert [each["first_slope"] for each in service.status()["sensors"]] == [0, 4]
    assert service.get("sensor.r.reference") and not service.get("control.matrix")
    np.save(tmp_path / "wide.npy", np.eye(6)[3:])
    aortc("ctl", "set", "control.matrix", "wide.npy")
    assert_allclose(first_correction(udp_bench), [0, -2, 2.5], atol=1e-6)


def test_a_mirror_without_a_park_shape_parks_at_its_flat(udp_bench, tmp_path):
    for name, array in {"tt": [0.25, 0.5], "far": [0, 7], "lower": FLAT / 2}.items():
        np.save(tmp_path / f"{name}.npy", array)
    udp_bench.config += "[mirror.tt]\nactuators = 2\nflat = tt.npy\npark = tt.npy\n"
    service = udp_bench.start("mirror.park=", "control.matrix=", *SMALL)
    assert [each["first_actuator"] for each in service.status()["mirrors"]] == [0, 3]
    assert_names(
        service.set("mirror.tt.flat", tmp_path / "flat.npy", False)["error"],
        "mirror.tt.flat",
        "(2,)",
    )
    assert (
        "far.npy: actuator 1" in service.set("mirror.tt.flat", tmp_path / "far.npy", False)["error"]
    )
    service.ask("open")
    assert_allclose(udp_bench.step(), FLAT)
    service.set("mirror.flat", tmp_path / "lower.npy")
    service.ask("park")
    assert_allclose(udp_bench.drain()[-1].values, FLAT / 2)


@pytest.mark.parametrize(
    "delay, largest", [(2, 1), (2.5, 2 * 2**0.5 - 2), (3, (5**0.5 - 1) / 2), (60, 0.0264)]
)
def test_an_unstable_gain_gets_a_warning(udp_bench, aortc, delay, largest):
    service = udp_bench.start("control.leak=0", "control.gain=2", *SMALL)
    assert service.status()["warnings"] == []  # the delay is not known
    service.set("control.delay", delay)
    assert aortc("ctl", "set", "control.gain", 0.99 * largest).stderr == ""
    warning = f"unstable from {largest:.2f}"
    assert warning in aortc("ctl", "set", "control.gain", 1.01 * largest).stderr
    assert warning in aortc("ctl", "close").stderr


def test_a_tilde_is_the_clients_home(udp_bench, aortc, tmp_path, monkeypatch):
    service = udp_bench.start(*SMALL)
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in "ab":
        np.save(home / name, FLAT)
    aortc("ctl", "set", "mirror.flat", "~/a.npy")
    assert service.get("mirror.flat") == str(home / "a.npy")
    connect().set("mirror.flat", "~/b.npy")
    assert service.get("mirror.flat") == str(home / "b.npy")
    assert "absolute" in service.set("mirror.flat", "~/a.npy", False)["error"]


def test_correlation_cannot_close_without_its_image(udp_bench, tmp_path):
    service = udp_bench.start("sensor.method=correlation", *SMALL)
    assert "sensor.correlation_image" in service.status()["warnings"][0]
    assert "sensor.correlation_image" in service.ask("close", ok=False)["error"]
    service.set("sensor.correlation_image", tmp_path / "frame.npy")
    service.ask("close")
    service.set("sensor.correlation_image", "", ok=False)
    assert service.status()["warnings"] == []


def test_a_set_is_loaded_at_start(udp_bench, save_set):
    arrays = {"reference": SLOPES / 2, "slope_offsets": SLOPES / 4, "bad_pixels": FRAME * 0}
    folder = save_set("a", boxes=BOXES, control=MATRIX, latency=[2.3], gain=[0.1], **arrays)
    service = udp_bench.start(*BARE)
    assert (service.get("control.delay"), service.get("control.gain")) == (2.3, GAIN)
    assert service.get("sensor.bad_pixels") == str(folder / "bad_pixels.fits")
    assert_allclose(first_correction(udp_bench), MATRIX @ SLOPES / 4, atol=1e-6)


def test_a_file_made_for_other_boxes_is_refused(udp_bench, save_set, aortc, tmp_path):
    folder = save_set("a", made_for=BOXES[::-1], reference=SLOPES)
    (tmp_path / "bench.ini").write_text(udp_bench.config)
    log = aortc("check", "bench.ini", status=2).stderr
    assert_names(log, "reference.fits", "boxes", "rename")
    (folder.parent / "current").unlink()
    service = udp_bench.start(*SMALL)
    reply = service.set("sensor.reference", folder / "reference.fits", ok=False)
    assert reply["status"] == 2 and "boxes" in reply["error"]
    fits.writeto(tmp_path / "lab.fits", SLOPES)
    service.set("sensor.reference", tmp_path / "lab.fits")


def test_a_set_is_used_whole_or_not_at_all(udp_bench, save_set):
    save_set("a", boxes=BOXES, control=MATRIX, reference=SLOPES / 2)
    service = udp_bench.start(*BARE)
    swapped = BOXES[::-1]
    save_set("bad", swapped, boxes=swapped, control=MATRIX, latency=[3], flat=[0, 9, 0])
    before = service.ask("configuration")["configuration"]
    assert "flat.fits: actuator 1" in service.ask("use_calibration", ok=False)["error"]
    assert service.ask("configuration")["configuration"] == before
    assert_allclose(first_correction(udp_bench), MATRIX @ SLOPES / 2, atol=1e-6)

    save_set("b", boxes=BOXES, control=MATRIX / 4)
    service.ask("use_calibration")  # the same boxes, so the loop may stay closed
    assert (service.status()["state"], service.get("sensor.reference")) == ("closed", None)
    assert_allclose(first_correction(udp_bench), MATRIX @ SLOPES / 4, atol=1e-6)

    save_set("c", swapped, boxes=swapped, control=MATRIX, latency=[1.5])
    assert "is closed" in service.ask("use_calibration", ok=False)["error"]
    service.ask("open")
    service.ask("use_calibration")
    assert service.get("control.delay") == 1.5
    assert_allclose(first_correction(udp_bench), MATRIX @ SLOPES[SWAPPED], atol=1e-6)


def test_a_set_begins_with_one_frame(udp_bench, save_set):
    save_set("a", boxes=BOXES, control=MATRIX, reference=SLOPES / 2)
    service = udp_bench.start(*BARE, "mirror.flat=")
    service.ask("close")
    before = service.status()["generation"]
    save_set("b", boxes=BOXES, control=MATRIX / 4, reference=-SLOPES, flat=FLAT, latency=[2])
    assert service.ask("use_calibration")["generation"] == before + 1
    assert_allclose(udp_bench.step(), FLAT - GAIN * MATRIX @ SLOPES / 2, atol=1e-6)


def test_a_dark_of_other_settings_brings_a_warning(service, aortc):
    running = service("[camera]\ndriver = sim\n[mirror]\ndriver = sim\n", *SMALL)
    running.set("camera.light", "off")
    aortc("calibrate", "dark", "--frames", 20)
    running.set("camera.light", "on")
    assert running.status()["warnings"] == []
    rate = running.get("camera.frame_rate")
    running.ask("stop")
    assert running.wait() == 0
    assert "other settings" not in aortc("check", "bench.ini").stderr
    running = service("bench.ini", "camera.frame_rate=123", *SMALL)
    words = f"camera.frame_rate was {rate:g} and is now 123"
    assert words in running.log and words in aortc("ctl", "status").stdout
