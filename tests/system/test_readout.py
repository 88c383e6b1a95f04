"""camera.pixel_map, and the command that makes maps."""

import json

import numpy as np
import pytest
from astropy.io import fits
from conftest import ENGINES, ROOT
from udp_bench import FLAT, FRAME, GAIN, MATRIX, SLOPES, configuration, save_arrays

# The raw frame is 20 wide and 7 high, so twelve of its pixels go unused.
MAP = np.random.default_rng(1).permutation(140)[: FRAME.size].reshape(FRAME.shape)
MAPPED = ("camera.pixel_map=map.npy", "camera.width=20", "camera.height=7")
RAW = np.full((7, 20), 60000, "<u2")
RAW.flat[MAP] = FRAME


def options(*pairs):
    return [word for pair in pairs for word in ("--set", pair)]


@pytest.fixture
def folder(tmp_path):
    save_arrays(tmp_path)
    np.save(tmp_path / "map.npy", MAP)
    (tmp_path / "bench.ini").write_text(configuration())
    return tmp_path


def test_the_shipped_maps_are_the_commands_and_the_cameras(aortc, tmp_path):
    # An OCAM2's outputs as its users' scripts take them apart.
    outputs = np.arange(121 * 528).reshape(121, 66, 8)[1:, 6:].transpose(2, 0, 1)
    top = [outputs[0, :, ::-1], outputs[1], outputs[2, :, ::-1], outputs[3]]
    bottom = [outputs[7, ::-1, ::-1], outputs[6, ::-1], outputs[5, ::-1, ::-1], outputs[4, ::-1]]
    rows = np.arange(240 * 240).reshape(240, 240)
    for order, name, raw_size, expected in [
        ("ocam2", "ocam2", (528, 121), np.block([top, bottom])),
        ("middle-out", "middle-out-240", (240, 240), np.vstack([rows[-2::-2], rows[1::2]])),
    ]:
        done = aortc("pixel-map", order, "--width", 240, "--out", f"{name}.npy", "--json")
        said = json.loads(done.stdout)
        assert (said["raw_width"], said["raw_height"]) == raw_size
        assert np.array_equal(np.load(tmp_path / f"{name}.npy"), expected)
        assert np.array_equal(fits.getdata(ROOT / f"examples/pixel-maps/{name}.fits"), expected)
    assert "--force" in aortc("pixel-map", "ocam2", "--out", "ocam2.npy", status=2).stderr
    assert "--width" in aortc("pixel-map", "middle-out", "--out", "m.npy", status=2).stderr
    assert "ocam2" in aortc("pixel-map", "spiral", "--out", "m.npy", status=2).stderr


@pytest.mark.parametrize("engine", ENGINES)
def test_the_loop_and_its_clients_see_the_true_image(udp_bench, folder, aortc, engine):
    dark = np.zeros(FRAME.shape)
    dark[0, 0] = 7
    np.save(folder / "dark.npy", dark)
    raw = RAW.copy()
    raw.flat[MAP[0, 0]] = 7
    running = udp_bench.start(*MAPPED, "sensor.dark=dark.npy", f"compute.engine={engine}")
    status = running.status()
    assert (status["height"], status["width"]) == FRAME.shape
    assert running.get("camera.width") == 20
    running.ask("close")
    udp_bench.send_frame(raw)
    np.testing.assert_allclose(udp_bench.receive().values, FLAT - GAIN * MATRIX @ SLOPES, atol=1e-6)


def test_a_recording_and_raw_frames_replay_alike(folder, service, aortc):
    np.save(folder / "raw.npy", RAW)
    camera = "[camera]\ndriver = file\npath = raw.npy\npixel_map = map.npy\nwidth = 20\n"
    service(camera + "[sensor]\nboxes = boxes.npy\n[mirror]\ndriver = null\n")
    aortc("record", "--frames", 2, "--pixels", "--out", "live.fits")
    assert np.array_equal(fits.getdata(folder / "live.fits", "PIXELS"), [FRAME, FRAME])
    for frames in ("live.fits", "raw.npy"):
        aortc("replay", "bench.ini", frames, "--out", "again.fits", "--force")
        assert np.array_equal(fits.getdata(folder / "again.fits", "SLOPES")[0], SLOPES)


def changed(value):
    indices = MAP.astype(float)
    indices[3, 5] = value
    return indices


@pytest.mark.parametrize(
    ("indices", "cause"),
    [
        (MAP.ravel(), "(128,)"),
        (changed(140), "from 0"),
        (changed(-1), "row 3, column 5 has -1"),
        (changed(2.5), "2.5"),
        (changed(np.nan), "nan"),
        (changed(MAP[0, 1]), "row 0, column 1 and row 3, column 5"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(folder, aortc, indices, cause):
    np.save(folder / "map.npy", indices)
    said = aortc("check", "bench.ini", *options(*MAPPED), status=2).stderr
    assert "camera.pixel_map" in said and "map.npy" in said and cause in said


def test_a_dark_of_the_raw_frame_is_refused(folder, aortc):
    np.save(folder / "dark.npy", RAW)
    done = aortc("check", "bench.ini", *options(*MAPPED, "sensor.dark=dark.npy"), status=2)
    assert "(8, 16)" in done.stderr
