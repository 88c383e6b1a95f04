"""Whichever of the service's processes is killed, stopped or signalled, the mirror is parked."""

import os
import signal
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from guarded import LIMITED, QUICK_TO_FREEZE, STEP, check_parked, check_ramp, drive
from numpy.testing import assert_array_equal
from ports import free_port
from running import process_state, settings, suspend, wait_for
from udp_bench import FLAT, PARK

SIM = "[camera]\ndriver = sim\n[mirror]\ndriver = sim\n[compute]\nengine = cpu\n"


def files_of(service):
    """Returns a function that lists what the service has made and not removed."""
    stem = service.status()["rings"]["records"].strip("/").removesuffix("records")
    return lambda: [*service.socket_path.parent.iterdir(), *Path("/dev/shm").glob(f"{stem}*")]


def test_the_loop_runs_in_a_child_of_the_guardian(udp_bench, aortc):
    service = udp_bench.start()
    status = service.status()
    assert status["guardian_pid"] == service.process.pid
    assert f"PPid:\t{service.process.pid}\n" in Path(f"/proc/{status['pid']}/status").read_text()
    assert "libcuda.so" not in Path(f"/proc/{service.process.pid}/maps").read_text()
    assert str(status["pid"]) in aortc("ctl", "status").stdout


@pytest.mark.parametrize(
    ("how", "cause"), [("SIGKILL", "was killed"), ("SIGABRT", "crashed"), ("SIGSTOP", "froze")]
)
@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_guardian_parks_from_the_last_command(udp_bench, how, cause, engine):
    service, last = drive(udp_bench, QUICK_TO_FREEZE, f"compute.engine={engine}")
    loop, files = service.status()["pid"], files_of(service)
    assert len(files()) == 6  # the socket, its lock, three rings and the journal
    os.kill(loop, getattr(signal, how))
    assert service.wait() == 1
    assert_array_equal(check_parked(udp_bench, last)[0].values, last.values)
    assert cause in service.log
    assert "the mirror is parked" in service.log
    assert not Path(f"/proc/{loop}").exists()
    assert files() == []


def test_the_guardian_takes_the_park_shape_and_pace_in_use(udp_bench, tmp_path):
    service, last = drive(udp_bench)
    np.save(tmp_path / "other.npy", FLAT + 4 * STEP)
    service.set("mirror.park", tmp_path / "other.npy")
    service.set("mirror.ramp_ms", 100)
    (tmp_path / "other.npy").unlink()
    (tmp_path / "bench.ini").unlink()
    began = time.monotonic()
    os.kill(service.status()["pid"], signal.SIGKILL)
    assert service.wait() == 1
    assert time.monotonic() - began >= 4 * 0.1
    check_parked(udp_bench, last, FLAT + 4 * STEP)


@pytest.mark.parametrize("parked", [False, True])
def test_the_guardian_moves_no_mirror_that_is_safe(udp_bench, parked):
    service = udp_bench.start(LIMITED)
    if parked:
        service.ask("park")
        udp_bench.drain()
    os.kill(service.status()["pid"], signal.SIGKILL)
    assert service.wait() == 1
    assert [list(command.values) for command in udp_bench.drain()] == [list(PARK)] * parked
    assert ("never driven" in service.log) != parked


def test_the_simulated_mirror_has_nothing_to_park(service):
    running = service(SIM)
    running.ask("open")
    running.wait_for_frames(2)
    os.kill(running.status()["pid"], signal.SIGKILL)
    assert running.wait() == 1
    assert "the simulated mirror ended with the loop" in running.log


def test_a_stall_of_both_processes_is_no_freeze(udp_bench):
    service, _ = drive(udp_bench, QUICK_TO_FREEZE)
    loop = service.status()["pid"]
    suspend(service.process.pid)
    suspend(loop)
    time.sleep(2)
    service.process.send_signal(signal.SIGCONT)
    time.sleep(0.05)  # the guardian has the first look
    os.kill(loop, signal.SIGCONT)
    assert_array_equal(udp_bench.step(), FLAT)


@pytest.mark.parametrize("stopped", [False, True])
def test_the_loop_parks_and_ends_when_the_guardian_dies(udp_bench, stopped):
    service, last = drive(udp_bench)
    loop, files = service.status()["pid"], files_of(service)
    if stopped:
        suspend(loop)
    service.process.kill()
    service.wait()
    wait_for(lambda: process_state(loop) == "Z", "the loop to end")
    check_parked(udp_bench, last)
    assert "the guardian has gone" in service.log
    assert files() == []


def test_a_new_service_waits_for_a_loop_that_lost_its_guardian(udp_bench):
    service, last = drive(udp_bench, "mirror.ramp_ms=150")
    service.process.kill()
    service.wait()
    udp_bench.start()
    check_parked(udp_bench, last)


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"])
def test_signals_to_the_whole_group_park_first_however_many(udp_bench, how):
    service, last = drive(udp_bench, "mirror.ramp_ms=20", start_new_session=True)
    os.killpg(service.process.pid, getattr(signal, how))
    while np.array_equal((last := udp_bench.receive()).values, FLAT):
        pass
    os.killpg(service.process.pid, getattr(signal, how))
    assert service.wait() == 0
    check_parked(udp_bench, last)


def test_ctrl_z_stops_nothing(udp_bench):
    # In a session of its own the kernel would discard the signal.
    service, _ = drive(udp_bench, preexec_fn=os.setpgrp)
    os.killpg(service.process.pid, signal.SIGTSTP)
    assert_array_equal(udp_bench.step(), FLAT)
    assert process_state(service.process.pid) != "T"


def test_a_freeze_in_mid_park_is_taken_over(udp_bench):
    service, _ = drive(udp_bench, QUICK_TO_FREEZE, "mirror.ramp_ms=200")
    loop = service.status()["pid"]
    service.process.terminate()
    while np.array_equal((last := udp_bench.receive()).values, FLAT):
        pass
    os.kill(loop, signal.SIGSTOP)
    assert service.wait() == 1
    check_parked(udp_bench, last)


def second_service(aortc, bench, socket_path, address):
    keys = [f"service.socket={socket_path}2", f"camera.listen=127.0.0.1:{free_port()}"]
    keys += [f"mirror.address={address}:{bench.mirror.getsockname()[1]}"]
    sets = settings(*keys)
    return aortc("run", "bench.ini", *sets, status=1, timeout=60).stderr


@pytest.mark.parametrize("spelling", ["localhost", "[::ffff:127.0.0.1]"])
def test_two_services_cannot_own_one_mirror(udp_bench, aortc, socket_path, spelling):
    udp_bench.start()
    assert "mirror.driver" in second_service(aortc, udp_bench, socket_path, spelling)


def test_the_mirror_stays_locked_across_the_takeover(udp_bench, aortc, socket_path):
    service, last = drive(udp_bench, "mirror.ramp_ms=200")
    os.kill(service.status()["pid"], signal.SIGKILL)
    last = udp_bench.receive()
    suspend(service.process.pid)
    refusal = second_service(aortc, udp_bench, socket_path, "127.0.0.1")
    service.process.send_signal(signal.SIGCONT)
    assert "mirror.driver" in refusal
    assert service.wait() == 1
    check_parked(udp_bench, last)


def test_park_ramps_a_mirror_that_was_left_driven(udp_bench, aortc):
    service, last = drive(udp_bench)
    files = files_of(service)
    assert "already running" in aortc("park", "bench.ini", status=1).stderr
    service.kill_both()
    assert udp_bench.drain() == []
    assert "the mirror is parked" in aortc("park", "bench.ini").stderr
    check_parked(udp_bench, last)  # within a max_step that only the journal knows
    assert files() == []
    assert "no service at" in aortc("park", "bench.ini").stderr
    assert udp_bench.drain() == []


def test_park_is_not_held_up_by_a_broken_configuration(udp_bench, aortc, tmp_path):
    service, last = drive(udp_bench)
    service.kill_both()
    (tmp_path / "bench.ini").write_text("[mirror\n")
    assert "bench.ini:1" in aortc("park", "bench.ini", status=2).stderr
    check_parked(udp_bench, last)


def test_park_leaves_an_undriven_mirror_alone(udp_bench, aortc):
    udp_bench.start().kill_both()
    aortc("park", "bench.ini")
    assert udp_bench.drain() == []


def test_a_new_service_first_parks_a_mirror_that_was_left_driven(udp_bench):
    service, last = drive(udp_bench)
    service.kill_both()
    service = udp_bench.start(LIMITED)
    check_parked(udp_bench, last)
    assert service.status()["state"] == "idle"
    service.ask("open")
    first = udp_bench.receive().values
    check_ramp([first], PARK, first)


def test_in_a_folder_in_memory_the_journal_lies_beside_the_socket(udp_bench, aortc, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        path, journal = Path(folder) / "a.sock", Path(folder) / "a.sock.journal"
        monkeypatch.setenv("AORTC_SOCKET", str(path))
        service, last = drive(udp_bench, socket=path)
        service.kill_both()
        assert journal.exists()
        aortc("park", "bench.ini")
        check_parked(udp_bench, last)
        journal.write_text("notes")
        assert "another program's" in aortc("run", "bench.ini", status=1, timeout=60).stderr
        assert journal.read_text() == "notes"


def test_a_journal_is_obeyed_only_if_private_and_sound(udp_bench, aortc):
    service, last = drive(udp_bench)
    (journal,) = [path for path in files_of(service)() if path.name.endswith("journal")]
    service.kill_both()
    sound = journal.read_bytes()
    journal.chmod(0o666)
    assert journal.name in aortc("park", "bench.ini", status=1).stderr
    journal.chmod(0o600)
    journal.write_bytes(sound.replace(FLAT.astype("<f4").tobytes(), b"\xff" * 12))
    assert "no ramp from the last command" in aortc("park", "bench.ini", status=1).stderr
    journal.write_bytes(sound.replace(np.float64(STEP).tobytes(), np.float64(1).tobytes()))
    assert "damaged" in aortc("park", "bench.ini", status=1).stderr
    for other in (sound[:7] + b"9" + sound[8:], sound + bytes(64)):
        journal.write_bytes(other)
        assert "another version" in aortc("run", "bench.ini", status=1, timeout=60).stderr
        assert journal.read_bytes() == other
    assert udp_bench.drain() == []
    journal.write_bytes(sound)
    aortc("park", "bench.ini")
    check_parked(udp_bench, last)
