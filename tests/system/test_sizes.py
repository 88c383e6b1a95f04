"""Input past the limits of docs/reference/sizes.md is refused before memory is set aside for it."""

import contextlib
import gzip
import json
import struct

import numpy as np
import pytest
from astropy.io import fits
from causes import assert_names
from failures import Failures

pytestmark = pytest.mark.slow  # the sanitizers have an allocator of their own

MODEST_BYTES = 8 << 20  # above what the program always takes, and below any input here
TOO_LARGE = {
    "sensor.dark": ((4097, 4096), "16777216"),
    "sensor.flat_field": ((4096, 4097), "16777216"),
    "sensor.reference": ((1 << 22,), "131072"),
    "sensor.boxes": ((1 << 20, 4), "1048576"),
    "control.matrix": ((16385, 200), "16384 actuators"),
    "mirror.flat": ((1 << 22,), "16384"),
    "offset.ncpa": ((1 << 22,), "16384"),
}


@pytest.fixture
def watched(tmp_path, plugins, udp_bench):
    (tmp_path / "bench.ini").write_text(udp_bench.config + "[service]\nrecords_mb = 1\n")
    watched = Failures(tmp_path, plugins)
    yield watched
    assert 0 < watched.most_bytes < MODEST_BYTES


def save_zeros(path, shape, form="npy"):
    """A whole and honest file, so that only its size is against it."""
    zeros = np.zeros(shape, "u1")
    with gzip.open(path, "wb", 1) if form == "gzip" else open(path, "wb") as file:
        if form == "fits":
            fits.writeto(file, zeros)
        elif form == "tiles":
            fits.CompImageHDU(zeros).writeto(file)
        else:
            np.save(file, zeros)


def refusal(watched, command, *arguments):
    done = watched.run(command, "bench.ini", *arguments)
    assert done.returncode == 2, done.stderr
    return done.stderr


@pytest.mark.parametrize("command", ["run", "check", "bench"])
def test_keys(watched, command):
    for setting, limit in [
        ("camera.width=4097", "4096"),
        ("camera.height=4294967297", "4096"),
        ("mirror.actuators=16385", "16384"),
        ("sensor.grid=4097", "4096"),
        ("sensor.grid=290", "65536"),
    ]:
        assert limit in refusal(watched, command, "--set", setting, "--set", "sensor.boxes=")


@pytest.mark.parametrize("key", TOO_LARGE)
def test_arrays_at_the_start(watched, tmp_path, key):
    shape, limit = TOO_LARGE[key]
    save_zeros(tmp_path / "large", shape)
    for command in ("run", "check", "bench"):
        assert limit in refusal(watched, command, "--set", f"{key}=large")


@pytest.mark.parametrize("form", ["npy", "fits", "tiles", "gzip"])
def test_headers_of_every_format(watched, tmp_path, form):
    save_zeros(tmp_path / "large", (32, 131073), form)
    assert "131072 slopes" in refusal(watched, "check", "--set", "control.matrix=large")
    assert "4096 pixels" in refusal(watched, "replay", "large", "--out", "out.fits")
    (tmp_path / "bench.ini").write_text("[camera]\ndriver = file\npath = large\n")
    assert "4096 pixels" in refusal(watched, "run")


def test_text_is_read_no_further_than_the_limit(watched, tmp_path):
    (tmp_path / "large").write_text("0\n" * (1 << 22))
    assert "line 16385" in refusal(watched, "check", "--set", "mirror.flat=large")


def test_an_ini_file(watched, tmp_path):
    (tmp_path / "bench.ini").write_text("; a comment\n" * (1 << 20))
    assert "256 KiB" in refusal(watched, "check")


@pytest.mark.parametrize(
    ("section", "claim", "limit"),
    [("camera", 4097, 4096), ("camera", -1, 4096), ("mirror", 2**31 - 1, 16384)],
)
def test_what_a_plugin_reports(watched, tmp_path, plugins, section, claim, limit):
    camera = "" if section == "camera" else "[camera]\ndriver = file\npath = frame.npy\n"
    device = f"[{section}]\ndriver = {plugins}/any_size.so\nclaim = {claim}\n"
    (tmp_path / "bench.ini").write_text(camera + device)
    assert_names(refusal(watched, "run"), claim, limit)


def test_a_running_service(watched, udp_bench, tmp_path):
    running = udp_bench.start("service.records_mb=1", **watched.options)
    for key, (shape, limit) in TOO_LARGE.items():
        if key != "sensor.boxes":
            save_zeros(tmp_path / "large", shape)
            assert limit in running.set(key, tmp_path / "large", ok=False)["error"]
    with running.connect() as connection:
        with contextlib.suppress(ConnectionError):
            connection.send("poke", values=[0] * (1 << 22))
        assert_names(connection.receive()["error"], 1048576)
    header = struct.pack("<4sHHQII", b"AOPX", 1, 3, 1, 2**31, 2**32 - 1)
    udp_bench.mirror.sendto(header + bytes(100), udp_bench.camera_address)
    udp_bench.show()
    assert '"ignored_wrong_size": 1' in json.dumps(running.status())
