"""`aortc record --dir`. AORTC_KILLS=100 makes a long run of the kills."""

import contextlib
import json
import os
import random
import resource
import signal
import subprocess
import time
from urllib.parse import unquote

import numpy as np
import pytest
from astropy.io import fits
from conftest import BUILD
from numbered import NUMBERED, expected_pixels, expected_slopes, save_numbered, udp_camera
from numpy.testing import assert_allclose, assert_array_equal
from running import PATIENCE_S, wait_for


@pytest.fixture
def night(tmp_path):
    save_numbered(tmp_path)
    return tmp_path / "data" / "night"


@pytest.fixture
def recorder(night):
    def start(*options, **popen):
        command = [BUILD / "aortc", "record", "--dir", night, "--json", *options]
        process = subprocess.Popen(command, stdout=-1, stderr=-1, text=True, **popen)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    with contextlib.ExitStack() as stack:
        yield start


def files(night):
    return sorted(night.glob("*.fits"))


def wait_for_files(night, count):
    goal = len(files(night)) + count
    wait_for(lambda: len(files(night)) >= goal, "files")


def stop(process):
    process.send_signal(signal.SIGINT)
    output, messages = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == 0, messages
    return json.loads(output)


def check_file(path):
    with fits.open(path, memmap=False) as file:
        file.verify("exception")
        frames = file["FRAMES"].data
        assert file[0].header["FORMAT"] == 1 and len(file["COMMANDS"].data) == len(frames) > 0
        slopes = expected_slopes(frames["FRAME"])
        assert_allclose(file["SLOPES"].data, slopes, atol=1e-5)
        assert_allclose(frames["SLOPE_RMS"], np.sqrt((slopes**2).mean(1)), atol=1e-5)
        seen = frames[frames["PLANE"] >= 0]
        if len(seen):
            assert_array_equal(file["PIXELS"].data[seen["PLANE"]], expected_pixels(seen["FRAME"]))
        return np.array(frames)


def logged(night):
    whole_lines = (night / "events.jsonl").read_text().split("\n")[:-1]
    return [json.loads(line) for line in whole_lines]


def test_it_follows_the_service_through_a_crash_and_new_boxes(night, recorder, service, aortc):
    first = service(NUMBERED)
    process = recorder("--pixels-every", "10")
    wait_for_files(night, 1)
    assert "another recorder" in aortc("record", "--dir", night, status=2).stderr
    first.set("control.gain", 0.25)
    wait_for(lambda: "control.gain = 0.25\n" in unquote(fits.getval(files(night)[-1], "CONFIG")))
    last = first.set("control.leak", 0.75)["record"]
    os.kill(first.status()["pid"], signal.SIGKILL)
    first.wait()
    second = service(NUMBERED)
    wait_for(lambda: sum(event["text"] == "recording begins" for event in logged(night)) == 2)
    np.save(night.parent / "same.npy", [[0, 0, 8, 7]])
    second.wait_for_frames(20)
    second.set("sensor.boxes", night.parent / "same.npy")
    wait_for(lambda: sum(event["text"] == "recording begins" for event in logged(night)) == 3)
    wait_for_files(night, 1)
    totals = stop(process)

    paths = files(night)
    assert [int(path.name[:9]) for path in paths] == list(range(1, totals["files"] + 1))
    tables = [np.array(fits.getdata(path, "FRAMES")) for path in paths]
    frames = np.concatenate(tables)
    assert len(frames) == totals["frames"] and (np.diff(frames["TIME"]) > 0).all()
    runs = np.split(frames, np.flatnonzero(np.diff(frames["RECORD"]) != 1) + 1)
    assert [run["RECORD"][0] for run in runs[1:]] == [0, 0] and runs[0]["RECORD"][-1] >= last - 1
    assert_array_equal(runs[0]["MISSED"][1:], np.diff(runs[0]["FRAME"]) - 1)
    assert (frames["RECORD"][frames["PLANE"] >= 0] % 10 == 0).all()
    assert (frames["PLANE"] >= 0).sum() + totals["pixels_lost"] == (
        frames["RECORD"] % 10 == 0
    ).sum()
    assert sum((check_file(path)["PLANE"] >= 0).sum() for path in paths[:3]) > 10
    assert "control.gain = 0.5\n" in unquote(fits.getval(paths[0], "CONFIG"))

    events = logged(night)
    sets = [event["text"].split()[0] for event in events if event["kind"] == "set"]
    assert sets == ["control.gain", "control.leak", "sensor.boxes"]
    assert sum("listening at" in event["text"] for event in events) == 2
    assert any("went away" in event["text"] for event in events)
    in_files = []
    for path in paths:
        with fits.open(path) as file:
            in_files += map(unquote, file["EVENTS"].data["TEXT"]) if "EVENTS" in file else []
    *texts, end = (event["text"] for event in events)
    assert end == "recording ends" and in_files in (texts, [*texts, end])  # if a file was open
    (trip,) = night.parents[1].rglob("trip-*.fits")
    assert "control.leak = 0.75" in list(fits.getdata(trip, "EVENTS")["TEXT"])


@pytest.mark.slow
def test_a_kill_loses_no_closed_file_and_at_most_two_seconds(night, recorder, service):
    service(NUMBERED)
    dice, kept, losses = random.Random(19), {}, []
    for _ in range(int(os.environ.get("AORTC_KILLS", 3))):
        started, process = time.time(), recorder("--pixels")
        time.sleep(dice.uniform(0, 3.2))
        seen, killed = files(night), time.time()
        process.kill()
        process.communicate()
        assert set(seen) <= set(files(night))
        new = {path: check_file(path) for path in files(night) if path not in kept}
        kept |= {path: path.read_bytes() for path in new}
        losses.append(killed - max([started, *(frames["TIME"][-1] for frames in new.values())]))
    print(f"{len(losses)} kills, {len(kept)} files; the most lost: {max(losses):.2f} s")
    assert kept and max(losses) <= 2
    assert {path: path.read_bytes() for path in files(night)} == kept
    assert sum("listening at" in event["text"] for event in logged(night)) == 1


def test_a_silent_camera_leaves_nothing_unsaved(night, recorder, service):
    night.mkdir(parents=True)
    (night / "events.jsonl").write_text('{"time": 1, "te')  # as a power cut may leave it
    with udp_camera(service, "camera.timeout_ms=100") as running:
        process = recorder()
        wait_for_files(night, 1)
    wait_for(lambda: check_file(files(night)[-1])["RECORD"][-1] == running.status()["frames"] - 1)
    running.set("control.gain", 0.125)
    wait_for(lambda: "gain = 0.125" in (night / "events.jsonl").read_text(), "the event")
    assert stop(process)["files"] == len(files(night))
    assert all(map(json.loads, (night / "events.jsonl").read_text().splitlines()[1:]))


@pytest.mark.slow
def test_the_cap_removes_only_its_own_oldest_files(night, service, aortc):
    service(NUMBERED)
    night.mkdir(parents=True)
    old = [night / f"{i:09}-2027-01-01T00000{i}.000Z.fits" for i in range(1, 6)]
    for path in [*old, night / "0-dark.fits"]:
        path.write_bytes(bytes(190_000))
    assert "--max-gb" in aortc("record", "--dir", night, "--max-gb", 0.0009, status=2).stderr
    assert len(files(night)) == 6
    done = aortc("record", "--dir", night, "--max-gb", 0.001, "--seconds", 2.5, "--json")
    totals, ours = json.loads(done.stdout), files(night)[1:]
    assert files(night)[0].name == "0-dark.fits" and totals["removed"] > 0
    first = totals["removed"] + 1
    assert [int(path.name[:9]) for path in ours] == list(range(first, 6 + totals["files"]))
    assert sum(path.stat().st_size for path in [*ours, night / "events.jsonl"]) <= 1e6


def test_a_full_disk_ends_it_with_the_frames_so_far(night, recorder, service):
    service(NUMBERED)
    limit = (resource.RLIMIT_FSIZE, (90_000, 90_000))
    process = recorder("--pixels", preexec_fn=lambda: resource.setrlimit(*limit))
    totals = json.loads(process.communicate(timeout=PATIENCE_S)[0])
    assert process.returncode == 1 and "too large" in totals["ended"]
    assert sum(len(check_file(path)) for path in files(night)) == totals["frames"] > 0


def test_bad_usage_is_refused(night, service, aortc):
    assert "no service" in aortc("record", "--dir", night, status=1).stderr
    assert not night.exists()
    service(NUMBERED)
    assert "--dir" in aortc("record", "--dir", night, "--out", "a.fits", status=2).stderr
    assert "--dir" in aortc("record", "--frames=1", "--out=a.fits", "--max-gb=1", status=2).stderr
    assert "cube.npy" in aortc("record", "--dir", "cube.npy", status=2).stderr
