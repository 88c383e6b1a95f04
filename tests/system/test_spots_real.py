"""`aortc spots` on real frames, and on those of the outside simulator."""

import json

import numpy as np
import pytest
import spotting
from astropy.io import fits
from spotting import centres, coverage, distances, points

survey = spotting.survey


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


@pytest.mark.parametrize("turned", [False, True])
def test_hot_pixels_far_from_the_pupil_get_no_boxes(shared, survey, turned):
    frame = fits.getdata(shared / "cases/stray.fits.gz")
    places = centres(survey(frame.T if turned else frame)[1])
    assert len(places) == 100 and max(abs(places - places.mean())) < 220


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
