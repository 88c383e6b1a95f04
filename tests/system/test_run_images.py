"""The arrays that `aortc.open_run` gives, however a recording stores them."""

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_array_equal

import aortc as package

START, ROWS = 1_800_000_000, 6
VALUES = np.random.default_rng(1).integers(0, 65536, (ROWS, 3, 5)).astype("u2")
SLOPES = VALUES[:, 0] / np.float32(7)
ZEROS = ("RECORD", "GENERATION", "LIGHT", "MISSED", "FRAME", "LATENCY", "SENT", "CLIPPED")


def write(path, pixels):
    """With no actuators."""
    columns = dict.fromkeys([*ZEROS, "SATURATED"], np.zeros(ROWS, "i4"))
    columns |= dict(TIME=START + np.arange(ROWS, dtype="f8"), PLANE=np.arange(ROWS))
    columns |= dict(STATE=np.full(ROWS, "open", "S8"))
    rows = np.rec.fromarrays(list(columns.values()), names=list(columns))
    arrays = [pixels, fits.ImageHDU(SLOPES, name="SLOPES"), fits.ImageHDU(name="COMMANDS")]
    primary = fits.PrimaryHDU(header=fits.Header({"FORMAT": 1}))
    fits.HDUList([primary, *arrays, fits.BinTableHDU(rows, name="FRAMES")]).writeto(path)
    return package.open_run(path)[START + 2 : START + 5]


def assert_gives(run, pixels):
    frames = run.frames(pixels=True)
    assert_array_equal(frames.pixels, pixels[2:5], strict=True)
    assert_array_equal(frames.slopes, SLOPES[2:5], strict=True)
    assert frames.commands.shape == (3, 0)


@pytest.mark.parametrize("name", ["run.fits", "run.fits.gz"])
@pytest.mark.parametrize("kind", ["u1", "u2", "i2", "f4"])
def test_a_recorder_s_forms_need_no_second_opening(tmp_path, monkeypatch, kind, name):
    pixels = VALUES.astype(kind)
    run = write(tmp_path / name, fits.ImageHDU(pixels, name="PIXELS"))
    monkeypatch.delattr(fits, "open")
    assert_gives(run, pixels)


@pytest.mark.parametrize(("form", "kind"), [(fits.CompImageHDU, "i2"), (fits.ImageHDU, "f8")])
def test_other_forms_are_read_too(tmp_path, form, kind):
    pixels = VALUES.astype(kind)
    assert_gives(write(tmp_path / "run.fits", form(pixels, name="PIXELS")), pixels)


def test_too_few_planes_are_refused(tmp_path):
    run = write(tmp_path / "run.fits", fits.ImageHDU(VALUES[:4], name="PIXELS"))
    with pytest.raises(package.InputError, match="run.fits.*PIXELS"):
        run.frames(pixels=True)
