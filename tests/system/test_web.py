"""What the dashboard's server reports and does, against known frames."""

import contextlib
import io
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from dashboard import Dashboard, still_bench
from running import process_state, suspend, wait_for
from udp_bench import BOXES, FLAT, FRAME, MATRIX, SLOPES


@pytest.fixture
def web():
    with Dashboard() as dashboard:
        yield dashboard


def test_an_update_holds_the_frame_as_the_loop_saw_it(udp_bench, web, tmp_path):
    np.save(tmp_path / "dark.npy", np.full(FRAME.shape, 10))
    np.save(tmp_path / "gains.npy", np.tile(np.repeat([1, 2], 8), (8, 1)))
    np.save(tmp_path / "tops.npy", np.array([2, 2, 0.28]))
    running = udp_bench.start(
        *("sensor.dark=dark.npy", "sensor.flat_field=gains.npy", "sensor.threshold=5"),
        *("mirror.actuator_max=tops.npy", "mirror.disabled=1", "trip.saturation_fraction=0"),
    )
    assert "frame" not in web.update()
    web.ask("state", {"command": "close"})
    commands = [udp_bench.step() for _ in range(12)]

    def fresh():
        commands.append(udp_bench.step())
        update = web.update()
        return update["frame"]["number"] == udp_bench.number and update["arrays"] and update

    update = wait_for(fresh)
    arrays = update["arrays"]
    assert np.array_equal(arrays["pixels"], FRAME.ravel())
    assert np.array_equal(arrays["arrows"], SLOPES.reshape(2, -1).T.ravel())
    assert list(arrays["light"]) == [85, 175] and running.status()["light"] == 130
    assert np.array_equal(arrays["command"], commands[-1])
    assert commands[-1][2] == pytest.approx(0.28)
    assert list(arrays["marks"]) == [int(commands[-1][0] == -2), 2, 1]
    assert update["frame"]["residuals"] == [pytest.approx(np.sqrt(np.mean(SLOPES**2)))]
    edges, counts = update["latency"]["edges_us"], update["latency"]["counts"]
    assert sum(counts) == len(commands)
    assert edges[-2] <= running.status()["latency_us"]["max"] * 1.001 <= edges[-1] * 1.002

    stale = web.wait_for_update(lambda update: update["frame"]["stale"])
    assert stale["arrays"] == {} and "rate_hz" not in stale


@pytest.mark.parametrize(
    "limit, marks",
    [("max_difference=0.5", [1, 1, 0]), ("max_sum=1.5", [1, 1, 1]), ("max_step=0.125", [0, 1, 0])],
)
def test_every_limit_marks_the_actuators_that_it_holds(udp_bench, web, tmp_path, limit, marks):
    np.save(tmp_path / "map.npy", np.array([[0, 2], [1, -1]]))
    np.save(tmp_path / "push.npy", np.array([0, -1.5, 0]))
    limits = (f"mirror.{limit}", "mirror.map=map.npy", "trip.saturation_fraction=0")
    running = udp_bench.start(*limits, "mirror.park=flat.npy")
    running.ask("open")
    udp_bench.step()

    def pushed():
        running.set("offset.push", "")
        while not np.array_equal(udp_bench.step(), FLAT):
            pass
        for _ in range(8):  # as many as an update covers
            udp_bench.step()
        running.set("offset.push", tmp_path / "push.npy")
        udp_bench.step()
        seen = list(web.update()["arrays"].get("marks", ()))
        return any(seen) and seen  # after a stall the frame is stale, or the clock did the ramp

    assert wait_for(pushed) == marks


def test_it_outlasts_new_boxes_and_a_service_that_hangs_or_dies(service, web, tmp_path):
    assert "no service" in web.update()["message"]
    running = service(still_bench(tmp_path))
    first = web.wait_for_update()
    assert web.ask("setup")["sensors"][0]["boxes"] == BOXES.tolist()

    np.save(tmp_path / "one.npy", BOXES[1:])
    running.set("sensor.boxes", tmp_path / "one.npy")
    update = web.wait_for_update(lambda update: len(update["arrays"].get("light", ())) == 1)
    assert list(update["arrays"]["arrows"]) == [-1.5, 1.5] and update["setup"] != first["setup"]

    loop = running.status()["pid"]
    suspend(loop)
    silent = web.wait_for_update(lambda update: "status" not in update)
    os.kill(loop, signal.SIGCONT)
    assert "does not answer" in silent["message"] and silent["arrays"] == {}
    web.wait_for_update()

    running.kill_both()
    maps = Path(f"/proc/{web.process.pid}/maps")
    wait_for(lambda: "-records" not in maps.read_text(), "the dead rings to be let go")
    assert "status" not in web.update()
    service("bench.ini")
    assert len(web.wait_for_update()["arrays"]["light"]) == 2


def test_it_keeps_off_the_loops_core_at_low_priority(service, web, tmp_path):
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("there is one core")
    pins = (f"realtime.{thread}_core={max(cores)}" for thread in ("ingest", "output"))
    service(still_bench(tmp_path), *pins)
    web.wait_for_update()
    assert os.getpriority(os.PRIO_PROCESS, web.process.pid) >= 10
    for task in Path(f"/proc/{web.process.pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a request's, just ended
            if "MHD" in (task / "comm").read_text() or task.name == str(web.process.pid):
                assert max(cores) not in os.sched_getaffinity(int(task.name))


def show_sine(bench, frames, period):
    """Moves the first box's spot along x by 0.25 px either way. Frame 40 is lost."""
    for i in range(frames):
        shift = round(250 * np.sin(2 * np.pi * i / period))
        frame = FRAME.copy()
        frame[2, 3:5] = 500 - shift, 500 + shift
        bench.number += i == 40
        if i != 40:
            bench.send_frame(frame)
            while bench.receive().frame != bench.number:  # the clock may have sent the flat
                pass


def test_modal_spectra_find_a_sine_in_its_mode(udp_bench, web, tmp_path):
    modes = np.array([[2, 1], [0, 1], [0, 1]])  # which are not orthogonal
    np.save(tmp_path / "modes.npy", modes)
    running = udp_bench.start("control.modes=modes.npy")
    running.ask("open")
    show_sine(udp_bench, 128, 16)
    wait_for(lambda: running.status()["frames"] == 127)
    spectra = web.ask("spectra?mode=0")
    residual, correction = spectra["series"]
    slopes = np.tile(SLOPES, (127, 1))
    slopes[:, 0] = 0.25 * np.sin(2 * np.pi * np.delete(np.arange(128), 40) / 16)
    amounts = np.linalg.pinv(modes) @ MATRIX @ slopes.T
    assert residual["rms"] == pytest.approx(np.sqrt(np.mean(amounts**2, axis=1)), rel=2e-3)
    assert np.argmax(residual["power"]) + 1 == 128 / 16
    assert sum(residual["power"]) * spectra["step_hz"] == pytest.approx(amounts[0].var(), rel=0.05)
    assert correction["rms"] == pytest.approx([0, 0], abs=1e-6)
    assert web.ask("spectra?mode=99")["mode"] == 1


@pytest.mark.parametrize("method", ["slopes", "pixels"])
def test_a_pyramids_tilt_is_arrows_and_one_zernike(service, web, tmp_path, method):
    np.save(tmp_path / "frame.npy", np.repeat([[100] * 12 + [300] * 12], 24, 0).astype("u2"))
    points = [(x, y) for y in range(3, 9) for x in range(3, 9)]
    boxes = [(x + dx, y + dy, 1, 1) for dy in (0, 12) for dx in (0, 12) for x, y in points]
    np.save(tmp_path / "boxes.npy", np.array(boxes))
    camera = "[camera]\ndriver = file\npath = frame.npy\nframe_rate = 500\n"
    service(f"{camera}[sensor]\ntype = pyramid\nmethod = {method}\nboxes = boxes.npy\n")
    arrows = web.wait_for_update()["arrays"]["arrows"].reshape(36, 2)
    assert np.all(arrows[:, 0] > 0.1) and np.allclose(arrows, [arrows[0, 0], 0], atol=1e-6)
    (series,) = wait_for(lambda: web.ask("spectra")["series"])
    assert series["rms"][0] > 0.1 and max(series["rms"][1:]) < 1e-4


def test_several_devices_lie_in_the_joined_frame_and_mirrors_get_a_layout(service, web, tmp_path):
    np.save(tmp_path / "map.npy", np.array([[2, -1], [0, 1]]))
    still_bench(tmp_path)
    np.save(tmp_path / "bright.npy", 2 * FRAME)
    counts = {"round": 97, "corners": 140, "square": 16, "odd": 7, "xao": 1377}
    service(
        "".join(
            f"[camera.{name}]\ndriver = file\npath = {name}.npy\nframe_rate = 100\n"
            f"[sensor.{name}]\nboxes = boxes.npy\n"
            for name in ("frame", "bright")
        )
        + "[mirror.mapped]\nactuators = 3\nmap = map.npy\n"
        + "".join(f"[mirror.{name}]\nactuators = {count}\n" for name, count in counts.items())
    )
    assert list(web.wait_for_update()["arrays"]["light"]) == [100, 100, 200, 200]
    setup = web.ask("setup")
    assert setup["sensors"][1]["boxes"] == (BOXES + [16, 0, 0, 0]).tolist()
    mapped, *guessed = setup["mirrors"]
    assert (mapped["cells"], mapped["guessed"]) == ([2, 3, 0], False)
    assert all(mirror["guessed"] for mirror in guessed)
    rows = [list(np.bincount(np.array(each["cells"]) // each["columns"])) for each in guessed]
    assert rows[:3] == [[5, 7, 9, 11, 11, 11, 11, 11, 9, 7, 5], [10, *[12] * 10, 10], [4] * 4]
    assert sum(rows[3]) == 7 and len(rows[4]) == 41


def test_a_recording_can_be_cancelled_and_downloaded(service, web, tmp_path):
    service(still_bench(tmp_path)).ask("open")
    request = {"task": "record", "options": {"frames": "5000", "pixels": "on", "name": "one"}}
    web.ask("start", request)
    wait_for(lambda: web.ask("jobs")["record"]["fraction"], "progress")
    assert "still running" in web.ask("start", request, 409)["error"]
    for _ in range(2):  # a double click
        web.ask("cancel", {"group": "record"})
    job = web.wait_for_job("record")
    assert (job["state"], job["result"]["file"]) == ("cancelled", "recording-one.fits")
    with fits.open(io.BytesIO(web.request("/api/file?path=recording-one.fits").body)) as file:
        assert len(file["SLOPES"].data) == job["result"]["frames"] > 0
        assert np.array_equal(file["PIXELS"].data[0], FRAME)
        assert np.array_equal(file["COMMANDS"].data[-1], FLAT)
    assert "exists" in web.ask("start", request, 400)["error"]


def test_steps_make_sets_that_can_be_chosen_and_end_with_the_server(service, tmp_path, aortc):
    running = service(still_bench(tmp_path))
    (tmp_path / "calibration").rmdir()
    with Dashboard("--socket", running.socket_path.name, cwd=running.socket_path.parent) as web:
        tasks = [task["name"] for task in web.ask("setup")["tasks"]]
        listed = aortc("calibrate", "--help").stdout.split("Steps:\n")[1].split("\n\n")[0]
        assert {line.split()[0] for line in listed.splitlines()} <= set(tasks)
        for name in ("first", "second"):
            job = web.run("dark", frames="4", name=name)
            assert (job["state"], job["result"]["dark"]["file"]) == ("done", f"{name}/dark.fits")
        assert web.run("use", "sets", name="first")["state"] == "done"
        assert web.ask("files")["current"] == "first"
        failed = web.run("dark", frames="many")
        assert failed["state"] == "failed" and "--frames takes" in failed["messages"][0]
        web.ask("start", {"task": "dark", "options": {"frames": "1000000"}})
        wait_for(lambda: web.ask("jobs")["calibrate"]["stage"] == "dark")
    aortc("calibrate", "dark", "--frames", 4)  # which the other would keep out


def start_poke(running, web):
    """Gives the process that holds the pattern."""
    web.ask("start", {"task": "poke", "options": {"actuator": "1"}})
    wait_for(lambda: running.status()["poked"], "the pattern")
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
            if int(parent) == web.process.pid:
                return int(pid)
    pytest.fail("the server has no child")


def test_no_pattern_outlasts_a_kill_of_its_job_or_of_the_server(service, tmp_path):
    running, web = service(still_bench(tmp_path)), Dashboard()
    with web.process:
        try:
            suspend(start_poke(running, web))
            assert web.ask("cancel", {"group": "calibrate"})["calibrate"]["state"] == "cancelling"
            web.ask("cancel", {"group": "calibrate", "force": True})
            assert web.wait_for_job("calibrate")["state"] == "cancelled"
            wait_for(lambda: not running.status()["poked"], "the flat")
            child = start_poke(running, web)
        finally:
            web.process.kill()
    wait_for(lambda: process_state(child) == "Z", "the job to end")
    wait_for(lambda: not running.status()["poked"], "the flat")
