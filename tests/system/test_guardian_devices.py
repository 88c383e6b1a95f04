"""The guardian and drivers that hang or refuse."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from causes import assert_names
from guarded import LIMITED, QUICK_TO_FREEZE, check_ramp
from running import wait_for
from udp_bench import FLAT, save_arrays

CONFIG = """\
[camera]
driver = ./moody_devices.so
width = 16
height = 8
[mirror]
driver = ./moody_devices.so
actuators = 3
min = -2
max = 2
flat = flat.npy
park = park.npy
[compute]
engine = cpu
"""


@pytest.fixture(autouse=True)
def _files(tmp_path, plugins, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_arrays(tmp_path)
    shutil.copy(plugins / "moody_devices.so", tmp_path)
    (tmp_path / "bench.ini").write_text(CONFIG)
    (tmp_path / "commands").touch()
    (tmp_path / "refusals").touch()


def commands():
    return np.fromfile("commands", "<f4").reshape(-1, 3)


def drive(service, *overrides):
    running = service("bench.ini", LIMITED, *overrides)
    running.ask("open")
    wait_for(lambda: np.array_equal(commands()[-1:], [FLAT]), "the flat")
    os.truncate("commands", 0)
    return running


@pytest.mark.parametrize(("mood", "thread"), [("hang-read", "ingest"), ("hang-send", "output")])
def test_each_real_time_thread_is_watched(service, tmp_path, mood, thread):
    running = drive(service, QUICK_TO_FREEZE)
    (tmp_path / mood).touch()
    if thread == "output":
        running.process.terminate()  # which makes it send
    assert running.wait() == 1
    assert f"{thread} thread" in running.log
    check_ramp(commands())


@pytest.mark.parametrize("mood", ["refuse-open", "refuse-send"])
def test_the_guardian_tries_a_driver_again(service, tmp_path, mood):
    running = drive(service)
    (tmp_path / mood).touch()
    os.kill(running.status()["pid"], signal.SIGKILL)
    wait_for(lambda: os.path.getsize("refusals") >= 3, "three tries")
    (tmp_path / mood).unlink()
    assert running.wait() == 1
    check_ramp(commands())


@pytest.mark.slow
@pytest.mark.parametrize("mood", ["refuse-open", "hang-open"])
def test_the_guardian_gives_up_and_leaves_the_journal(service, aortc, tmp_path, mood):
    running = drive(service)
    (tmp_path / mood).touch()
    os.kill(running.status()["pid"], signal.SIGKILL)
    assert running.wait() == 1
    assert "NOT parked" in running.log
    if mood == "refuse-open":
        assert_names(aortc("run", "bench.ini", status=1).stderr, "driven")
    (tmp_path / mood).unlink()
    aortc("park", "bench.ini")
    check_ramp(commands())


def test_the_guardian_parks_where_the_stopping_loop_could_not(service, tmp_path):
    running = drive(service)
    (tmp_path / "refuse-send").touch()
    running.ask("stop", ok=False)
    (tmp_path / "refuse-send").unlink()
    assert running.wait() == 1
    check_ramp(commands())


def test_a_slow_start_or_stop_is_no_freeze(service, tmp_path):
    def relent(mood):
        wait_for((tmp_path / "hanging").exists, "the driver to hang")
        time.sleep(2)
        (tmp_path / mood).unlink()

    (tmp_path / "hang-start").touch()
    with ThreadPoolExecutor() as pool:
        pool.submit(relent, "hang-start")
        running = service("bench.ini", QUICK_TO_FREEZE)
    (tmp_path / "hanging").unlink()
    (tmp_path / "hang-stop").touch()
    running.process.terminate()
    relent("hang-stop")
    assert running.wait() == 0


def test_a_start_that_hangs_is_ended(aortc, tmp_path, socket_path):
    (tmp_path / "hang-start").touch()
    done = aortc("run", "bench.ini", "--set", "service.start_s=0.3", status=1, timeout=60)
    assert_names(done.stderr, "service.start_s", "never driven")
    assert list(socket_path.parent.iterdir()) == []


def test_a_stop_that_hangs_is_ended(service, tmp_path):
    running = drive(service, "service.stop_s=1.5")
    (tmp_path / "hang-stop").touch()
    running.process.terminate()
    assert running.wait() == 1
    assert_names(running.log, "service.stop_s", "is parked")
    check_ramp(commands())


def test_a_long_ramp_is_no_hang(service):
    running = drive(service, "service.stop_s=3")  # which is also for a sanitizer's work at exit
    running.set("mirror.ramp_ms", 350)
    running.finish()
    assert len(commands()) * 0.35 > 4


def test_a_plugin_that_names_no_device_is_locked_by_its_keys(service, aortc, socket_path):
    service("bench.ini")
    done = aortc("run", "bench.ini", "--set", f"service.socket={socket_path}2", status=1)
    assert "mirror.driver" in done.stderr
