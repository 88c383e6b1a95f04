"""Recordings as AOT files, read back by aotpy."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal
from running import wait_for
from scripting import ELSEWHERE, SIM, STILL, Noise, calibrate_simulator, several

import aortc

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("scripted")]


def exported(recording, **options):
    import aotpy

    aortc.export_aot(recording, "aot.fits", overwrite=True, **options)
    return aotpy.AOSystem.read_from_file("aot.fits")


def test_several_sensors_and_mirrors(service, tmp_path):
    service(several(tmp_path))
    rtc = aortc.connect()
    rtc.close_loop()
    with aortc.Bench(rtc, Noise()) as bench, ThreadPoolExecutor() as pool:
        recording = pool.submit(rtc.run, "record", frames=12, out="run.fits", pixels=True)
        while not recording.done():
            bench.step()
    assert recording.result()["pixels_lost"] == 0
    run = rtc.frames(12, start=fits.getdata("run.fits", "FRAMES")["RECORD"][0])
    system = exported("run.fits", metres_per_command={"DM": 2e-6}, name="Bench", ao_mode="MCAO")

    assert (system.name, system.ao_mode) == ("Bench", "MCAO")
    assert "control.leak = 0.125" in unquote(system.config)
    dates = [system.date_beginning.timestamp(), system.date_end.timestamp()]
    assert_allclose(dates, run.time[[0, -1]], rtol=0, atol=2e-6)
    big, small = system.wavefront_sensors
    kinds = [(type(each).__name__, each.uid, each.n_valid_subapertures) for each in (big, small)]
    assert kinds == [("ShackHartmann", "sensor.big", 4), ("Pyramid", "sensor.small", 1)]
    assert_array_equal(big.measurements.data[:, 0], run.slopes[:, :4])
    assert_array_equal(big.measurements.data[:, 1], run.slopes[:, 4:8])
    assert_array_equal(small.measurements.data, run.slopes[:, 8:, None])
    assert (big.measurements.unit, small.measurements.unit, small.dimensions) == ("pix", None, 4)
    assert_array_equal(
        small.detector.pixel_intensities.data, fits.getdata("run.fits", "PIXELS")[:, :4, 16:]
    )
    assert big.detector.pixel_intensities.unit == "adu"
    loops = {(each.input_sensor.uid, each.commanded_corrector.uid): each for each in system.loops}
    dm, stage = loops["sensor.big", "mirror.dm"], loops["sensor.small", "mirror.stage"]
    assert len(loops) == 4 and [each.n_valid_actuators for each in system.wavefront_correctors] == [
        3,
        2,
    ]
    assert_allclose(dm.commands.data, 2e-6 * run.commands[:, :3], rtol=1e-6)
    assert_array_equal(stage.commands.data, run.commands[:, 3:])
    assert (dm.commands.unit, stage.commands.unit, dm.closed, dm.delay) == ("m", None, True, 2)
    assert dm.time_filter_num.data.tolist() == [[0.5]]
    assert dm.time_filter_den.data.tolist() == [[1, -0.875]]
    assert dm.framerate == pytest.approx(11 / (run.time[-1] - run.time[0]))
    assert dm.control_matrix is None  # not from a set, so it may have changed since
    for time in (dm.time, stage.commands.time, small.measurements.time):
        assert_array_equal(time.timestamps, run.time)
        assert_array_equal(time.frame_numbers, run.number)


@pytest.mark.filterwarnings("ignore:File may have been truncated")
def test_a_calibrated_loop_has_its_matrices_and_a_trip_its_last_pixels(service):
    service(SIM, *STILL, *ELSEWHERE)
    rtc = aortc.connect()
    calibrate_simulator(rtc)
    rtc.close_loop()
    Path("run.fits").write_text("old")
    with pytest.raises(aortc.InputError, match="run.fits"):
        rtc.run("record", frames=30, out="run.fits")
    rtc.run("record", frames=30, out="run.fits", overwrite=True)
    (loop,) = exported("run.fits", metres_per_command=3.5e-6).loops
    slopes, commands = loop.input_sensor.measurements.data, loop.commands.data.astype(float)
    steps = commands[1:] + loop.time_filter_den.data[0, 1] * commands[:-1]
    product = np.einsum("ads,tds->ta", loop.control_matrix.data, slopes[1:])
    assert_allclose(steps, -loop.time_filter_num.data[0, 0] * product, atol=1e-3 * steps.std())
    interaction = rtc.get("control.interaction")
    assert_allclose(loop.interaction_matrix.data[:, 1], np.split(interaction, 2)[1] / 3.5e-6, 1e-6)
    assert_array_equal(loop.input_sensor.ref_measurements.data.ravel(), rtc.get("sensor.reference"))
    assert_array_equal(loop.input_sensor.detector.dark.data, rtc.get("sensor.dark"))

    rtc.set("trip.min_light", 1e9)
    trip = wait_for(lambda: sorted(Path("trips").glob("trip-*.fits")))[0]
    with pytest.warns(UserWarning, match="only part"):
        (loop,) = exported(trip).loops
    table, pixels = fits.getdata(trip, "FRAMES"), loop.input_sensor.detector.pixel_intensities
    assert not loop.closed and len(pixels.data) < len(table)
    assert_array_equal(pixels.time.frame_numbers, table["FRAME"][table["PLANE"] >= 0])

    Path("short.fits").write_bytes(Path("run.fits").read_bytes()[:20000])
    before = Path("aot.fits").read_bytes()
    for bad in ("missing.fits", SIM, "calibration/current/control.fits", "short.fits", "aot.fits"):
        with pytest.raises(aortc.InputError):
            aortc.export_aot(bad, "aot.fits", overwrite=True)
    with pytest.raises(aortc.InputError, match="metres_per_command"):
        aortc.export_aot("run.fits", "new.fits", metres_per_command={"woofer": 1})
    with pytest.raises(aortc.InputError, match="overwrite=True"):
        aortc.export_aot("run.fits", "aot.fits")
    with pytest.raises(aortc.InputError, match="calibration set"):
        aortc.export_aot("run.fits", "calibration/current/dark.fits", overwrite=True)
    damaged = Path("damaged.fits")
    with fits.open("run.fits") as run:
        run.writeto(damaged, checksum=True)
    aortc.export_aot(damaged, "intact.fits")
    damaged.write_bytes(damaged.read_bytes().replace(b"closed", b"closef", 1))
    with pytest.raises(aortc.InputError, match="checksum"):
        aortc.export_aot(damaged, "new.fits")
    assert Path("aot.fits").read_bytes() == before
