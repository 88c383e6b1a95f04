"""A file from a later version is refused in plain words, rather than read in part."""

import gzip
import json
import shutil

import pytest
from astropy.io import fits
from calibrating import SIM, current
from causes import assert_names

import aortc as package


def test_a_later_recording(service, aortc, tmp_path):
    service(SIM)
    aortc("record", "--frames", 2, "--pixels", "--out", "later.fits")
    later = tmp_path / "later.fits"
    fits.setval(later, "FORMAT", value=2)
    (tmp_path / "packed.fits").write_bytes(gzip.compress(later.read_bytes()))
    (tmp_path / "file.ini").write_text("[camera]\ndriver = file\npath = later.fits\n")
    for command in (
        ["replay", "bench.ini", "later.fits", "--out", "out.fits"],
        ["replay", "bench.ini", "packed.fits", "--out", "out.fits"],
        ["check", "file.ini"],
        ["spots", "later.fits"],
    ):
        assert_names(aortc(*command, status=2).stderr, "format 2", 1)
    with pytest.raises(package.InputError, match="format 2, but this package reads up to 1"):
        package.export_aot(later, tmp_path / "aot.fits")
    fits.setval(later, "CREATOR", value="the lab's grabber")
    aortc("replay", "bench.ini", "later.fits[PIXELS]", "--out", "out.fits")


def test_a_later_calibration_set(service, calibrate, aortc):
    running = service(SIM)
    calibrate("reference", "--frames", 2, "--name", "good")
    good = current(running).resolve()
    description = shutil.copytree(good, good.with_name("later")) / "set.json"
    description.write_text(json.dumps({**json.loads(description.read_text()), "format": 2}))
    refusal = "set.json: has format 2, but this aortc reads up to 1"
    assert refusal in aortc("calibrate", "use", "later", status=2).stderr
    assert current(running).resolve() == good
    calibrate("use", "later", "--folder", "calibration")
    assert refusal in aortc("check", "bench.ini", status=2).stderr
    assert refusal in aortc("calibrate", "reference", "--frames", 2, status=2).stderr
