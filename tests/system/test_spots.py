"""`aortc spots` on a Shack-Hartmann's frames whose truth is known."""

import frames as f
import numpy as np
import pytest
import spotting
from frames import Lenslets
from spotting import SEEDS, centres, coverage, distances, points

survey = spotting.survey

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
    "wide rings": Lenslets(pitch=24, across=7, size=0.03, donut=0.35),
    "rings, hot pixels": Lenslets(
        pitch=20, across=7, size=0.04, donut=0.28, hexagonal=True, defects=[f.hot_pixels]
    ),
    "discs": Lenslets(pitch=27, across=7, size=0.025, donut=0.36, filled=True),
    "discs on a slope": Lenslets(
        pitch=27, across=7, size=0.04, donut=0.35, filled=True, peak=3000, defects=[f.slope]
    ),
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
    "banding": Lenslets(pitch=9, size=0.17, chip=1.5, peak=150, defects=[f.banding]),
    "odd-even columns": Lenslets(pitch=7, chip=2, peak=100, defects=[f.odd_even, f.banding]),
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
QUICK |= {"wide rings", "discs on a slope", "banding"}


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


@pytest.mark.parametrize("seed", [7, 8])
def test_fringes_add_no_spots(survey, seed):
    sensor = Lenslets(pitch=18, across=9, size=0.08, chip=2, peak=1500, defects=[f.fringes])
    frame, truth = sensor.expose(seed)
    spots = points(survey(frame)[0]["spots"])
    assert len(spots) == len(truth) and distances(spots, truth).max() < 1


def test_a_bright_ghost_among_the_spots_is_no_lone_star(survey):
    sensor = Lenslets(obscuration=0.3)
    frame, truth = sensor.expose(0)
    sensor.add_spot(frame, truth.mean(), 0, 60 * sensor.peak)
    assert distances(truth, points(survey(frame)[0]["spots"])).max() < 0.3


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


@pytest.mark.parametrize(
    ("size", "peak", "part"), [(0.06, 30, 0.04), (0.06, 60, 0.06), (0.035, 80, 0.04)]
)
@pytest.mark.parametrize("seed", [1, 4, 5, 8, 12])
def test_among_warm_pixels_only_the_faint_spots_get_boxes(survey, seed, size, peak, part):
    def warm_pixels(image, rng):
        at = f.strew(image, rng, part)
        image[at] += rng.uniform(20, 100, len(at[0]))

    bench = Lenslets(pitch=20, across=8, size=size, chip=2, peak=peak, defects=[warm_pixels])
    frame, truth = bench.expose(seed)
    places = centres(survey(frame)[1])
    assert len(places) == len(truth) and distances(places, truth).max() < 10
    assert np.mean(distances(truth, places) < 5) > 0.95
