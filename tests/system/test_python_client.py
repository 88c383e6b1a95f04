"""The Python package: requests, arrays and calibration steps."""

import contextlib
import os
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from conftest import BUILD
from numpy.testing import assert_array_equal
from running import suspend, wait_for
from scripting import ELSEWHERE, SIM, STILL, run_python, start_python
from udp_bench import BOXES, FLAT, MATRIX

import aortc

pytestmark = pytest.mark.usefixtures("scripted")


def test_states_values_and_the_services_own_errors(udp_bench):
    running = udp_bench.start()
    rtc = aortc.connect()
    steps = [rtc.open_loop, rtc.close_loop, rtc.hold, rtc.park]
    for step, state in zip(steps, ["open", "closed", "hold", "parked"], strict=True):
        step()
        assert rtc.status()["state"] == state
    first = rtc.set("control.gain", np.float32(0.3))
    assert rtc.get("Control.Gain") == 0.3
    assert rtc.set("trip.damaged_frames", np.int64(7)).generation == first.generation + 1
    assert (rtc.get("realtime.lock_memory"), rtc.get("sensor.dark")) == (False, None)
    for key, value in [("control.gain", 7), ("control.gian", 1), ("control.gain", float("nan"))]:
        with pytest.raises(aortc.InputError) as caught:
            rtc.set(key, value)
        assert str(caught.value) == running.set(key, value, ok=False)["error"]
    rtc.set("control.matrix", None)
    with pytest.raises(aortc.Error, match="matrix") as caught:
        rtc.close_loop()
    assert type(caught.value) is aortc.Error
    rtc.stop()
    assert running.wait() == 0
    with pytest.raises(aortc.NoServiceError, match="no service is running"):
        rtc.status()


def test_arrays_go_both_ways_and_only_those_in_use_are_kept(udp_bench, scripted):
    running = udp_bench.start()
    rtc = aortc.connect()
    assert_array_equal(rtc.get("control.matrix"), MATRIX)
    assert_array_equal(rtc.get("sensor.boxes"), BOXES)
    rtc.open_loop()
    wide = np.arange(6).reshape(3, 2) / 8
    for shape in (wide[:, 1], wide[:, 0].astype(">f4"), [0, 1, 0], np.array([True, False, True])):
        rtc.set("offset.mine", shape)
        assert_array_equal(udp_bench.step(), FLAT + shape)
        assert_array_equal(rtc.get("offset.mine"), shape)
    rtc.set("control.matrix", np.asfortranarray(2 * MATRIX))
    ragged, masked = [[1], [1, 2]], np.ma.masked_equal([1, 2, 3], 2)
    for bad in (np.zeros(4), np.zeros(3, complex), [np.nan] * 3, ragged, masked, {}):
        with pytest.raises(aortc.InputError, match="offset.mine"):
            rtc.set("offset.mine", bad)
    with pytest.raises(aortc.InputError, match="mirror.flat takes an array"):
        rtc.set("mirror.flat", 0)
    with pytest.raises(aortc.InputError, match="did you mean"):
        rtc.set("control.matirx", MATRIX)
    in_use = {running.get("offset.mine"), running.get("control.matrix")}
    assert set(map(str, scripted.iterdir())) == in_use
    assert {os.stat(path).st_mode & 0o777 for path in in_use} == {0o600}
    fits.writeto("my flat.fits", FLAT / 2)
    np.savetxt("flat.txt", FLAT / 4)
    np.save("column.npy", FLAT[:, None])
    for file, part in (("my flat.fits", 2), (Path("flat.txt"), 4), ("column.npy", 1)):
        rtc.set("mirror.flat", file)
        assert_array_equal(rtc.get("mirror.flat"), np.float32(FLAT / part), strict=True)
    rtc.set("sensor.dark", np.zeros((1, 8, 16)))
    assert rtc.get("sensor.dark").shape == (8, 16)
    rtc.stop()
    assert not list(scripted.iterdir())


def test_lists_of_numbers_become_text_where_a_key_takes_that(udp_bench):
    udp_bench.start("control.law=iir", "control.frame_rate=1000")
    rtc = aortc.connect()
    rtc.set("control.lead", (60, 300))
    assert rtc.get("control.lead") == "60, 300"


def test_an_update_takes_numbers_and_arrays_together_or_not_at_all(udp_bench, scripted):
    udp_bench.start()
    rtc = aortc.connect()
    values = {"control.gain": 0.125, "control.matrix": 2 * MATRIX, "offset.a": [0.25, 0, 0]}
    before = rtc.status()["generation"]
    with pytest.raises(aortc.InputError, match=r"sensor\.reference"):
        rtc.update({**values, "sensor.reference": np.zeros(99)})
    assert rtc.get("offset.a") is None
    assert rtc.update(values).generation == before + 1
    for key, value in values.items():
        assert_array_equal(rtc.get(key), np.asarray(value, "f4"))


def test_threads_never_sweep_away_each_others_arrays(udp_bench, scripted):
    udp_bench.start()
    rtc = aortc.connect()

    def work(name):
        for i in range(10):
            rtc.set(f"offset.{name}", [i / 64, 0, 0])
            assert rtc.get(f"offset.{name}")[0] == i / 64

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, "abcd"))
    rtc.set("offset.a", [0, 0, 0])
    assert len(list(scripted.iterdir())) == 4


def test_files_of_a_service_that_has_gone_are_swept_and_no_others(udp_bench, scripted):
    udp_bench.start()
    rtc = aortc.connect()
    rtc.set("mirror.flat", FLAT)
    (orphan,) = scripted.iterdir()
    kept = [scripted / "aortc-array-mine.npy", scripted / f"aortc-array-{os.getpid()}-a.npy"]
    for path in kept:
        path.touch()
    udp_bench.service.finish()
    udp_bench.start()
    rtc.set("mirror.flat", FLAT)
    assert [path.exists() for path in (orphan, *kept)] == [False, True, True]


def test_a_large_matrix_outlives_its_script_for_the_law_to_read_again(service):
    config = (
        "[camera]\ndriver=sim\nlight=off\nframe_rate=20\n[sensor]\ngrid=24\ngrid_pupil=square\n"
    )
    service(config + "[mirror]\nactuators=1000\n[compute]\nengine=cpu")
    run_python("-c", "import aortc; aortc.connect().set('control.matrix', [[0.5] * 1152] * 1000)")
    rtc = aortc.connect()
    rtc.set("offset.sweeps", np.zeros(1000))
    rtc.set("control.actuator_gains", np.full(1000, 0.5))
    rtc.set("control.actuator_gains", None)
    os.remove(rtc.request("get", key="control.matrix")["value"])
    with pytest.raises(aortc.InputError, match="changed or gone"):  # so it did need the file
        rtc.set("control.actuator_gains", np.full(1000, 0.25))


AS_A_COLLEAGUE = """
import os, numpy as np, numpy.ma, aortc  # while this Python can still be read
os.setgroups([61000]), os.setgid(61002), os.setuid(61002), os.umask(0o077)
rtc = aortc.connect()
rtc.set("offset.theirs", np.full(97, 0.125))
rtc.open_loop()
print(rtc.get("offset.theirs")[5], rtc.frames(3).commands[-1, 5])
path = rtc.request("get", key="offset.theirs")["value"]
print(oct(os.stat(path).st_mode & 0o777))
rtc.set("camera.light", False)
rtc.calibrate("dark", frames=8)
print(round(float(rtc.get("sensor.dark").mean())))
rtc.stop()
print(os.path.exists(path))
"""


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two other users")
def test_a_service_of_another_user_in_the_group(service, socket_path, monkeypatch):
    home = socket_path.parent
    os.chown(home, 61001, 61000)
    home.chmod(0o2770)  # as the unit's StateDirectory
    monkeypatch.delenv("AORTC_ARRAYS")
    program, config = shutil.copy(BUILD / "aortc", home), shutil.copy(SIM, home)
    monkeypatch.setenv("AORTC_PROGRAM", program)
    user = {"user": 61001, "group": 61001, "extra_groups": [61000]}
    running = service(config, "service.group=61000", *STILL, executable=program, cwd=home, **user)
    assert run_python("-c", AS_A_COLLEAGUE).split() == ["0.125", "0.125", "0o640", "100", "False"]
    assert running.wait() == 0


def test_a_poke_lasts_for_its_block(udp_bench):
    udp_bench.start()
    rtc = aortc.connect()
    rtc.open_loop()
    with contextlib.suppress(KeyboardInterrupt), rtc.poke([[0.5], [0], [0]]):
        assert_array_equal(udp_bench.step(), FLAT + [0.5, 0, 0])
        raise KeyboardInterrupt
    assert_array_equal(udp_bench.step(), FLAT)


def test_a_late_reply_is_not_taken_for_the_next(udp_bench):
    pid = udp_bench.start().status()["pid"]
    rtc = aortc.connect()
    suspend(pid)
    rtc.timeout = 0.05
    try:
        with pytest.raises(aortc.TimedOutError, match="did not answer `get`"):
            rtc.get("control.gain")
    finally:
        os.kill(pid, signal.SIGCONT)
    rtc.timeout = 60
    assert rtc.get("control.leak") == 0.1


@pytest.mark.parametrize(
    "reply, message",
    [
        (b'{"ok": true, "protocol": 2, "version": "9.0"}\n', "9.0 speaks protocol 2"),
        (b"220 ready\n", "not an aortc service"),
        (b"[1]\n", "not an aortc service"),
        (b'{"ok": tr', "went away"),
    ],
)
def test_other_things_at_the_socket(socket_path, reply, message):
    def answer():
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(reply)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(socket_path))
        listener.listen()
        threading.Thread(target=answer, daemon=True).start()
        with pytest.raises(aortc.Error, match=message):
            aortc.connect()


def test_calibration_steps_with_options_progress_and_errors(service, monkeypatch):
    service(SIM, *STILL, *ELSEWHERE)
    monkeypatch.delenv("AORTC_PROGRAM")
    monkeypatch.setenv("PATH", "")  # so it is the service's own program
    rtc, seen = aortc.connect(), []
    rtc.set("camera.light", False)
    result = rtc.calibrate(
        "dark", frames=20, name="first", progress=lambda *said: seen.append(said)
    )
    assert result["dark"]["mean"] == pytest.approx(100, abs=0.1)
    assert seen == sorted(seen) and seen[-1] == ("dark", 1)
    assert_array_equal(rtc.get("sensor.dark"), fits.getdata("calibration/first/dark.fits"))
    with pytest.raises(aortc.Error, match="^reference: "):
        rtc.calibrate("reference", frames=4)
    with pytest.raises(aortc.InputError, match="^unknown option --no-such"):
        rtc.calibrate("dark", no_such=True)
    interaction = np.random.default_rng(1).normal(size=(rtc.status()["slopes"], 97))
    rtc.calibrate("control", interaction=interaction, mask=[3, 17], joint=False)
    assert np.flatnonzero(~rtc.get("control.matrix").any(axis=1)).tolist() == [3, 17]
    rtc.calibrate("use", "first")
    assert rtc.get("control.matrix") is None
    monkeypatch.setenv("AORTC_PROGRAM", "nothing")
    with pytest.raises(aortc.Error, match="AORTC_PROGRAM"):
        rtc.calibrate("dark")


def test_the_program_on_the_path_gets_the_options_and_its_warnings_show(udp_bench, monkeypatch):
    udp_bench.start()
    Path("aortc").write_text('#!/bin/sh\necho "aortc: warning: $*" >&2\necho {}\n')
    Path("aortc").chmod(0o755)
    monkeypatch.delenv("AORTC_PROGRAM")
    monkeypatch.setenv("PATH", os.getcwd())
    with pytest.warns(UserWarning, match="^offsets --zernike=4=0.5,7=-1 --add --socket=") as said:
        aortc.connect().run(
            "offsets", zernike={4: np.float32(0.5), 7: -1}, add=True, name=None, mode=[]
        )
    assert said[0].filename == __file__


ENDLESS = """
import aortc
try:
    aortc.connect().calibrate("interaction", amplitude=0.05, settle=2, frames=100000,
                              progress=lambda *_: None, timeout={})
except (KeyboardInterrupt, aortc.TimedOutError) as error:
    print(type(error).__name__)
"""


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["terminal", "notebook", "timeout"])
def test_an_interrupted_step_lets_go_of_the_mirror(service, ending):
    running = service(SIM, *STILL, *ELSEWHERE)
    rtc = aortc.connect()
    rtc.open_loop()
    code = ENDLESS.format(0.5 if ending == "timeout" else None)
    with start_python("-c", code, start_new_session=True) as script:
        try:
            if ending != "timeout":
                wait_for(lambda: rtc.latest().commands.any(), "a pattern")
                (os.killpg if ending == "terminal" else os.kill)(script.pid, signal.SIGINT)
            output, errors = script.communicate(timeout=120)
            with pytest.raises(ProcessLookupError):
                os.killpg(script.pid, 0)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(script.pid, signal.SIGKILL)
    expected = "TimedOutError" if ending == "timeout" else "KeyboardInterrupt"
    assert output.strip() == expected, errors
    wait_for(lambda: not rtc.latest().commands.any(), "the flat")
    assert not Path("calibration/current").exists()
    assert running.status()["state"] == "open"
