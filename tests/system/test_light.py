"""The light of several sensors, and a frame's way to the pixel ring."""

import numpy as np
import pytest
import udp_bench as small
from astropy.io import fits
from running import wait_for

SENSORS = """\
[sensor.spots]
boxes = spots.npy
[sensor.pupils]
type = pyramid
boxes = pupils.npy
"""


@pytest.mark.parametrize("fading", ["spots", "pupils"])
def test_either_sensor_losing_its_light_is_a_loss(udp_bench, tmp_path, fading):
    np.save(tmp_path / "spots.npy", [[0, 0, 4, 4], [4, 0, 4, 4]])
    np.save(tmp_path / "pupils.npy", [[8 + i, 0, 1, 1] for i in range(8)])  # two places
    np.save(tmp_path / "matrix.npy", np.zeros((small.ACTUATORS, 8)))
    udp_bench.config = udp_bench.config.replace("[sensor]\nboxes = boxes.npy\n", SENSORS)
    frame = np.full_like(small.FRAME, 100)
    service = udp_bench.start("trip.light_ms=600000")

    def show(pixels):
        udp_bench.send_frame(pixels)
        wait_for(lambda: service.status()["frames"] == udp_bench.number, "the frame to be used")

    service.ask("close")
    show(frame)
    assert service.status()["light"] == 4 * 100  # a place has a quarter of a box's pixels
    frame[:, slice(0, 8) if fading == "spots" else slice(8, 16)] = 10
    show(frame)
    status = service.status()
    assert (status["state"], status["light"]) == ("hold", 160 if fading == "spots" else 40)
    assert "10%" in status["held"]
    service.set("trip.light_ms", 0)
    wait_for(lambda: service.status()["state"] == "fault", "the loss to become a fault")


def test_a_frame_of_odd_rows_is_copied_and_counted_whole(service, aortc, tmp_path):
    frame = np.random.default_rng(1).integers(0, 256, (203, 131), "u1")
    np.save(tmp_path / "frame.npy", frame)
    service(
        "[camera]\ndriver = file\npath = frame.npy\nsaturation = 200\n[compute]\nengine = cpu\n"
    )
    aortc("record", "--frames", 2, "--pixels", "--out", "out.fits")
    with fits.open(tmp_path / "out.fits", memmap=False) as hdus:
        assert (hdus["PIXELS"].data == frame).all()
        assert (hdus["FRAMES"].data["SATURATED"] == (frame >= 200).sum()).all()
