"""Each sensor's keys go through `aortc replay`, and are compared with sensor_reference.py."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from conftest import ENGINES
from reference import System, assert_commands_match, assert_slopes_match, commands_of
from sensor_reference import Sensor, slopes_of

HEIGHT, WIDTH, FRAMES, ACTUATORS = 48, 100, 6, 21
PITCH = 12
BOXES = np.array([[x, y, PITCH, PITCH] for y in range(0, 48, PITCH) for x in range(0, 48, PITCH)])
BOXES[3], BOXES[6] = [37, 2, 9, 7], [24, 13, 12, 10]
CENTRES, DIAMETER = [(62.5, 11.5), (86.5, 12.5), (61.5, 35.5), (87.5, 34.5)], 19
CAMERA = f"[camera]\ndriver = udp\nlisten = 127.0.0.1:50001\nwidth = {WIDTH}\nheight = {HEIGHT}\n"


def pupil_pixels(obscuration=0.0):
    y, x = np.indices((HEIGHT, WIDTH))
    radius = np.hypot(x - CENTRES[0][0], y - CENTRES[0][1]) / (DIAMETER / 2)
    inside = (radius <= 1) & (radius >= obscuration)
    first = np.column_stack([x[inside], y[inside], np.ones((inside.sum(), 2), int)])
    return np.vstack([first + [*np.subtract(each, CENTRES[0]), 0, 0] for each in CENTRES]).astype(
        int
    )


def spots(shifts):
    """Spots that are elongated along a diagonal, one near the middle of each box."""
    y, x = np.indices((HEIGHT, WIDTH))
    image = np.zeros((HEIGHT, WIDTH))
    for (left, top, width, height), (dx, dy) in zip(BOXES, shifts, strict=True):
        u, v = x - left - (width - 1) / 2 - dx, y - top - (height - 1) / 2 - dy
        image += 2000 * np.exp(-((u + v) ** 2) / 12 - (u - v) ** 2 / 4)
    return image


def make_bench():
    """Spots on the left and pupils on the right. One box is unlit, and one frame."""
    random = np.random.default_rng(7)
    shape = (HEIGHT, WIDTH)
    dark = random.uniform(90, 110, shape).astype("f4")
    frames = np.array([spots(random.uniform(-2, 2, (len(BOXES), 2))) for _ in range(FRAMES)])
    frames[:, :, 50:] = random.uniform(100, 900, (FRAMES, HEIGHT, 50))
    frames *= random.uniform(0.5, 2, (FRAMES, 1, 1))
    frames[:, 36:, :12] = frames[3] = 0
    frames += dark + random.normal(0, 3, frames.shape)
    bad_pixels = random.random(shape) < 0.02
    frames[:, bad_pixels] = 60000
    flat_field = random.uniform(0.8, 1.2, shape).astype("f4")
    common = {"dark": dark, "flat_field": flat_field, "bad_pixels": bad_pixels, "threshold": 5}
    centroid = Sensor(BOXES, min_flux=300, **common)
    pyramid = Sensor(pupil_pixels(), "pyramid", "slopes", min_flux=50, **common)
    still = spots(np.zeros((len(BOXES), 2))).astype("f4")
    return frames.astype("u2"), {
        "plain": centroid,
        "relative": replace(centroid, relative_threshold=0.25),
        "brightest": replace(centroid, brightest=9),
        "weighted": replace(centroid, weights=still / 2000, relative_threshold=0.1, brightest=30),
        "correlation": replace(centroid, method="correlation", correlation_image=still, search=3),
        "slopes": pyramid,
        "pixels": replace(pyramid, method="pixels"),
    }


FRAMES_SEEN, SENSORS = make_bench()


def write_section(folder, name, keys):
    lines = [f"[{name}]"]
    for key, value in keys.items():
        if isinstance(value, np.ndarray):
            np.save(folder / f"{name}.{key}.npy", value)
            value = f"{name}.{key}.npy"
        lines += [] if value is None else [f"{key} = {value}"]
    return "\n".join(lines) + "\n"


@pytest.fixture
def compare(tmp_path, aortc):
    """Gives each sensor a reference and offsets. `keys` replace those of the first."""

    def run(sensors, engine="cpu", **keys):
        random, text, expected = np.random.default_rng(2), CAMERA, []
        for name, sensor in sensors.items():
            count = slopes_of(sensor, FRAMES_SEEN[:1]).shape[1]
            reference, offsets = random.uniform(-0.1, 0.1, (2, count)).astype("f4")
            whole = replace(sensor, reference=reference, slope_offsets=offsets)
            expected.append(slopes_of(whole, FRAMES_SEEN))
            text += write_section(tmp_path, name, vars(whole) | keys)
            keys = {}
        expected = np.hstack(expected)
        matrix = random.normal(0, 0.01, (ACTUATORS, expected.shape[1])).astype("f4")
        text += write_section(tmp_path, "control", {"matrix": matrix})
        (tmp_path / "bench.ini").write_text(text + f"[compute]\nengine = {engine}\n")
        np.save(tmp_path / "frames.npy", FRAMES_SEEN)
        aortc("replay", "bench.ini", "frames.npy", "--out", "out.fits", "--force")
        with fits.open(tmp_path / "out.fits", memmap=False) as hdus:
            slopes, commands = hdus["SLOPES"].data, hdus["COMMANDS"].data
        assert_slopes_match(slopes, expected)
        assert (slopes[expected == 0] == 0).all() and expected[0].any() and not expected[3].any()
        assert_commands_match(commands, commands_of(System(None, matrix, min=-1, max=1), expected))

    return run


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("method", SENSORS)
def test_each_method(compare, method, engine):
    compare({"sensor": SENSORS[method]}, engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_sensors_of_every_kind_share_a_camera(compare, engine):
    top, bottom = BOXES[:8], BOXES[8:]
    sensors = {
        "sensor.pyramid": replace(SENSORS["slopes"], dark=SENSORS["slopes"].dark + 40, threshold=0),
        "sensor.scene": replace(SENSORS["correlation"], boxes=bottom, flat_field=None),
        "sensor": replace(SENSORS["weighted"], boxes=top, threshold=12),
        "sensor.again": replace(SENSORS["correlation"], boxes=top, search=1),
    }
    compare(sensors, engine)


def test_pupils_are_drawn_from_their_keys(compare):
    centres = "  ".join(f"{x},{y}" for x, y in CENTRES)
    keys = {"pupils": centres, "pupil_diameter": DIAMETER, "pupil_obscuration": 0.3}
    sensor = replace(SENSORS["slopes"], boxes=pupil_pixels(0.3))
    compare({"sensor": sensor}, boxes=None, method=None, **keys)


PYRAMID = {"type": "pyramid"}
ONES = np.ones((HEIGHT, WIDTH))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"search": 2}, "sensor.search: has no effect with sensor.method = centroid"),
        ({"method": "correlation", "weights": ONES}, "sensor.weights: has no effect"),
        ({"method": "pixels"}, "pixels is not a method of a shack-hartmann sensor"),
        ({"pupil_diameter": 9}, "has no effect with sensor.type = shack-hartmann"),
        ({"weights": -ONES}, "no weight may be negative"),
        ({"weights": ONES * 0}, "every weight is 0"),
        ({"weights": ONES * np.inf}, "sensor.weights.npy: "),
        ({"bad_pixels": ONES.T}, "it is transposed"),
        ({"boxes": BOXES, "slope_offsets": np.ones(3)}, "but (32,) is needed"),
        ({"relative_threshold": 20}, "out of range"),
        (PYRAMID | {"brightest": 4}, "has no effect with sensor.type = pyramid"),
        (PYRAMID | {"grid": 4}, "has no effect with sensor.type = pyramid"),
        (PYRAMID | {"boxes": BOXES}, "a pyramid's are single pixels"),
        (PYRAMID | {"boxes": pupil_pixels()[1:]}, "from each of its four pupils"),
        (PYRAMID | {"pupils": "1,2 3,4 5,6 7,8"}, "has no effect without sensor.pupil_diameter"),
        (PYRAMID | {"pupil_diameter": 9, "pupils": "1,2 3,4"}, "sensor.pupils: it has 4 numbers"),
        (PYRAMID | {"pupil_diameter": 9, "pupils": "9,9 " * 4}, "lie only 0 px apart"),
        (PYRAMID | {"pupil_diameter": 30}, "do not fit in the 100 x 48 frame"),
        (PYRAMID | {"pupil_diameter": 9, "boxes": BOXES}, "keep one of the two"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, aortc, keys, words):
    (tmp_path / "bench.ini").write_text(CAMERA + write_section(tmp_path, "sensor", keys))
    assert words in aortc("check", "bench.ini", status=2).stderr


def test_overlapping_sensors_must_agree(tmp_path, aortc):
    sections = write_section(tmp_path, "sensor.a", {"boxes": BOXES, "dark": ONES})
    sections += write_section(tmp_path, "sensor.b", {"boxes": BOXES[:1]})
    (tmp_path / "bench.ini").write_text(CAMERA + sections)
    assert "sensor.a.dark" in aortc("check", "bench.ini", status=2).stderr


def test_a_replay_of_correlation_needs_its_image(tmp_path, aortc):
    keys = {"boxes": BOXES, "method": "correlation"}
    (tmp_path / "bench.ini").write_text(CAMERA + write_section(tmp_path, "sensor", keys))
    np.save(tmp_path / "frames.npy", FRAMES_SEEN)
    done = aortc("replay", "bench.ini", "frames.npy", "--out", "out.fits", status=2)
    assert "sensor.correlation_image" in done.stderr
