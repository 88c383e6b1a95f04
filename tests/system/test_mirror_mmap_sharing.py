"""Two `mmap` mirrors may share a card, but no byte of it."""

import os
import signal

import numpy as np
import pytest
from running import settings, suspend

CAMERA = "[camera]\ndriver = file\npath = frame.npy\n[compute]\nengine = cpu\n"
MIRROR = "driver = mmap\npath = resource0\nformat = u16\nscale = 100\nactuators = 4\n"
MIRROR += "min = 0\nmax = 1\nflat = flat.npy\n"
FIRST = "offset=16 stride=4 strobe=64"  # bytes 16, 17, 20, 21, 24, 25, 28, 29 and 64 to 67
CLASHING = [
    "offset=28",
    "offset=10",
    "offset=2 stride=6",
    "format=u8 offset=29",
    "offset=0 order=0,1,2,12",
    "offset=66",
    "offset=32 strobe=64",
    "offset=32 strobe=24",
    "offset=28 path=hard",
    "offset=28 path=soft",
    "offset=28 path=resource0_wc",
]
APART = ["offset=8", "offset=30 strobe=68", "offset=18 stride=4", "offset=16 path=resource1"]


def keys(section, text):
    return [f"{section}.{key}" for key in text.split()]


@pytest.fixture(autouse=True)
def card(tmp_path):
    np.save(tmp_path / "frame.npy", np.ones((8, 8), "u2"))
    np.save(tmp_path / "flat.npy", np.full(4, 0.5))
    for name in ("resource0", "resource0_wc", "resource1"):
        (tmp_path / name).write_bytes(bytes(128))
    os.link(tmp_path / "resource0", tmp_path / "hard")
    (tmp_path / "soft").symlink_to("resource0")
    (tmp_path / "one.ini").write_text(f"{CAMERA}[mirror]\n{MIRROR}")
    (tmp_path / "two.ini").write_text(f"{CAMERA}[mirror.a]\n{MIRROR}[mirror.b]\n{MIRROR}")


def test_sections_that_share_a_byte_are_refused(aortc):
    for second in CLASHING + APART:
        sets = settings(*keys("mirror.a", FIRST), *keys("mirror.b", second))
        done = aortc("check", "two.ini", *sets, status=2 * (second in CLASHING))
        assert second in APART or "mirror.b" in done.stderr and "[mirror.a]" in done.stderr


def test_sections_that_interleave_are_both_driven(service, tmp_path):
    service("two.ini", *keys("mirror.a", FIRST), *keys("mirror.b", APART[2])).ask("park")
    assert np.fromfile(tmp_path / "resource0", "<u2")[7:17].tolist() == [0, *8 * [50], 0]


def test_a_second_service_gets_only_free_bytes(service, aortc, socket_path):
    other = socket_path.with_name("other.sock")

    def start(text):
        return service("one.ini", f"service.socket={other}", *keys("mirror", text), socket=other)

    def refused(text):
        sets = settings(f"service.socket={other}", *keys("mirror", text))
        return "mirror.path" in aortc("run", "one.ini", *sets, status=1).stderr

    first = service("one.ini", *keys("mirror", FIRST))
    start(APART[2]).finish()
    assert refused("offset=66 path=hard")

    first.ask("park")
    loop = first.status()["pid"]
    suspend(first.process.pid)
    os.kill(loop, signal.SIGKILL)
    assert refused("offset=28")  # the guardian has yet to park
    first.process.send_signal(signal.SIGCONT)
    first.wait()
    start("offset=28").finish()
