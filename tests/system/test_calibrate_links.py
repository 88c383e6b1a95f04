"""Calibration sets that lie elsewhere, and are linked into the folder by hand."""

import numpy as np
from astropy.io import fits
from calibrating import SIM


def test_a_refused_set_leaves_a_link_out_of_the_folder_as_it_was(service, aortc, tmp_path):
    for folder, side in [("archive/good", 48), ("calibration/bad", 5)]:
        (tmp_path / folder).mkdir(parents=True)
        fits.writeto(tmp_path / folder / "dark.fits", np.zeros((side, side)))
    link = tmp_path / "calibration" / "current"
    link.symlink_to("../archive/good")
    service(SIM)
    assert "dark.fits" in aortc("calibrate", "use", "bad", status=2).stderr
    assert link.resolve() == tmp_path / "archive" / "good"


def test_a_linked_set_is_listed_as_current(calibrate, tmp_path):
    for folder in ("archive/other", "sets/other"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "sets" / "linked").symlink_to("../archive/other")
    calibrate("use", "linked", "--folder", "sets")
    listed = calibrate("list", "--folder", "sets")["sets"]
    assert {each["name"]: each["current"] for each in listed} == {"linked": True, "other": False}
