"""`aortc spots` on faint sensors whose chips have more warm pixels than there are spots."""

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
