"""Calibration sets: made, kept, listed, used and rolled back."""

import json
import shutil
import signal
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from calibrating import BARE, SIM, current, failure_of, poking, saved, three_commands
from causes import assert_names
from conftest import BUILD
from running import wait_for

CLOSING = ["boxes", "control", "dark", "gain", "interaction", "latency", "reference", "threshold"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def in_use(running, key="control.matrix"):
    """The name of the set whose file the key has."""
    return running.get(key).split("/")[-2]


@pytest.mark.slow
def test_three_commands_close_the_loop_also_after_a_restart(service, calibrate):
    running = service(BARE)
    results = three_commands(running, calibrate)
    assert list(results) == ["spots", "reference", "latency", "interaction", "control", "set"]
    assert set(CLOSING) <= set(saved(running))
    assert running.get("control.interaction") == results["interaction"]["file"]
    geometry = running.status()["geometry"]
    for name in ("reference", "interaction", "control"):
        header = fits.getheader(current(running) / f"{name}.fits")
        assert (header["CALVERS"], header["GEOMETRY"]) == (1, geometry)
    running.finish()
    running = service(BARE, "camera.turbulence=on", "camera.r0=0.1")
    running.wait_for_frames(100)
    before = running.status()["readings"]["residual_nm"]
    running.ask("close")
    running.wait_for_frames(200)
    assert running.status()["readings"]["residual_nm"] < 0.6 * before


@pytest.mark.parametrize("folder_mode, group_rights", [(0o2770, 0o070), (0o770, 0), (0o2750, 0)])
def test_a_teams_folder_stays_open_to_the_team(service, tmp_path, folder_mode, group_rights):
    (tmp_path / "team").mkdir()
    (tmp_path / "team").chmod(folder_mode)
    running = service(SIM, "service.calibration=team/sets", "camera.light=off")
    subprocess.run([BUILD / "aortc", "calibrate", "dark", "--frames=8"], umask=0o077, check=True)
    for folder in (tmp_path / "team/sets", current(running)):
        assert folder.stat().st_mode & 0o077 == group_rights
    assert (current(running) / "dark.fits").stat().st_mode & 0o077 == group_rights & 0o060


def test_list_use_and_roll_back(service, calibrate, aortc):
    running = service(SIM)
    assert calibrate("list")["sets"] == []
    assert_names(aortc("calibrate", "rollback", status=1).stderr, "aortc calibrate list")
    calibrate("all", "--name", "mon <day>")
    first = current(running).resolve()
    before = contents(first)
    assert "never overwritten" in aortc("calibrate", "all", "--name", "mon <day>", status=2).stderr
    calibrate("control", "--modes", 5)
    second = current(running).resolve()
    assert in_use(running) == second.name and contents(first) == before
    assert contents(second)["reference.fits"] == before["reference.fits"]

    sets = calibrate("list")["sets"]
    assert {(each["name"], each["current"]) for each in sets} == {
        (first.name, False),
        (second.name, True),
    }
    assert [each["steps"] for each in sets] == [
        ["reference", "latency", "interaction", "control"],
        ["control"],
    ]
    assert f"* {second.name}" in aortc("calibrate", "list").stdout

    running.ask("close")
    assert calibrate("rollback")["set"] == in_use(running) == first.name
    assert calibrate("use", second.name)["set"] == in_use(running) == second.name
    assert running.status()["state"] == "closed"
    assert "no set" in aortc("calibrate", "use", "..", status=2).stderr
    running.finish()
    calibrate("rollback", "--folder", "calibration")
    assert in_use(service(SIM)) == first.name


def test_a_set_with_a_file_for_other_boxes_or_a_later_format_is_refused(service, calibrate, aortc):
    running = service(SIM)
    calibrate("all", "--name", "good")
    good = current(running).resolve()
    for card, value, cause in [("GEOMETRY", "0" * 16, "other boxes"), ("CALVERS", 2, "format 2")]:
        bad = shutil.copytree(good, good.with_name(card))
        fits.setval(bad / "reference.fits", card, value=value)
        assert cause in aortc("calibrate", "use", card, status=2).stderr
        assert (current(running).resolve(), in_use(running)) == (good, "good")


def test_new_boxes_leave_the_old_ones_files_behind(service, calibrate, aortc, tmp_path):
    running = service(BARE)
    three_commands(running, calibrate)
    running.ask("open")
    slopes = running.status()["slopes"]
    np.save(tmp_path / "fewer.npy", fits.getdata(running.get("sensor.boxes"))[1:])
    running.set("sensor.boxes", tmp_path / "fewer.npy")
    assert "other boxes" in aortc("calibrate", "control", status=2).stderr
    calibrate("reference")
    assert not {"control", "interaction", "modes"} & set(saved(running))
    assert fits.getheader(current(running) / "boxes.fits")["CALVERS"] == 1
    running.finish()
    running = service(BARE)
    assert running.status()["slopes"] == slopes - 2
    calibrate("rollback")
    assert running.status()["slopes"] == slopes
    running.ask("close")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_half_of_all_loses_nothing(service, calibrate, ending):
    running = service(BARE)
    three_commands(running, calibrate, "--name", "whole")
    running.ask("open")
    running.wait_for_frames(300)
    whole = current(running).resolve()
    before = contents(whole)
    slow = ("--name", "half", "--settle", 500, "--light-fraction", 0.9)
    with poking(running, "calibrate", "all", *slow) as client:
        client.send_signal(ending)
        if ending == signal.SIGINT:
            assert "aortc calibrate use half" in failure_of(client)
        else:
            client.wait()
            calibrate("use", "current")
    assert (current(running).resolve(), contents(whole)) == (whole, before)
    assert in_use(running) == in_use(running, "sensor.reference") == "whole"
    running.ask("close")
    running.ask("open")
    assert not json.loads((whole.with_name("half") / "set.json").read_text())["finished"]
    calibrate("use", "half")
    assert in_use(running, "sensor.reference") == "half"


def test_without_a_working_set_the_finished_steps_stay(service, aortc):
    running = service(BARE, "mirror.driver=null", "mirror.actuators=3", "sensor.threshold=104")
    assert "stay in use" in aortc("calibrate", "all", status=1).stderr
    assert saved(running) == ["boxes", "noise", "reference"]


def test_a_folder_made_by_hand_becomes_a_set(service, calibrate, tmp_path):
    by_hand = tmp_path / "calibration" / "current"
    by_hand.mkdir(parents=True)
    fits.writeto(by_hand / "dark.fits", np.zeros((48, 48)))
    (by_hand / "notes.txt").write_text("mine")
    np.save(tmp_path / "own.npy", np.zeros(24))
    running = service(SIM, "sensor.reference=own.npy")
    calibrate("reference")
    assert saved(running) == ["dark", "noise", "reference"]
    calibrate("rollback")
    assert saved(running) == ["dark"] and (by_hand / "notes.txt").read_text() == "mine"


@pytest.mark.slow
def test_old_sets_may_be_removed_under_a_running_service(service, calibrate):
    running = service(BARE)
    three_commands(running, calibrate)
    running.ask("open")
    calibrate("control", "--name", "kept")
    running.set("control.gain", 0.125)
    for each in calibrate("list")["sets"]:
        if not each["current"]:
            shutil.rmtree(current(running).with_name(each["name"]))
    assert not calibrate("all")["spots"]["kept"]
    assert (in_use(running, "sensor.dark"), running.get("control.gain")) == ("kept", 0.125)


def test_a_set_holds_no_boxes_but_those_it_was_made_with(service, calibrate):
    running = service(SIM)
    assert calibrate("spots", "--light-fraction", 0.1)["boxes"] > 12
    running.finish()
    running = service(SIM, "sensor.grid=4")  # which wins, as it is given anew
    calibrate("reference", "--name", "grid")
    calibrate("use", "grid")
    assert (saved(running), running.status()["slopes"]) == (["noise", "reference"], 24)


@pytest.mark.slow
def test_offsets_for_the_old_boxes_go_with_a_warning(service, calibrate, aortc):
    running = service(BARE, "sensor.threshold=104")
    calibrate("spots")
    calibrate("offsets", "--clear")
    assert (
        "slope_offsets.fits was made" in aortc("calibrate", "all", "--light-fraction", 0.1).stderr
    )
    assert "slope_offsets" not in saved(running)


@pytest.mark.slow
def test_a_hangup_leaves_the_users_own_values_in_use(service, calibrate, tmp_path):
    running = service(SIM)
    calibrate("all", "--name", "whole")
    np.save(tmp_path / "own.npy", np.zeros(24))
    running.set("sensor.reference", tmp_path / "own.npy")
    running.set("control.gain", 0.125)
    running.wait_for_frames(300)
    with poking(running, "calibrate", "all", "--settle", 500) as client:
        client.send_signal(signal.SIGHUP)
        assert "whole is in use again" in failure_of(client)
    assert running.get("sensor.reference") == str(tmp_path / "own.npy")
    assert running.get("control.gain") == 0.125


@pytest.mark.slow
def test_steps_after_a_killed_run_keep_what_it_left_in_use(service, calibrate):
    running = service(SIM)
    with poking(running, "calibrate", "all", "--name", "half", "--settle", 500) as client:
        wait_for(lambda: running.get("control.delay"), "the delay")
        client.kill()
        client.wait()
    wait_for(lambda: not running.status()["poked"], "the service to see its client gone")
    calibrate("interaction")
    half, now = contents(current(running).with_name("half")), contents(current(running))
    for name in ("reference.fits", "latency.fits", "gain.fits"):
        assert now[name] == half[name]


@pytest.mark.slow
def test_latency_leaves_the_gain_that_tuned_gains_multiply(service, calibrate, aortc):
    running = service(SIM)
    calibrate("all")
    running.set("control.gain", 0.125)
    running.set("camera.turbulence", "on")
    running.ask("close")
    aortc("tune", "--frames", 300)
    running.ask("open")
    running.set("camera.turbulence", "off")
    assert calibrate("latency")["gain"] == running.get("control.gain") == 0.125
