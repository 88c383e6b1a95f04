"""`aortc calibrate control` on a service with two sensors and two mirrors. It needs no frames."""

import contextlib
import json
import os
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from conftest import BUILD
from fried import BOX
from running import wait_for
from test_control import BENCH, Result, near

SERVICE = f"""
[camera]
driver = file
path = frame.npy
timeout_ms = 60000
[sensor.fine]
boxes = boxes.npy
[sensor.star]
boxes = box.npy
[mirror.high]
actuators = {BENCH.actuators}
[mirror.tilt]
actuators = 2
[control]
interaction = interaction.npy
[compute]
engine = cpu
"""
FINE = len(BENCH.interaction)


def two_of_each(tilt_unit=1, star_unit=1):
    fine = np.c_[BENCH.interaction, tilt_unit * BENCH.tilts() @ [[0.8, 0.6], [-0.6, 0.8]]]
    return np.r_[fine, star_unit * BENCH.tilts().T @ fine / len(BENCH.boxes)]


@pytest.fixture
def live(service, aortc, tmp_path):
    np.save(tmp_path / "frame.npy", np.ones((BOX * BENCH.across,) * 2, "u2"))
    np.save(tmp_path / "boxes.npy", BENCH.boxes)
    np.save(tmp_path / "box.npy", [[0, 0, 8, 8]])

    def run(interaction, *options, overrides=()):
        np.save(tmp_path / "interaction.npy", interaction)
        if not run.service:
            run.service = service(SERVICE, *overrides)
        figures = json.loads(aortc("calibrate", "control", "--json", *options).stdout)["control"]
        files = (run.service.get(f"control.{key}") for key in ("matrix", "modes"))
        return Result(*(fits.getdata(file).astype(float) for file in files), figures)

    run.service = None
    return run


def test_a_tip_tilt_mirror_takes_the_tilt_whatever_the_units(live):
    first = live(two_of_each())
    assert first.figures["devices"]["tilt"]["modes"] == 2
    assert first.figures["devices"]["high"]["modes"] == BENCH.actuators - 4
    assert near(first.matrix @ two_of_each()[:, -2:], np.eye(BENCH.actuators + 2)[:, -2:])
    assert near(first.matrix @ two_of_each() @ first.modes, first.modes)
    assert not first.modes[:-2, :2].any() and not first.modes[-2:, 2:].any()
    bump = two_of_each()[:, 30]
    assert near(two_of_each() @ first.matrix @ bump, bump, 0.05)

    for tilt_unit, star_unit in [(1e4, 1e-3), (1e-4, 1e3)]:
        matrix = live(two_of_each(tilt_unit, star_unit)).matrix
        matrix[-2:] *= tilt_unit
        matrix[:, FINE:] *= star_unit
        assert near(matrix, first.matrix, 0.05)
        assert np.abs(matrix[-2:, FINE:]).max() > 0.1  # the star's sensor has a say


def test_joint_mirrors_and_given_weights(live):
    interaction = two_of_each(1e4)
    result = live(interaction, "--joint", "--weights", "1,0")
    assert not result.matrix[:, FINE:].any()
    command = result.matrix @ interaction[:, -1]
    shares = interaction[:, :-2] @ command[:-2], interaction[:, -2:] @ command[-2:]
    assert near(sum(shares), interaction[:, -1], 0.01)
    assert min(np.linalg.norm(shares, axis=1)) > 0.05 * np.linalg.norm(interaction[:, -1])


def test_the_guards_disabled_and_slaved_actuators_are_reckoned_with(live, tmp_path):
    np.save(tmp_path / "slaves.npy", [[0, 1, 0.5], [0, 6, 0.25]])
    overrides = "mirror.high.disabled=20", "mirror.high.slaves=slaves.npy"
    result = live(two_of_each(), overrides=overrides)
    assert (result.figures["masked"], result.figures["slaved"]) == ([20], [0])
    assert not result.matrix[20].any()
    assert near(result.matrix[0], 0.5 * result.matrix[1] + 0.25 * result.matrix[6])
    assert near(result.matrix @ two_of_each() @ result.modes, result.modes)


def test_the_users_modes_stay_in_use(live, tmp_path):
    fits.writeto(tmp_path / "mine.fits", np.eye(BENCH.actuators + 2, 5))
    np.save(tmp_path / "gains.npy", np.ones(5))
    overrides = "control.modes=mine.fits", "control.mode_gains=gains.npy"
    assert live(two_of_each(), overrides=overrides).modes.shape[1] == 5
    assert fits.getdata(tmp_path / "calibration/current/modes.fits").shape[1] > 5


def test_it_keeps_out_of_a_closed_loops_way(live, tmp_path):
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        pytest.skip("there is no core to spare")
    live(two_of_each(), overrides=[f"realtime.output_core={cores[0]}"])
    live.service.ask("close")
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    while os.write(writer, bytes(1 << 20)) == 1 << 20:
        pass
    os.set_blocking(writer, True)  # it is full, so the client stays until it is read
    with subprocess.Popen([BUILD / "aortc", "calibrate", "control"], stdout=writer) as client:
        os.close(writer)

        def all_are_aside():
            threads = map(int, os.listdir(f"/proc/{client.pid}/task"))
            aside = os.SCHED_IDLE, set(cores[1:])
            with contextlib.suppress(ProcessLookupError):  # it may start anew, with other kernels
                return all(
                    (os.sched_getscheduler(t), os.sched_getaffinity(t)) == aside for t in threads
                )

        with open(reader, "rb"):
            wait_for(all_are_aside, "every thread to step aside")
            live.service.ask("stop")
            client.kill()
    live.service.wait()
