"""`aortc spots` on frames whose truth is known, and on real ones."""

import json
import os

import frames as f
import numpy as np
import pytest
from astropy.io import fits
from frames import Lenslets, Pyramid

SEEDS = range(int(os.environ.get("AORTC_SPOT_SEEDS", "1")))

LENSLETS = {
    "plain": Lenslets(),
    "no noise": Lenslets(noise=0),
    "pitch 4": Lenslets(pitch=4, size=0.2, across=16),
    "pitch 4, filling the chip": Lenslets(pitch=4, size=0.2, across=20, square_pupil=True, chip=1),
    "pitch 4.37, turned": Lenslets(pitch=4.37, size=0.17, across=20, angle=12),
    "pitch 4, one pixel each": Lenslets(pitch=4, size=0.07, across=16),
    "pitch 5, hot pixels": Lenslets(pitch=5.1, size=0.15, across=20, defects=[f.hot_pixels]),
    "pitch 130": Lenslets(pitch=130.4, across=5, size=0.05, angle=3),
    "pitch 100, sharp": Lenslets(pitch=101, across=5, size=0.008, defects=[f.hot_pixels]),
    "2 x 2": Lenslets(pitch=30, across=2, square_pupil=True),
    "3 x 3": Lenslets(pitch=8, across=3, square_pupil=True, jitter=0.02, chip=1.1),
    "7 hexagons": Lenslets(pitch=20, across=3, hexagonal=True),
    "12 around a hole": Lenslets(across=4, square_pupil=True, obscuration=0.5, jitter=0.03),
    "5000": Lenslets(pitch=6, across=80, size=0.15, obscuration=0.28, angle=0.3, chip=1.02),
    "unequal": Lenslets(aspect=1.07, angle=-7),
    "binned one way": Lenslets(aspect=2, across=16),
    "binned the other": Lenslets(pitch=16, aspect=0.5, size=0.07),
    "30 degrees": Lenslets(angle=30),
    "-44 degrees": Lenslets(angle=-44),
    "hexagonal": Lenslets(hexagonal=True, angle=1),
    "hexagonal, fine": Lenslets(pitch=4.6, size=0.17, across=20, hexagonal=True, angle=-21),
    "spiders": Lenslets(across=20, obscuration=0.4, spider=2),
    "cut by the chip": Lenslets(shift=0.4 + 0.3j, angle=5, across=16),
    "overfilled": Lenslets(chip=0.6, across=20, angle=-3),
    "small on the chip": Lenslets(pitch=7, across=7, chip=7, shift=2, defects=[f.hot_pixels]),
    "wide": Lenslets(size=0.3, pitch=20),
    "wide and fine": Lenslets(size=0.28, pitch=4.5, across=16),
    "laser star": Lenslets(pitch=16, across=16, size=0.07, elongation=4),
    "stretched": Lenslets(pitch=20, size=0.06, stretch=4),
    "out of focus": Lenslets(pitch=30, across=8, size=0.04, donut=0.15),
    "saturated": Lenslets(pitch=20, defects=[f.saturation]),
    "ghosts": Lenslets(ghosts=0.35),
    "distorted": Lenslets(across=24, distortion=0.9, chip=1.3),
    "in turbulence": Lenslets(pitch=16, jitter=0.06),
    "tapered": Lenslets(taper=0.3),
    "faint": Lenslets(pitch=16, peak=20),
    "faint and wide": Lenslets(pitch=40, across=8, size=0.12, peak=8),
    "faint, hot pixels": Lenslets(pitch=25, peak=40, defects=[f.hot_pixels, f.cosmic_rays]),
    "sharp, among hot pixels": Lenslets(
        pitch=9.3, size=0.06, defects=[f.hot_pixels, f.cosmic_rays]
    ),
    "a thin ring": Lenslets(across=14, obscuration=0.7),
    "two rows": Lenslets(across=12, square_pupil=True, shift=0.96j),
    "tiny numbers": Lenslets(peak=1e-9, noise=0),
    "amplifiers": Lenslets(defects=[f.amplifiers]),
    "slope and glow": Lenslets(defects=[f.slope, f.glow]),
    "bad columns": Lenslets(defects=[f.bad_columns]),
    "not numbers": Lenslets(defects=[f.not_numbers]),
    "all at once": Lenslets(
        pitch=14.6,
        across=18,
        angle=17,
        hexagonal=True,
        obscuration=0.3,
        spider=1,
        shift=0.2,
        jitter=0.02,
        defects=[f.hot_pixels, f.cosmic_rays, f.amplifiers, f.slope, f.not_numbers],
    ),
}

QUICK = {"pitch 4, filling the chip", "2 x 2", "distorted", "overfilled", "all at once"}

NOTHING = [
    [],
    [f.hot_pixels, f.cosmic_rays],
    [f.glow],
    [f.slope],
    [f.amplifiers],
    [f.stripes],
    [f.stripes, f.glow, f.hot_pixels],
    [f.rows_and_columns],
    [f.plaid],
    [f.stars],
    [f.bad_columns, f.not_numbers],
]

PYRAMIDS = {
    "plain": Pyramid(),
    "small": Pyramid(diameter=12, stray=0.5, separation=1.4, chip=3),
    "large": Pyramid(diameter=200, stray=10),
    "touching": Pyramid(separation=1.03, stray=0.4, diffracted=0.4),
    "far apart": Pyramid(diameter=24, separation=4, chip=8, stray=8),
    "turned": Pyramid(angle=35, chip=3.2),
    "tilted": Pyramid(shares=(1.5, 0.8, 0.9, 0.4)),
    "large obscuration": Pyramid(obscuration=0.55),
    "cut by the chip": Pyramid(chip=2.2),
    "faint": Pyramid(peak=15),
    "defects": Pyramid(
        peak=3000, defects=[f.hot_pixels, f.cosmic_rays, f.amplifiers, f.not_numbers]
    ),
}


def points(pairs):
    return np.array(pairs) @ [1, 1j]


def distances(these, those):
    """From each of these to the nearest of those."""
    return np.concatenate([abs(part[:, None] - those).min(1) for part in np.array_split(these, 16)])


def centres(boxes):
    return points(boxes[:, :2] + (boxes[:, 2:] - 1) / 2)


def coverage(boxes, shape):
    assert (boxes[:, :2] >= 0).all() and (boxes[:, :2] + boxes[:, 2:] <= shape[::-1]).all()
    count = np.zeros(shape, int)
    for x, y, width, height in boxes:
        count[y : y + height, x : x + width] += 1
    return count


@pytest.fixture
def survey(aortc, tmp_path):
    """Gives the figures and the boxes of a file or an array."""

    def run(frame, *options):
        if isinstance(frame, np.ndarray):
            np.save(tmp_path / "frame.npy", frame)
            frame = "frame.npy"
        found = json.loads(aortc("spots", frame, "--json", "--out", "boxes.txt", *options).stdout)
        return found, np.loadtxt(tmp_path / "boxes.txt", int, ndmin=2)

    return run


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "name",
    [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in LENSLETS],
)
def test_spots_and_boxes(survey, name, seed):
    sensor = LENSLETS[name]
    frame, truth = sensor.expose(seed)
    found, boxes = survey(frame)
    spots, pitch = points(found["spots"]), sensor.pitch * min(sensor.aspect, 1)
    height, width = frame.shape
    margin = np.min([truth.real, truth.imag, width - 1 - truth.real, height - 1 - truth.imag], 0)
    inside = truth[margin > 0.4 * pitch]
    assert np.mean(distances(inside, spots) < max(0.1 * pitch, 0.6)) >= 0.97
    assert np.mean(distances(spots, truth) > 0.25 * pitch) <= 0.01
    assert np.median(distances(spots, truth)) < max(0.03 * pitch, 0.3)

    rough = 3 * sensor.jitter / np.sqrt(len(truth)) + 3 * sensor.distortion / sensor.across
    assert found["pitch"] == pytest.approx(np.abs(sensor.steps), abs=0.1 + rough * pitch)
    assert found["angle_deg"] == pytest.approx(sensor.angle, abs=0.2 + np.degrees(rough))
    assert (found["lattice"] == "hexagonal") == sensor.hexagonal

    off_centre = 0.8 + pitch * (0.05 + 4 * sensor.jitter + sensor.distortion / 10)
    assert np.mean(distances(inside, centres(boxes)) < off_centre) >= 0.95
    assert np.mean(distances(centres(boxes), truth) > off_centre) <= 0.01
    assert coverage(boxes, frame.shape).max() == 1 or sensor.distortion
    assert np.median(boxes[:, 2:]) > 0.7 * pitch - 1


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sensor", ["shack-hartmann", "pyramid"])
@pytest.mark.slow
@pytest.mark.parametrize("defects", NOTHING, ids=lambda each: "+".join(d.__name__ for d in each))
def test_a_frame_of_nothing_is_refused(aortc, tmp_path, defects, sensor, seed):
    for k, (side, noise) in enumerate([(160, 3), (48, 3), (100, 0)]):
        np.save(tmp_path / "frame.npy", f.nothing(3 * seed + k, *defects, side=side, noise=noise))
        done = aortc("spots", "frame.npy", "--sensor", sensor, "--out", "boxes.txt", status=1)
        assert ("no pupils" if sensor == "pyramid" else "no spots") in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["frame.npy"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", PYRAMIDS)
def test_pupils(survey, name, seed):
    sensor = PYRAMIDS[name]
    frame, truth = sensor.expose(seed)
    found, boxes = survey(frame, "--sensor", "pyramid")
    assert abs(points(found["pupils"]) - truth).max() < 0.3
    assert found["diameter"] == pytest.approx(sensor.diameter, abs=0.5)
    assert (boxes[:, 2:] == 1).all() and coverage(boxes, frame.shape).max() == 1
    places = points(boxes[:, :2]).reshape(4, -1) - truth[:, None]
    assert abs(places - places[0]).max() < 1.1
    assert np.ptp((places - places[0]).real, axis=1).max() < 1e-9
    assert abs(places).max() < sensor.diameter / 2 + 1.5
    lit = np.pi / 4 * sensor.diameter**2 * (1 - sensor.obscuration**2)
    assert found["valid_pixels"] == places.shape[1] == pytest.approx(lit, rel=0.15)


def test_quad_cells_that_fill_the_chip(survey):
    light = np.tile(np.outer([5, 100, 100, 5], [5, 100, 100, 5]) / 20, (20, 20))
    boxes = survey(np.random.default_rng(1).poisson(light + 10))[1]
    assert boxes.tolist() == [[4 * x, 4 * y, 4, 4] for y in range(20) for x in range(20)]


@pytest.mark.parametrize("shape", ["field stop", "planet", "segments"])
def test_one_box_for_each_image(survey, shape):
    """Not one for each corner of an extended image, nor one for each segment of the pupil."""
    y, x = np.indices((240, 240))
    pitch = 6 if shape == "segments" else 20
    place, within = x // pitch + 1j * (y // pitch), x % pitch + 1j * (y % pitch)
    place, within = (place + 0.5 + 0.5j) * pitch, within - (pitch - 1) / 2 * (1 + 1j)
    segments = 120 + 120j + np.r_[0, 80 * np.exp(1j * np.pi / 3 * np.arange(6))]
    lit = abs(place - 120 - 120j) < 105
    if shape == "segments":
        lit = abs(place[..., None] - segments).min(-1) < 35
    light = {
        "field stop": np.maximum(abs(within.real), abs(within.imag)) < 9,
        "planet": abs(within) < 8,
        "segments": np.exp(-(abs(within) ** 2) / 2),
    }[shape]
    boxes = survey(np.random.default_rng(1).poisson(5000 * light * lit + 10))[1]
    corners = np.argwhere(lit[::pitch, ::pitch])[:, ::-1] * pitch
    assert boxes.tolist() == [[*corner, pitch, pitch] for corner in corners.tolist()]


def test_a_cube_is_averaged_and_a_dark_subtracted(survey, aortc, tmp_path):
    rng = np.random.default_rng(1)
    light, truth = Lenslets(peak=4, noise=0).expose(0)
    dark = rng.normal(500, 50, light.shape)
    cube = dark + rng.normal(light, 5, (60, *light.shape))
    cube[0] = np.nan
    np.save(tmp_path / "dark.npy", dark)
    found, _ = survey(cube, "--dark", "dark.npy")
    assert len(found["spots"]) == len(truth)
    assert distances(points(found["spots"]), truth).max() < 1
    aortc("spots", "frame.npy", status=1)


def test_barely_lit_lenslets_get_no_box_and_a_whole_pitch_is_kept(survey):
    sensor, frame = Lenslets(pitch=7.98), np.zeros((48, 56))
    for k in range(30):
        at = 7.5 + 3.5j + 7.98 * (k % 6 + 1j * (k // 6))
        sensor.add_spot(frame, at, 0, {0: 250, 1: 600}.get(k, 1000))
    every = [[4 + 8 * (k % 6), 8 * (k // 6), 8, 8] for k in range(30)]
    found, boxes = survey(frame)
    assert (found["seen"], found["dim"], found["cut"]) == (30, 1, 0)
    assert boxes.tolist() == every[1:]
    assert survey(frame, "--light-fraction", 0)[1].tolist() == every
    assert survey(frame, "--light-fraction", 0.7)[1].tolist() == every[2:]
    assert survey(frame[:, 5:])[1][5].tolist() == [0, 8, 6, 8]


def test_the_files_that_it_writes(survey, aortc, tmp_path):
    frame, _ = Lenslets().expose(0)
    found, boxes = survey(frame)
    for name, read in [("b.npy", np.load), ("b.fits", fits.getdata)]:
        aortc("spots", "frame.npy", "--out", name)
        np.testing.assert_array_equal(read(tmp_path / name), boxes)
    picture = (tmp_path / found["picture"]).read_bytes()
    zoom = 1024 // frame.shape[1]
    pixels, palette = f.read_png(picture)
    assert pixels.shape == (frame.shape[0] * zoom, frame.shape[1] * zoom)
    assert (palette[pixels[boxes[:, 1] * zoom, boxes[:, 0] * zoom]] == [40, 150, 255]).all()
    assert np.ptp(palette[pixels[0]], axis=1).max() == 0


def test_an_edited_table_and_the_frame_are_never_lost(survey, aortc, tmp_path):
    (tmp_path / "boxes.txt").write_text("1 2 3 4\n")
    survey(Lenslets().expose(0)[0])
    assert (tmp_path / "boxes.txt~").read_text() == "1 2 3 4\n"
    before = (tmp_path / "frame.npy").read_bytes()
    assert "two things" in aortc("spots", "frame.npy", "--out", "./frame.npy", status=2).stderr
    assert (tmp_path / "frame.npy").read_bytes() == before


@pytest.mark.parametrize(
    ("frame", "options", "status", "words"),
    [
        (np.zeros((64, 64)), [], 1, "no spots"),
        (np.zeros((1, 1)), [], 1, "no spots"),
        (np.zeros((1, 40)), ["--sensor", "pyramid"], 1, "no pupils"),
        (np.eye(40) * 3e38, [], 1, "no spots"),
        (np.full((9, 9), np.nan), [], 2, "none of its values is finite"),
        (np.zeros(9), [], 2, "(height, width)"),
        (np.zeros((9, 9)), ["--sensor", "curvature"], 2, "shack-hartmann or pyramid"),
        (np.zeros((9, 9)), ["--dark", "dark.npy"], 2, "the dark is 9 x 8"),
    ],
)
def test_unusable_frames(aortc, tmp_path, frame, options, status, words):
    np.save(tmp_path / "frame.npy", frame)
    np.save(tmp_path / "dark.npy", np.zeros((8, 9)))
    done = aortc("spots", "frame.npy", "--json", *options, status=status)
    assert words in done.stderr and done.stdout == ""


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("name", ["mmirs_ref", "f5_ref", "f5_sky", "f9_hex_ref"])
def test_real_spots_match_their_model_labels(shared, survey, name, turned):
    path = shared / "samples" / f"sh_{name}.fits"
    label = json.loads((shared / "samples/spots.json").read_text())[path.name]
    truth, pitch, angle = points(label["spots_xy"]), label["pitch"], label["axis_deg"][0]
    if turned:
        truth, pitch, angle = 1j * truth.conj(), pitch[::-1], 90 - label["axis_deg"][1]
    found, boxes = survey(fits.getdata(path).T if turned else path)
    assert found["pitch"] == pytest.approx(pitch, abs=0.3 if "sky" in name else 0.1)
    assert found["angle_deg"] == pytest.approx(angle, abs=0.2)
    assert np.mean(distances(truth, points(found["spots"])) < 1) >= 0.95
    assert np.mean(distances(truth, centres(boxes)) < pitch[0] / 6) >= 0.95
    assert len(boxes) <= 1.05 * len(truth)


def test_the_grid_in_a_real_dark(shared, survey):
    path = shared / "samples/irtf_dark.npy"
    frame = np.load(path)
    spectrum = abs(np.fft.rfft(frame - frame.mean(), 1 << 13, axis=1)).mean(0)
    period = (1 << 13) / (200 + spectrum[200:450].argmax())
    found, boxes = survey(path)
    assert found["pitch"][0] == pytest.approx(period, abs=0.3) and len(boxes) > 80


@pytest.mark.parametrize(
    ("name", "sensor"),
    [
        ("sh_mmirs_nospots.fits", "shack-hartmann"),
        ("pyr_magaox_dark.fits", "shack-hartmann"),
        ("pyr_scexao_ref.fits", "shack-hartmann"),
        ("pyr_papyrus_valid.npy", "shack-hartmann"),
        ("sh_mmirs_nospots.fits", "pyramid"),
        ("pyr_magaox_dark.fits", "pyramid"),
        ("sh_f5_sky.fits", "pyramid"),
    ],
)
def test_real_frames_without_that_sensor(shared, aortc, name, sensor):
    aortc("spots", shared / "samples" / name, "--sensor", sensor, status=1)


def quarter_centres(mask):
    y, x = np.nonzero(mask)
    quarter = 2 * (2 * y >= mask.shape[0]) + (2 * x >= mask.shape[1])
    return np.array([(x + 1j * y)[quarter == k].mean() for k in range(4)])


def test_real_pupils_that_are_not_on_a_square(shared, survey):
    mask = np.load(shared / "samples/pyr_papyrus_valid.npy")
    found, boxes = survey(shared / "samples/pyr_papyrus_valid.npy", "--sensor", "pyramid")
    assert abs(points(found["pupils"]) - quarter_centres(mask)).max() < 0.2
    assert np.sum(coverage(boxes, mask.shape) != mask) < 0.03 * mask.sum()


def test_real_pupils_with_an_obscuration(shared, survey):
    frame = fits.getdata(shared / "samples/pyr_scexao_ref.fits")
    lit = frame > np.percentile(frame, 75) / 2
    found, boxes = survey(shared / "samples/pyr_scexao_ref.fits", "--sensor", "pyramid")
    y, x = np.indices(lit.shape)
    shadows = ~lit & (np.hypot(abs(x - 59.5) - 29, abs(y - 59.5) - 29) < 12)
    assert abs(points(found["pupils"]) - quarter_centres(shadows)).max() < 1
    assert np.sum(coverage(boxes, lit.shape) != lit) < 0.12 * lit.sum()
    assert distances(points(found["pupils"]), points(boxes[:, :2])).min() > 4


@pytest.mark.slow
def test_the_benches_of_physical_optics(shared, survey, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.syspath_prepend(shared / "optics")
    optics = pytest.importorskip("optics")
    lenslets, pyramid = optics.ShackHartmannBench(), optics.PyramidBench()
    lenslets.turbulence = pyramid.turbulence = False
    frame = lenslets.frame(np.zeros(lenslets.n_act))
    light = (frame[8:88, 8:88] - 100.0).reshape(10, 8, 10, 8).sum(axis=(1, 3))
    lit = np.argwhere(light > 0.4 * light.max())
    for dx, dy in [(0, 0), (3, -5)]:
        boxes = survey(np.roll(frame, (dy, dx), (0, 1)))[1]
        assert boxes.tolist() == [[8 + 8 * x + dx, 8 + 8 * y + dy, 8, 8] for y, x in lit]
    found, boxes = survey(pyramid.frame(np.zeros(pyramid.n_act)), "--sensor", "pyramid")
    corners = np.array([0, 24, 24j, 24 + 24j])
    assert abs(points(found["pupils"]) - corners - 11.5 - 11.5j).max() < 0.15
    places = points(boxes[:, :2]).reshape(4, -1)
    assert (places - places[0] == corners[:, None]).all() and 290 < places.shape[1] < 340
