"""The `mmap` mirror, with a plain file as its window."""

import mmap
import struct

import numpy as np
import pytest
from mirror_bench import FLAT, PARK, assert_keeps_contract, crash, write_bench
from running import settings, wait_for

BLANK = b"\xee" * 64


@pytest.fixture
def window(tmp_path):
    write_bench(tmp_path, "driver = mmap\npath = window\nformat = u16\nscale = 1600")
    (tmp_path / "order.txt").write_text("4\n0\n2\n")
    (tmp_path / "window").write_bytes(BLANK)
    return tmp_path / "window"


def expected(code, samples):
    window = bytearray(BLANK)
    for offset, sample in samples.items():
        struct.pack_into(code, window, offset, sample)
    return window


@pytest.mark.parametrize(
    "keys, code, samples",
    [
        ("offset=010", "<H", {10: 900, 12: 400, 14: 400}),
        ("format=u8 scale=255 offset=61", "B", {61: 143, 62: 64, 63: 64}),
        ("format=I16 scale=-1600 order=2-1,5 stride=4", "<h", {8: -900, 4: -400, 20: -400}),
        (
            "format=u32 scale=16 zero=4e9 big_endian=on",
            ">I",
            {0: 4000000009, 4: 4000000004, 8: 4000000004},
        ),
        ("format=f32 scale=2 zero=-1 order_file=order.txt", "<f", {16: 0.125, 0: -0.5, 8: -0.5}),
        ("format=i32 strobe=0x3c strobe_value=0x55", "<i", {0: 900, 4: 400, 8: 400, 60: 0x55}),
    ],
)
def test_only_the_samples_and_the_strobe_are_written(window, aortc, keys, code, samples):
    sets = settings(*(f"mirror.{key}" for key in keys.split()))
    aortc("check-driver", "bench.ini", "--only", "mirror", "--move", "--frames", "2", *sets)
    assert window.read_bytes() == expected(code, samples)


def test_opening_writes_nothing_and_the_guardian_parks(window, service):
    def samples():
        return list(struct.unpack_from("<3H", window.read_bytes()))

    running = service("bench.ini", "mirror.strobe=8", "mirror.strobe_value=count")
    running.wait_for_frames(2)
    assert window.read_bytes() == BLANK
    running.ask("open")
    wait_for(lambda: samples() == list(FLAT * 1600), "the flat")
    sent = running.status()["commands"]
    crash(running)
    assert samples() == list(PARK * 1600)
    assert struct.unpack_from("<I", window.read_bytes(), 8)[0] > sent


def test_the_last_count_is_reached_without_wrapping(window, service, tmp_path):
    np.save(tmp_path / "ends.npy", [0, 1, 0.5])
    keys = ["bits=14", "format=i16", "scale=16383.9", "zero=-8192.45", "flat=ends.npy"]
    service("bench.ini", *(f"mirror.{key}" for key in keys)).ask("open")
    wait_for(lambda: struct.unpack_from("<2h", window.read_bytes()) == (-8192, 8191), "the ends")


@pytest.mark.parametrize(
    "keys, words",
    [
        ("offset=60", "has 64 bytes, but the samples and the strobe need 66"),
        ("order=0,1,32", "need 66"),
        ("strobe=64", "need 68"),
        ("offset=3", "mirror.offset: must be a multiple of 2"),
        ("offset=-2", "whole number"),
        ("offset=0x", "whole number"),
        ("offset=99999999999999999999999", "whole number"),
        ("stride=3", "mirror.stride: must be a multiple of 2"),
        ("strobe=10", "multiple of 4"),
        ("strobe=4", "lies on actuator 2"),
        ("strobe=8 strobe_value=0x100000000", "whole number"),
        ("order=0,1,1", "channel 1 comes twice"),
        ("order=0-3", "4 channels for 3 actuators"),
        ("order=0,1,2.5", "cannot read"),
        ("order=0-99999999999999999999", "at most 16384"),
        ("order_file=flat.npy", "0.25 is no channel"),
        ("order=0-2 order_file=order.txt", "keep one"),
        ("format=u12", "must be u8"),
        ("bits=17", "does not suit"),
        ("scale=0", "must not be 0"),
        ("scale=65536", "mirror.max"),
        ("bits=10", "mirror.max"),
        ("min=-0.1", "mirror.min"),
        ("path=/dev/null", "is no window"),
        ("path=.", "is no window"),
    ],
)
def test_what_does_not_fit_is_refused(window, aortc, keys, words):
    sets = settings(*(f"mirror.{key}" for key in keys.split()))
    assert words in aortc("check", "bench.ini", *sets, status=2).stderr


@pytest.mark.parametrize("name, start", [("resource0", 0), ("resource2_wc", 32)])
def test_a_small_pci_window_may_begin_within_its_page(window, aortc, name, start):
    addresses = [0xF7C00000, 0, 0xF7D00020]
    lines = [f"{each:#018x} {each + 31:#018x} {0x40200:#018x}\n" for each in addresses]
    window.with_name("resource").write_text("".join(lines))
    window.symlink_to(window.rename(window.with_name(name)))
    aortc("check-driver", "bench.ini", "--only", "mirror", "--move", "--frames", "2")
    assert window.read_bytes() == expected("<H", {start: 900, start + 2: 400, start + 4: 400})


@pytest.mark.slow  # a sanitizer must be the first library
def test_a_uio_device_gives_each_map_its_size_and_offset(window, aortc, plugins, monkeypatch):
    device, maps = window.with_name("uio"), window.with_name("maps")
    blank = b"\xee" * 3 * mmap.PAGESIZE
    device.write_bytes(blank)
    (maps / "map2").mkdir(parents=True)
    (maps / "map2/size").write_text("0x0000000000000140\n")
    (maps / "map2/offset").write_text("0x100\n")
    monkeypatch.setenv("LD_PRELOAD", str(plugins / "uio_device.so"))

    def refusal(*keys):
        return aortc("check", "bench.ini", *settings("mirror.path=uio", *keys), status=2).stderr

    assert "map 0" in refusal()
    assert "has 64 bytes" in refusal("mirror.uio_map=2", "mirror.offset=60")
    sets = settings("mirror.path=uio", "mirror.uio_map=2", "mirror.offset=58")
    aortc("check-driver", "bench.ini", "--only", "mirror", "--move", "--frames", "2", *sets)
    assert device.read_bytes() == (
        blank[: 2 * mmap.PAGESIZE + 0x100 + 58] + struct.pack("<3H", 900, 400, 400)
    ).ljust(len(blank), b"\xee")


def test_a_missing_window_is_not_made(window, aortc):
    assert_keeps_contract(aortc, "bench.ini")
    window.unlink()
    assert "No such file" in aortc("run", "bench.ini", status=1).stderr
    assert not window.exists()
