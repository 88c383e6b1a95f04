"""The Python package: telemetry."""

import os
import pickle
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal
from scripting import ELSEWHERE, SIM, Noise, several
from udp_bench import BOXES, FRAME, SLOPES

import aortc
from aortc._ring import Ring

pytestmark = pytest.mark.usefixtures("scripted")


def test_every_field_is_what_the_recorder_reads(service):
    service(SIM, "camera.frame_rate=100", "service.pixels_mb=64", "compute.engine=cpu", *ELSEWHERE)
    rtc = aortc.connect()
    rtc.set("offset.clipped", np.linspace(-1.1, 1.1, 97))
    rtc.set("camera.saturation", 500)
    rtc.open_loop()
    rtc.run("record", frames=20, out="run.fits", pixels=True)
    with fits.open("run.fits") as run:
        table = run["FRAMES"].data
        frames = rtc.frames(20, pixels=True, start=table["RECORD"][0])
        for name in ("SLOPES", "COMMANDS", "PIXELS"):
            assert_array_equal(getattr(frames, name.lower()), run[name].data)
        names = {"FRAME": "number", "LATENCY": "latency_us"}
        for column in set(table.names) - {"MISSED", "PLANE", "SLOPE_RMS"}:
            assert getattr(frames, names.get(column, column.lower())).tolist() == list(
                table[column]
            )
        assert table["SLOPE_RMS"] == pytest.approx(np.sqrt((frames.slopes**2).mean(1)), rel=1e-5)
    assert frames.pixels.dtype == "u2" and frames.has_pixels.all()
    assert frames.clipped.all() and frames.saturated.all()
    newest = rtc.latest().record
    assert rtc.frames(2).record[0] > newest


def test_the_latest_frame_and_the_first_with_a_change(udp_bench):
    udp_bench.start()
    rtc = aortc.connect()
    with pytest.raises(aortc.TimedOutError, match="no frame"):
        rtc.latest(timeout=0.01)
    udp_bench.show()
    change = rtc.set("sensor.reference", SLOPES - 1)
    rtc.open_loop()
    command = udp_bench.step()
    frame = rtc.latest()
    assert (frame.number, frame.record, frame.state, frame.sent) == (2, 1, "open", True)
    assert_array_equal(frame.pixels, FRAME)
    assert_array_equal(frame.commands, command)
    assert_array_equal(rtc.frames(1, start=change.record).slopes, [[1, 1, 1, 1]])
    assert rtc.frames(0).slopes.shape == (0, 4)
    copy = pickle.loads(pickle.dumps(rtc))
    udp_bench.step()
    assert copy.latest().number == 3


def test_lost_frames_and_overwritten_pixels_are_reported(udp_bench):
    size = ("camera.width=400", "camera.height=400", "service.pixels_mb=1")
    udp_bench.start(*size)
    rtc = aortc.connect()
    numbers = [1, 2, 5, 6, 7, 8, 10]
    with aortc.Camera(rtc.get("camera.listen")) as camera:
        for record, number in enumerate(numbers):
            camera.send(np.full((400, 400), number, "u1" if number < 8 else "f8"), number)
            rtc.frames(1, start=record)
    frames = rtc.frames(7, pixels=True, start=0)
    assert frames.number.tolist() == numbers
    assert frames.gaps == [aortc.Gap(row=2, missed=2, unread=0), (6, 1, 0)]
    assert frames.has_pixels.tolist() == [False] * 3 + [True] * 4
    assert frames.pixels[:, -1, -1].tolist() == [0, 0, 0, 6, 7, 8, 10]


@pytest.mark.slow
def test_a_reader_that_is_lapped_reports_it_and_is_never_torn(service):
    """The rings hold a few frames, and the writer goes round as fast as it can."""
    np.save("frames.npy", np.random.default_rng(1).integers(1, 255, (7, 256, 256), "u1"))
    config = "[camera]\ndriver=file\npath=frames.npy\nframe_rate=5000\n[sensor]\ngrid=64\n"
    service(config + "[service]\nrecords_mb=1\npixels_mb=1\n[compute]\nengine=cpu")
    rtc, cube = aortc.connect(), np.load("frames.npy")
    rtc.frames(100)
    frames = rtc.frames(300, pixels=True, start=0)
    assert frames.gaps[0] == (0, frames.record[0], frames.record[0]) and frames.record[0] > 0
    assert sum(gap.unread for gap in frames.gaps) == frames.record[-1] + 1 - 300
    which = (frames.number - 1) % 7
    assert_array_equal(frames.pixels[frames.has_pixels], cube[which[frames.has_pixels]])
    for k in set(which):
        assert len(np.unique(frames.slopes[which == k], axis=0)) == 1
    latest = rtc.latest()
    assert_array_equal(latest.pixels, cube[(latest.number - 1) % 7])


def ring_file(version=1, capacity=2):
    header = struct.pack(
        "=8sII3Q4I8xQ56x", b"AORTCRNG", version, 0, 8, 128, capacity, 0, 0, 0, 0, 1
    )
    with open("ring", "wb") as file:
        file.write(header + struct.pack("=Q56x8s184x", 1, b"an entry"))
    return "ring"


def test_an_entry_overwritten_during_its_copy_is_dropped(monkeypatch):
    ring = Ring(ring_file())
    assert ring.copy(0, 8).tobytes() == b"an entry"
    with open("ring", "r+b") as writer:
        monkeypatch.setattr("aortc._ring._fence", lambda: os.pwrite(writer.fileno(), bytes(8), 128))
        assert ring.copy(0, 8) is None


def test_newer_and_damaged_rings_are_refused():
    with pytest.raises(aortc.Error, match="has version 2"):
        Ring(ring_file(version=2))
    with pytest.raises(aortc.Error, match="does not fit"):
        Ring(ring_file(capacity=3))


@pytest.mark.parametrize(
    "event, kind, message",
    [
        ("boxes", aortc.BoxesChangedError, "other boxes"),
        ("stop", aortc.NoServiceError, "has stopped"),
        ("kill", aortc.NoServiceError, "without stopping"),
    ],
)
def test_rings_that_end_give_the_frames_so_far_and_are_opened_again(
    udp_bench, event, kind, message
):
    running = udp_bench.start()
    rtc = aortc.connect()
    udp_bench.show()
    udp_bench.show()
    feed = rtc._feed()  # so that the reader is on the old rings, whenever its thread starts
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(feed.frames, 10, False, 0, 60)
        if event == "boxes":
            rtc.set("sensor.boxes", BOXES[:1])
        else:
            running.finish() if event == "stop" else running.kill_both()
        with pytest.raises(kind, match=message) as caught:
            reading.result()
    assert_array_equal(caught.value.frames.slopes, [SLOPES, SLOPES])
    if event != "boxes":
        with pytest.raises(aortc.NoServiceError):
            rtc.latest()
        udp_bench.start()
    udp_bench.show()
    frame = rtc.latest()
    assert (frame.number, frame.record) == (3, 0)
    assert_array_equal(frame.slopes, SLOPES[::2] if event == "boxes" else SLOPES)


@pytest.mark.slow
def test_silence_lasts_as_long_as_the_camera_may_take(udp_bench):
    udp_bench.start("camera.timeout_ms=100")
    with pytest.raises(aortc.TimedOutError, match="no frame") as caught:
        aortc.connect().frames(5)
    assert len(caught.value.frames) == 0


def test_each_devices_part(service, tmp_path):
    service(several(tmp_path))
    rtc, noise = aortc.connect(), Noise()
    rtc.set("mirror.stage.flat", [0.25, -0.5])
    rtc.open_loop()
    with aortc.Bench(rtc, noise) as bench:
        bench.step(5)
    frames = rtc.frames(5, pixels=True, start=0)
    assert_array_equal(frames.pixels_of("big"), noise.big)
    assert_array_equal(frames.pixels_of("Small"), noise.small)
    pupils = np.array(noise.small)[:, ::2, ::2].reshape(5, 4)
    assert_allclose(frames.slopes_of("small"), pupils / pupils.sum(1, keepdims=True), rtol=1e-5)
    assert_array_equal(frames.slopes_of("big"), frames.slopes[:, :8])
    assert_array_equal(rtc.latest().commands_of("stage"), [0.25, -0.5])
    assert_array_equal(noise.shapes[-1], [0, 0, 0, 0.25, -0.5])
    assert rtc.get("sensor.big.boxes").shape == (4, 4)
    with pytest.raises(aortc.InputError, match="'dm', 'stage'"):
        frames.commands_of("woofer")
