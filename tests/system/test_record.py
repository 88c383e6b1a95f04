"""`aortc record`, on a camera whose every frame tells its number."""

import contextlib
import json
import pty
import resource
import signal
import subprocess
import time
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from conftest import BUILD
from numbered import (
    FILE_CAMERA,
    NUMBERED,
    check_recording,
    expected_slopes,
    save_numbered,
    udp_camera,
)
from numpy.testing import assert_array_equal
from running import PATIENCE_S, suspend, wait_for


@pytest.fixture
def camera(tmp_path, service):
    save_numbered(tmp_path)
    return lambda *overrides: service(NUMBERED, *overrides)


@pytest.fixture
def recorder(tmp_path):
    """Starts a recording into out.fits, and returns once it holds a frame if `busy`."""

    def is_ready(process, busy):
        assert process.poll() is None, process.communicate()
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # these come and go
            if not busy:
                threads = Path(f"/proc/{process.pid}/task").glob("*/comm")
                return any(path.read_text() == "aortc-writer\n" for path in threads)
            files = Path(f"/proc/{process.pid}/fd").iterdir()
            drafts = [path for path in files if path.readlink().parent == tmp_path]
            return sum(path.stat().st_size > 0 for path in drafts) >= 3

    def start(*options, frames=2_000_000_000, busy=True, stderr=subprocess.PIPE):
        command = [BUILD / "aortc", "record", "--frames", str(frames), "--out", "out.fits"]
        process = subprocess.Popen(
            [*command, "--json", *options],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        wait_for(lambda: is_ready(process, busy), "the recorder")
        return process

    with contextlib.ExitStack() as stack:
        yield start


def ending(process, status=1):
    output, messages = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == status, messages
    return json.loads(output or "null"), messages


def test_a_recording_is_aligned_and_replays(camera, aortc, tmp_path):
    (tmp_path / "calibration/night 1").mkdir(parents=True)
    (tmp_path / "calibration/current").symlink_to("night 1")
    service = camera()
    service.set("control.gain", 1)
    service.ask("close")
    began = time.time()
    done = aortc("record", "--frames", 300, "--out", "out.fits", "--pixels", "--json")
    run = check_recording(tmp_path / "out.fits")
    report = json.loads(done.stdout)
    assert (report["frames"], report["unread"], report["ended"]) == (300, 0, None)
    assert run.pixels.dtype == np.uint16 and len(run.pixels) == len(run.frames) == 300
    assert_array_equal(run.frames["PLANE"], np.arange(300))
    assert set(run.frames["STATE"]) == {"closed"} and run.frames["SENT"].all()
    assert began - 1 < run.frames["TIME"][0] < run.frames["TIME"][-1] < time.time()
    assert "control.gain = 1\n" in unquote(run.header["CONFIG"])
    assert run.header["CALIB"] == "night 1"

    aortc("replay", "bench.ini", "out.fits", "--out", "again.fits")
    again = check_recording(tmp_path / "again.fits", numbers=run.frames["FRAME"])
    assert_array_equal(again.slopes, run.slopes)
    refused = aortc("replay", "bench.ini", "again.fits", "--out", "x.fits", status=2)
    assert "without pixels" in refused.stderr


def test_a_recording_spares_the_files_in_use_and_the_sets(service, aortc, tmp_path):
    np.save(tmp_path / "flat.npy", np.zeros(4))
    service("[camera]\ndriver = sim\n[mirror]\ndriver = null\nactuators = 4\nflat = flat.npy\n")
    aortc("calibrate", "spots")
    done = aortc("record", "--frames", 3, "--out", "flat.npy", "--force", status=2)
    assert "flat.npy" in done.stderr
    assert np.load(tmp_path / "flat.npy").shape == (4,)
    for name in ["set.json", "boxes.txt", "flat.fits"]:
        out = f"calibration/current/{name}"
        done = aortc("record", "--frames", 3, "--out", out, "--force", status=2)
        assert "calibration set" in done.stderr


def test_first_light_can_be_recorded(service, aortc, tmp_path):
    save_numbered(tmp_path)
    service("[camera]\n" + FILE_CAMERA)
    done = aortc("record", "--frames", 3, "--out", "out.fits", "--pixels")
    assert done.stdout == "recorded 3 frames into out.fits\n"
    assert check_recording(tmp_path / "out.fits").slopes.shape == (3, 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_frames_so_far(camera, recorder, tmp_path, number):
    camera()
    terminal, screen = pty.openpty()
    with open(terminal, "rb", 0) as shown, open(screen, "wb"):
        process = recorder("--pixels", stderr=screen)
        assert b"of 2000000000 frames" in shown.read(100)
        process.send_signal(number)
        report, _ = ending(process)
    assert report["ended"] == "interrupted"
    assert len(check_recording(tmp_path / "out.fits").pixels) == report["frames"] > 0


def test_a_stopped_camera_leaves_the_frames_so_far(service, recorder, tmp_path):
    save_numbered(tmp_path)
    with udp_camera(service, "camera.timeout_ms=100") as running:
        process = recorder()
    assert "no frame has come" in ending(process)[1]
    last = check_recording(tmp_path / "out.fits").frames["RECORD"][-1]
    assert last == running.status()["frames"] - 1


@pytest.mark.parametrize("killed", [False, True])
def test_a_restart_ends_the_recording(camera, recorder, service, tmp_path, killed):
    first = camera()
    process = recorder()
    suspend(process.pid)
    first.kill_both() if killed else first.finish()
    service("[camera]\n" + FILE_CAMERA)
    process.send_signal(signal.SIGCONT)
    report, messages = ending(process)
    assert ("went away" if killed else "has stopped") in messages
    assert len(check_recording(tmp_path / "out.fits").frames) == report["frames"] > 0


def test_a_full_disk_leaves_the_frames_so_far(camera, recorder, tmp_path):
    camera()
    process = recorder("--pixels")
    suspend(process.pid)
    files = Path(f"/proc/{process.pid}/fd").iterdir()
    size = max(path.stat().st_size for path in files if path.readlink().parent == tmp_path)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size + 100_000,) * 2)
    process.send_signal(signal.SIGCONT)
    report, messages = ending(process)
    assert "File too large" in messages
    assert len(check_recording(tmp_path / "out.fits").pixels) == report["frames"] > 100


def test_a_recording_of_nothing_keeps_the_old_file(udp_bench, recorder, aortc, tmp_path):
    (tmp_path / "out.fits").write_text("old")
    assert "no service" in aortc("record", "--frames", 1, "--out", "out.fits", status=1).stderr
    service = udp_bench.start()
    for arguments in (["--frames", 1], ["--out", "a"], ["--frames", 1, "--out", "absent/a"]):
        aortc("record", *arguments, status=2)
    process = recorder("--force", busy=False)
    service.finish()
    assert "nothing was recorded" in ending(process)[1]
    assert (tmp_path / "out.fits").read_text() == "old"


def test_a_stopped_or_killed_reader_holds_nothing_up(camera, recorder, tmp_path):
    service = camera("service.records_mb=1", "service.pixels_mb=1", "camera.frame_rate=10000")
    service.ask("close")
    stopped, killed = recorder("--pixels"), recorder()
    killed.kill()
    suspend(stopped.pid)
    service.wait_for_frames(2**20 // 192 + 500)  # more than either ring holds
    stopped.send_signal(signal.SIGCONT)
    written = Path(f"/proc/{stopped.pid}/io")
    goal = int(written.read_text().split()[3]) + 10**6
    wait_for(lambda: int(written.read_text().split()[3]) > goal, "the recorder to go on")
    stopped.terminate()
    report, messages = ending(stopped)
    run = check_recording(tmp_path / "out.fits")
    assert report["unread"] == run.header["UNREAD"] >= 500 and "fell behind" in messages
    assert report["pixels_lost"] == run.header["PIXLOST"] > 0 and "were lost (PLANE" in messages
    assert not run.pixels[run.frames["PLANE"] < 0].any()
    assert run.frames["SENT"].all() and service.status()["commands"] > len(run.frames) + 500


def test_the_documented_reader_works(camera):
    service = camera()
    service.wait_for_frames(1)
    page = (Path(__file__).parents[2] / "docs/reference/telemetry.md").read_text()
    names = {}
    exec(page.split("```python\n")[1].split("```")[0], names)
    ring = names["Ring"](service.status()["rings"]["records"])
    frame, slopes, commands = ring.read(0)
    assert slopes[0] == pytest.approx(expected_slopes(frame)[0], abs=1e-5) and len(commands) == 2
    assert ring.read(2**40) is None and not ring.abandoned()
    service.kill_both()
    assert ring.abandoned()
    ring.file.close()
    camera()  # which removes the stale rings
