"""`aortc spots` tells warm pixels, even more of them than there are spots, from dim spots."""

import frames as f
import numpy as np
import pytest
import spotting
from spotting import centres, distances

survey = spotting.survey


def random_sensor(seed):
    random = np.random.default_rng(seed)
    pitch, sigma = random.uniform(10, 26), random.uniform(0.7, 2)
    peak, part = np.exp(random.uniform(np.log(30), np.log(150))), random.uniform(0.01, 0.06)

    def warm_pixels(image, rng):
        at = f.strew(image, rng, part)
        count = len(at[0])
        image[at] += rng.uniform(20, 100, count) if seed % 2 else 10 + rng.exponential(45, count)

    return f.Lenslets(
        pitch=pitch,
        across=int(random.integers(6, 11)),
        size=sigma / pitch,
        chip=random.uniform(1.5, 2.1),
        peak=peak,
        angle=random.uniform(-10, 10),
        obscuration=random.choice([0, 0.3]),
        jitter=random.choice([0, 0.02]),
        taper=random.choice([1, 1, 0.6]),
        hexagonal=random.random() < 0.2,
        defects=[warm_pixels],
    )


SEEDS = {
    "strays outnumber the spots": 1116,
    "noise a third as high as the spots": 1077,
    "sharp spots that the median nearly wipes out": 1278,
    "a lattice that loses count among strays": 1047,
    "wide spots, found in the strays' band": 1718,
    "a warm pixel in a spot's place": 1378,
}


@pytest.mark.parametrize("case", SEEDS)
def test_every_spot_gets_a_box_and_nothing_else(survey, case):
    sensor = random_sensor(SEEDS[case])
    frame, truth = sensor.expose(SEEDS[case])
    places = centres(survey(frame)[1])
    assert len(places) == len(truth) and distances(truth, places).max() < 0.25 * sensor.pitch


@pytest.mark.parametrize("seed", [11, 20, 44])
def test_a_dim_spot_at_the_rim_of_bright_ones_is_no_warm_pixel(survey, seed):
    random = np.random.default_rng(seed)
    sensor = f.Lenslets(
        pitch=random.uniform(8, 16),
        across=int(random.integers(4, 9)),
        size=random.uniform(0.1, 0.25),
        peak=10 ** random.uniform(2.3, 4.3),
        taper=random.uniform(0.15, 0.5),
        square_pupil=random.random() < 0.5,
        angle=random.uniform(-5, 5),
        chip=random.uniform(1.1, 1.6),
    )
    frame, truth = sensor.expose(seed)
    places = centres(survey(frame, "--light-fraction", 0.01)[1])
    assert len(places) == len(truth) and distances(truth, places).max() < 0.25 * sensor.pitch
