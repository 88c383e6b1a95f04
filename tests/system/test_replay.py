"""Frames go through `aortc replay`, and the recording is compared with reference.py.

Starting CUDA takes a second or two, so the GPU engines see each pixel type once and not in every
combination.
"""

import json
import os
import time
from urllib.parse import unquote

import numpy as np
import pytest
from astropy.io import fits
from conftest import ENGINES
from reference import (
    System,
    assert_commands_match,
    assert_slopes_match,
    commands_of,
    moments,
    slopes_of,
)

SECTIONS = {
    "sensor": ["boxes", "dark", "flat_field", "reference", "threshold", "min_flux"],
    "control": ["matrix", "gain", "leak"],
    "mirror": ["flat", "min", "max", "max_step"],
}
PIXEL_RANGES = {"u1": (0, 255), "u2": (0, 65535), "i2": (-9000, 32767), "f4": (-50, 900)}


def write_system(folder, system, shape, engine="cpu"):
    lines = ["[camera]", "driver = udp", "listen = 127.0.0.1:50001"]
    lines += [f"height = {shape[0]}", f"width = {shape[1]}", "[compute]", f"engine = {engine}"]
    for section, keys in SECTIONS.items():
        lines.append(f"[{section}]")
        for key in keys:
            value = getattr(system, key)
            if isinstance(value, np.ndarray):
                np.save(folder / f"{key}.npy", value)
                value = f"{key}.npy"
            if value is not None:
                lines.append(f"{key} = {value}")
    lines.append(f"actuators = {len(system.matrix)}")
    (folder / "bench.ini").write_text("\n".join(lines) + "\n")


@pytest.fixture
def replay(tmp_path, aortc):
    """Gives the recorded slopes and commands. `path` names a file that holds the frames."""

    def run(system, frames, engine="cpu", path=None):
        write_system(tmp_path, system, frames.shape[1:], engine)
        np.save(tmp_path / "frames.npy", frames)
        done = aortc("replay", "bench.ini", path or "frames.npy", "--out", "out.fits", "--force")
        assert f"engine {engine} " in done.stderr.replace(":", " ").replace(",", " ")
        (tmp_path / "matrix.npy").unlink()  # pytest keeps its folders, and this can be 300 MB
        with fits.open(tmp_path / "out.fits", memmap=False) as hdus:
            return hdus["SLOPES"].data, hdus["COMMANDS"].data

    return run


@pytest.fixture
def compare(replay):
    def run(system, frames, engine="cpu", path=None):
        slopes, commands = replay(system, frames, engine, path)
        expected = slopes_of(system, frames)
        assert_slopes_match(slopes, expected)
        assert (slopes[expected == 0] == 0).all()
        assert_commands_match(commands, commands_of(system, expected), system.flat)
        return commands

    return run


def random_matrix(random, actuators, boxes):
    matrix = random.random((actuators, 2 * len(boxes)), np.float32)
    matrix -= 0.5
    matrix *= 2 / len(boxes) ** 0.5
    return matrix


def random_case(shape, boxes, actuators, kind, count=5):
    """A system with every calibration in use, and frames that span the pixel type's range."""
    random = np.random.default_rng(1)
    low, high = PIXEL_RANGES[kind]
    span = high - low
    frames = (low + span * random.random((count, *shape)) ** 3).astype(kind)
    system = System(
        boxes,
        random_matrix(random, actuators, boxes),
        dark=(low + span * random.uniform(0, 0.05, shape)).astype("f4"),
        flat_field=random.uniform(0.7, 1.3, shape).astype("f4"),
        reference=random.uniform(-0.5, 0.5, 2 * len(boxes)).astype("f4"),
        flat=random.uniform(-0.1, 0.1, actuators).astype("f4"),
        threshold=span / 64,
        gain=0.35,
        leak=0.05,
    )
    # Some boxes are to be too faint, and none so near the line that rounding decides.
    fluxes = np.sort(moments(system, frames)[0], axis=None)
    faint = fluxes[len(fluxes) // 20 : len(fluxes) // 10 + 2]
    gap = np.diff(faint).argmax()
    system.min_flux = float(faint[gap : gap + 2].mean())
    return system, frames


def grid(side, box, count):
    """The `count` boxes nearest to the middle of a square frame, row by row."""
    y, x = np.mgrid[0:side:box, 0:side:box].reshape(2, -1)
    radius = np.hypot(x + (box - side) / 2, y + (box - side) / 2)
    kept = np.sort(np.argsort(radius, kind="stable")[:count])
    assert len(kept) == count
    return np.column_stack([x[kept], y[kept], np.full((count, 2), box)])


def scattered(shape, count, smallest, largest):
    """Boxes in no order, overlapping as they fall, with one in the first and the last corner."""
    random = np.random.default_rng(2)
    sizes = random.integers(smallest, largest + 1, (count, 2))
    room = np.array(shape[::-1]) - sizes
    corners = random.integers(0, room + 1)
    corners[-1], corners[0] = 0, room[0]
    return np.hstack([corners, sizes])


def small_case(kind="u2", count=5):
    return random_case((48, 48), grid(48, 8, 32), 23, kind, count)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["sh_mmirs_ref", "sh_f5_ref", "sh_f5_sky", "sh_f9_hex_ref"])
@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
def test_telescope_frames(shared, compare, name, engine):
    path = shared / "samples" / f"{name}.fits"
    frame = fits.getdata(path)
    spots = json.loads((shared / "samples/spots.json").read_text())[path.name]
    side = int(min(spots["pitch"]))
    corners = np.rint(np.array(spots["spots_xy"]) - (side - 1) / 2).astype(int)
    corners = corners.clip(0, np.array(frame.shape[::-1]) - side)
    boxes = np.hstack([corners, np.full_like(corners, side)])
    background = np.median(frame)
    system = System(
        boxes,
        random_matrix(np.random.default_rng(3), 97, boxes),
        dark=np.full(frame.shape, background, "f4"),
        threshold=float(np.rint(np.median(np.abs(frame - background)))),
    )
    assert len(boxes) > 100 and (moments(system, frame[None])[0] > 0).all()
    compare(system, frame[None], engine, path)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "side, box, slopes, actuators",
    [
        pytest.param(128, 8, 416, 241, id="lab"),
        pytest.param(240, 6, 2480, 1377, id="xao"),
        pytest.param(480, 6, 9232, 5316, id="elt", marks=pytest.mark.slow),
        pytest.param(720, 6, 19080, 4092, id="mcao", marks=pytest.mark.slow),
    ],
)
def test_standard_sizes(compare, side, box, slopes, actuators, engine):
    compare(*random_case((side, side), grid(side, box, slopes // 2), actuators, "u2"), engine)


AWKWARD = {  # the frame's shape, then boxes, their least and greatest side, and actuators
    "one box": ((7, 5), 1, 3, 5, 3),
    "primes and odd widths": ((67, 101), 131, 7, 7, 53),
    "mixed sizes": ((93, 75), 89, 2, 32, 37),
    "2 px": ((31, 33), 211, 2, 2, 17),
    "32 px": ((130, 161), 13, 32, 32, 257),
}


@pytest.mark.parametrize(
    "name, kind, engine",
    [(name, kind, "cpu") for name in AWKWARD for kind in PIXEL_RANGES]
    + [
        pytest.param(name, kind, engine, marks=pytest.mark.gpu)
        for name, kind in zip(AWKWARD, ["u2", "u1", "f4", "i2", "u2"], strict=True)
        for engine in ("cuda", "cuda-launch")
    ],
)
def test_awkward_shapes(compare, name, kind, engine):
    shape, count, smallest, largest, actuators = AWKWARD[name]
    boxes = scattered(shape, count, smallest, largest)
    compare(*random_case(shape, boxes, actuators, kind), engine)


def test_an_example_worked_out_on_paper(compare):
    """Pins the reference too: one lit pixel, 1.5 right of the centre and 1 above it."""
    frames = np.zeros((2, 5, 8), "u1")
    frames[:, 1, 5] = 9
    system = System(np.array([[2, 1, 4, 3], [0, 0, 2, 2]]), np.eye(4), gain=0.5, leak=0.25)
    first = np.array([-0.75, 0, 0.5, 0])
    np.testing.assert_allclose(compare(system, frames), [first, 1.75 * first], atol=1e-6)


@pytest.mark.parametrize("max_step", [None, 0.03125])
def test_limits_and_anti_windup(compare, max_step):
    system, frames = small_case()
    system.min, system.max, system.max_step = -0.25, 0.125, max_step
    # A steady error drives actuators into the limits; they must leave as soon as it changes.
    frames = np.repeat(frames, 20, axis=0)
    commands = compare(system, frames).astype("f8")
    assert commands.min() == system.min and commands.max() == system.max
    if max_step:
        largest = np.abs(np.diff(commands, axis=0, prepend=system.flat[None])).max()
        assert 0.999 * max_step < largest <= max_step


@pytest.mark.parametrize("engine", ENGINES)
def test_pixels_that_are_not_finite(replay, engine):
    system, frames = small_case("f4", count=6)
    x, y, width, height = system.boxes[7]
    frames[1, y + 2, x + 3] = np.nan
    frames[2, y : y + height, x : x + width] = np.nan
    frames[3, y + 2, x + 3] = np.inf
    frames[4, y + 2, x + 3] = -np.inf
    slopes, commands = replay(system, frames, engine)
    # NaN and -inf are no light, and the rest goes on as if the infinite frame had never come.
    unlit = np.where(np.isfinite(frames), frames, -1e6)
    expected = slopes_of(system, np.delete(unlit, 3, axis=0))
    assert_slopes_match(np.delete(slopes, 3, axis=0), expected)
    assert_commands_match(
        np.delete(commands, 3, axis=0), commands_of(system, expected), system.flat
    )
    assert_commands_match(commands, commands_of(system, slopes_of(system, frames)), system.flat)
    assert (commands[3] == commands[2]).all()


@pytest.mark.parametrize("check", [assert_slopes_match, assert_commands_match])
@pytest.mark.parametrize("wrong", [np.nan, np.inf, 1.0002])
def test_the_comparison_can_fail(check, wrong):
    right, spoilt = np.ones((3, 4)), np.ones((3, 4))
    spoilt[1, 2] = wrong
    check(right, right)
    with pytest.raises(AssertionError):
        check(spoilt, right)
    if np.isnan(wrong):
        with pytest.raises(AssertionError):
            check(spoilt, spoilt)


def test_the_recording_as_astropy_reads_it(tmp_path, aortc):
    system, frames = small_case(count=3000)
    write_system(tmp_path, system, frames.shape[1:])
    fits.writeto(tmp_path / "frames.fits", frames)
    name = 'Jürgen\'s "best" & 100% ' + "very " * 30 + "dark.npy"
    (tmp_path / "dark.npy").rename(tmp_path / name)
    ini = tmp_path / "bench.ini"
    ini.write_text(ini.read_text().replace("dark.npy", name), encoding="utf-8")
    began = time.time()
    aortc("replay", "bench.ini", "frames.fits", "--out", "run [1].fits")
    with fits.open(tmp_path / "run [1].fits") as hdus:
        hdus.verify("exception")
        header, table = hdus[0].header, hdus["FRAMES"].data
        assert (header["FORMAT"], header["CALIB"]) == (1, "")
        configuration = unquote(header["CONFIG"])
        assert "control.gain = 0.35" in configuration.splitlines() and name in configuration
        expected = slopes_of(system, frames)
        assert_slopes_match(hdus["SLOPES"].data, expected)
        assert_commands_match(hdus["COMMANDS"].data, commands_of(system, expected), system.flat)
        assert len(table) == len(frames) and (np.diff(table["FRAME"]) == 1).all()
        assert began - 1 < table["TIME"].min() < table["TIME"].max() < time.time() + 1
        assert (table["LATENCY"] > 0).all() and set(table["STATE"]) == {"closed"}
        assert len(set(table["GENERATION"])) == 1
        assert (table["SENT"] == 1).all() and (table["CLIPPED"] == 0).all()


def save_truncated(path):
    fits.writeto(path, np.ones((9, 48, 48), "f4"))
    os.truncate(path, 30000)


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.mkdir(), "directory"),
        (os.mkfifo, "pipe"),
        (save_truncated, "truncated"),
        (lambda path: path.write_text("1 2 3\n4 5\n"), "line 2"),
        (lambda path: fits.writeto(path, np.ones(48)), "(48,)"),
        (lambda path: fits.writeto(path, np.ones((2, 2, 48, 48))), "(2, 2, 48, 48)"),
        (lambda path: fits.writeto(path, np.ones((2, 48, 47))), "47"),
    ],
)
def test_bad_frames_leave_the_output_alone(tmp_path, aortc, make, cause):
    system, frames = small_case()
    write_system(tmp_path, system, frames.shape[1:])
    make(tmp_path / "frames")
    (tmp_path / "out.fits").write_text("last night")
    before = sorted(os.listdir(tmp_path))
    assert cause in aortc("replay", "bench.ini", "frames", "--out", "out.fits", status=2).stderr
    assert (tmp_path / "out.fits").read_text() == "last night"
    assert sorted(os.listdir(tmp_path)) == before
