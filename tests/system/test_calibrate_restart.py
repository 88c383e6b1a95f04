"""Of the INI file's value and the set's, a restart takes the one that was chosen last."""

from pathlib import Path

import numpy as np
import pytest
from calibrating import ACTUATORS, SIM

NAMED = SIM + "[control]\nmatrix = old.npy\ndelay = 5\n"


@pytest.fixture
def restart(service, tmp_path):
    np.save(tmp_path / "old.npy", np.zeros((ACTUATORS, 24)))
    started = []

    def start(config, *overrides):
        if started:
            started[-1].finish()
        started.append(service(config, *overrides))
        return started[-1]

    return start


def matrix(running):
    return Path(running.get("control.matrix")).name


def test_a_calibration_outlasts_the_file_until_that_is_edited(restart, calibrate, tmp_path):
    restart(NAMED)
    calibrate("all", "--name", "first")
    running = restart(NAMED + "leak = 0.02\n")
    assert (matrix(running), round(running.get("control.delay"))) == ("control.fits", 2)
    assert matrix(restart(NAMED, "control.matrix=old.npy")) == "old.npy"
    assert matrix(restart(NAMED)) == "control.fits"

    np.save(tmp_path / "old.npy", np.ones((ACTUATORS, 24)))
    running = restart(NAMED.replace("delay = 5", "delay = 4"))
    assert (matrix(running), running.get("control.delay")) == ("old.npy", 4)
    calibrate("reference")
    assert matrix(restart(NAMED)) == "old.npy"
    calibrate("rollback")
    assert matrix(restart(NAMED)) == "control.fits"

    restart(SIM)
    assert matrix(restart(NAMED)) == "old.npy"
    calibrate("use", "first", "--folder", "calibration")
    assert matrix(restart(Path("bench.ini"))) == "control.fits"


def test_new_boxes_outlast_a_grid_and_take_its_matrix_away(restart, calibrate):
    restart(NAMED)
    boxes = calibrate("spots", "--light-fraction", 0.1)["boxes"]
    running = restart(NAMED)
    assert (running.status()["slopes"], running.get("control.matrix")) == (2 * boxes, None)


def test_an_older_array_that_wins_is_warned_of_at_the_close(restart, calibrate, aortc):
    restart(SIM)
    calibrate("all")
    restart(NAMED)
    assert "control.matrix" in aortc("ctl", "close").stderr
    calibrate("use", "current")
    assert "control.matrix" not in aortc("ctl", "close").stderr
