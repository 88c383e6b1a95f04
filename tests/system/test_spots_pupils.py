"""`aortc spots` on a pyramid's frames whose truth is known."""

import frames as f
import numpy as np
import pytest
import spotting
from frames import Pyramid
from spotting import SEEDS, coverage, points

survey = spotting.survey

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
