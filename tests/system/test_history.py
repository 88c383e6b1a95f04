"""The frames before a trip are saved."""

import os
import signal
from urllib.parse import unquote

import numpy as np
import pytest
from numbered import NUMBERED, check_recording, save_numbered, udp_camera
from numpy.testing import assert_array_equal
from running import wait_for


@pytest.fixture
def closed(tmp_path, service):
    """Closes the loop on frames that go on flowing after a trip."""

    def start(**options):
        save_numbered(tmp_path)
        running = service(NUMBERED, "trip.light_ms=60000", **options)
        running.ask("close")
        running.wait_for_frames(100)
        return running

    return start


def lose_light(service):
    service.set("trip.min_light", 1e6)
    return wait_for(lambda: service.status()["held"], "the hold")


def saved(folder):
    return sorted((folder / "trips").glob("trip-2*Z.fits"))


def test_each_trip_leaves_its_frames_and_its_reason(closed, tmp_path):
    (tmp_path / "calibration/night 1").mkdir(parents=True)
    (tmp_path / "calibration/current").symlink_to("night 1")
    service = closed()
    assert not (tmp_path / "trips").exists()
    reasons = [lose_light(service)]
    wait_for(lambda: saved(tmp_path), "the hold's file")
    service.set("trip.light_ms", 1)
    reasons.append(wait_for(lambda: service.status()["fault"], "the fault"))
    service.ask("stop")  # at once: the file is finished all the same
    assert service.wait() == 0
    runs = [check_recording(path) for path in saved(tmp_path)]
    assert [unquote(run.header["TRIP"]) for run in runs] == reasons
    for path, run in zip(saved(tmp_path), runs, strict=True):
        assert path.name in service.log and "trip.min_light = 1" in unquote(run.header["CONFIG"])
        assert_array_equal(run.frames["RECORD"], np.arange(len(run.frames)))
        assert run.header["CALIB"] == "night 1"
        trip = run.header["TRIPREC"]
        assert 100 <= trip <= len(run.frames) and len(run.pixels) >= 16
        assert (run.frames["PLANE"][trip - 15 : trip] >= 0).all()
    states = runs[0].frames["STATE"][: runs[0].header["TRIPREC"]]
    assert set(states[-90:-1]) == {"closed"}


def test_a_ring_that_has_gone_round_is_saved_whole(service, tmp_path):
    save_numbered(tmp_path)
    capacity = 2**20 // 192
    with udp_camera(service, "service.records_mb=1") as running:
        running.ask("close")
        running.wait_for_frames(capacity + 100)
    running.set("camera.timeout_ms", 500)
    (path,) = wait_for(lambda: saved(tmp_path), "the file")
    run, used = check_recording(path), running.status()["frames"]
    assert "camera.timeout_ms" in unquote(run.header["TRIP"])
    assert_array_equal(run.frames["RECORD"], np.arange(used)[-capacity:])


def test_the_guardian_saves_what_a_dead_loop_left(closed, tmp_path):
    service = closed()
    status = service.status()
    os.kill(status["pid"], signal.SIGKILL)
    assert service.wait() == 1
    (path,) = saved(tmp_path)
    run = check_recording(path)
    assert "was killed" in unquote(run.header["TRIP"]) and run.frames["STATE"][-1] == "closed"
    assert run.header["TRIPREC"] == len(run.frames) >= status["frames"]
    assert_array_equal(run.frames["PLANE"][-16:], np.arange(16))


def test_only_the_newest_files_are_kept(closed, tmp_path):
    (tmp_path / "trips").mkdir()
    # From the future, as after the clock was set back.
    old = [f"trip-2999-01-{day:02}T000000.000000Z.fits" for day in range(1, 23)]
    for name in [*old, "trip-mine.fits"]:
        (tmp_path / "trips" / name).write_text(name)
    service = closed()
    lose_light(service)
    wait_for(lambda: "before the trip in" in service.log, "the file")
    new, *others = saved(tmp_path)
    check_recording(new)
    assert [path.read_text() for path in others] == old[3:]
    assert (tmp_path / "trips/trip-mine.fits").exists()


def test_a_failure_to_save_is_a_warning(closed, tmp_path):
    (tmp_path / "trips").write_text("in the way")
    service = closed()
    lose_light(service)
    wait_for(lambda: "warning: frames from before the trip were not" in service.log, "a warning")
    assert service.ask("park")["state"] == "parked"
    assert (tmp_path / "trips").read_text() == "in the way"


@pytest.mark.slow
def test_a_disk_that_hangs_holds_nothing_up(closed, plugins):
    service = closed(env=os.environ | {"LD_PRELOAD": str(plugins / "stalled_disk.so")})
    lose_light(service)
    wait_for(lambda: "stalled in fsync" in service.log, "the disk to hang")
    assert service.ask("park")["state"] == service.ask("stop")["state"] == "parked"
    assert service.wait() == 0
    assert service.log.index("stopped; the mirror") < service.log.index("the disk was too slow")
