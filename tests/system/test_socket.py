"""The control socket: where it is, who gets in, and clients that misbehave."""

import contextlib
import json
import os
import socket
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD
from running import Connection, wait_for

CONFIG = "[camera]\ndriver = file\npath = frame.npy\n[compute]\nengine = cpu\n"


@pytest.fixture(autouse=True)
def bench_files(tmp_path):
    np.save(tmp_path / "frame.npy", np.ones((8, 8), "u1"))
    (tmp_path / "bench.ini").write_text(CONFIG)


def rings_of(service):
    return [Path("/dev/shm" + name) for name in service.status()["rings"].values()]


def modes(paths):
    return [stat.S_IMODE(path.stat().st_mode) for path in paths]


def test_only_the_owner_gets_in_whatever_the_umask(service):
    running = service("bench.ini", umask=0)
    assert modes([running.socket_path, *rings_of(running)]) == [0o600] * 4


def test_a_group_gets_the_socket_and_the_rings(service):
    group = 12345 if os.geteuid() == 0 else max([os.getegid(), *os.getgroups()])
    running = service("bench.ini", f"service.group={group}", umask=0o077)
    paths = [running.socket_path, *rings_of(running)]
    assert modes(paths) == [0o660, 0o640, 0o640, 0o640]
    assert {path.stat().st_gid for path in paths} == {group}


def test_the_socket_is_found_by_option_then_variable_then_default(
    service, aortc, socket_path, monkeypatch
):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(socket_path.parent))
    monkeypatch.delenv("AORTC_SOCKET")
    service("bench.ini")
    aortc("ctl", "status")
    other = socket_path.with_name("other.sock")
    monkeypatch.setenv("AORTC_SOCKET", str(other))
    assert str(other) in aortc("ctl", "status", status=1).stderr
    aortc("ctl", "status", "--socket", socket_path)


def test_two_sockets_have_rings_of_their_own(service, socket_path):
    other = socket_path.with_name("other.sock")
    first = service("bench.ini")
    second = service("bench.ini", f"service.socket={other}", socket=other)
    assert len({*rings_of(first), *rings_of(second)}) == 6


@pytest.mark.parametrize("lock_removed", [False, True])
def test_a_second_service_leaves_the_first_untouched(service, aortc, socket_path, lock_removed):
    running = service("bench.ini")
    paths = [socket_path, *rings_of(running)]
    inodes = [path.stat().st_ino for path in paths]
    if lock_removed:
        Path(f"{socket_path}.lock").unlink()
    assert "already running" in aortc("run", "bench.ini", status=1, timeout=60).stderr
    assert [path.stat().st_ino for path in paths] == inodes
    running.wait_for_frames(2)


def test_what_a_killed_service_left_is_replaced(service, aortc):
    killed = service("bench.ini")
    rings = rings_of(killed)
    killed.kill_both()
    assert killed.socket_path.is_socket()
    assert str(killed.socket_path) in aortc("ctl", "status", status=1).stderr
    assert rings_of(service("bench.ini")) == rings


def test_all_is_released_when_stop_returns(udp_bench):
    first = udp_bench.start()
    rings = rings_of(first)
    with first.connect():  # an idle client does not hold it up
        assert first.ask("stop")["state"] == "idle"
    assert not any(path.exists() for path in [first.socket_path, *rings])
    udp_bench.start()
    udp_bench.show()
    assert first.wait() == 0


@pytest.mark.parametrize(("suffix", "status"), [("", 2), (".lock", 1)])
def test_a_file_in_the_way_is_kept(aortc, socket_path, suffix, status):
    precious = Path(f"{socket_path}{suffix}")
    precious.write_text("notes")
    assert str(precious) in aortc("run", "bench.ini", status=status, timeout=60).stderr
    assert precious.read_text() == "notes"
    assert list(socket_path.parent.iterdir()) == [precious]


def test_a_path_that_cannot_be_a_socket_is_explained(aortc, socket_path):
    long = socket_path.with_name("x" * 120)
    for command in ("run", "check"):
        done = aortc(command, "bench.ini", "--set", f"service.socket={long}", status=2)
        assert "too long" in done.stderr
    assert "too long" in aortc("ctl", "status", "--socket", long, status=2).stderr
    nowhere = f"service.socket={socket_path.parent}/absent/a.sock"
    assert "absent/a.sock" in aortc("run", "bench.ini", "--set", nowhere, status=2).stderr


def test_garbage_gets_an_error_and_the_connection_goes_on(service):
    lines = [
        b"hello",
        b"",
        b"[1]",
        b"{}",
        b'{"command": 3}',
        b'{"command": "dance"}',
        b"\xff\0\xfe",
    ]
    lines += [b'{"command": "get"}', b'{"command": "set", "key": "control.gain"}', b"[" * 5000]
    lines += [json.dumps({"command": "get", "key": "a" + "\u00e9" * 2000}).encode()]
    with service("bench.ini").connect() as connection:
        connection.socket.sendall(b"\n".join(lines) + b"\n")
        for line in lines:
            reply = connection.receive()
            assert (reply["ok"], reply["status"]) == (False, 2) and reply["error"], line
        assert connection.ask("status")["state"] == "idle"


def test_a_request_may_come_in_pieces_and_without_its_newline(service):
    running = service("bench.ini")
    with running.connect() as connection:
        connection.socket.sendall(b'{"command": ')
        assert running.status()["state"] == "idle"
        connection.socket.sendall(b'"status"}')
        connection.socket.shutdown(socket.SHUT_WR)
        assert connection.receive()["state"] == "idle"


def test_too_long_a_line_is_refused(service):
    running = service("bench.ini")
    with running.connect() as connection:
        with contextlib.suppress(ConnectionError):
            connection.socket.sendall(b" " * (2 << 20))
        assert "longer than" in connection.receive()["error"]
    assert running.status()["state"] == "idle"


def test_a_client_that_never_reads_blocks_nobody(service):
    running = service("bench.ini")
    with running.connect() as deaf:
        deaf.socket.sendall(b'{"command": "status"}\n' * 2000)
        running.wait_for_frames(5)
        assert running.ask("stop")["state"] == "idle"
        assert running.wait() == 0


def test_silent_clients_make_way(service):
    running = service("bench.ini")
    with running.connect() as regular, contextlib.ExitStack() as stack:
        regular.ask("status")
        silent = [stack.enter_context(running.connect()) for _ in range(80)]
        assert running.ask("park")["state"] == "parked"
        assert "clients" in silent[0].receive()["error"]
        assert regular.ask("status")["state"] == "parked"


@pytest.mark.slow
def test_saying_nothing_gets_an_error_but_a_pause_does_not(service):
    running = service("bench.ini")
    with running.connect() as pausing:
        pausing.ask("status")
        with running.connect() as silent:
            assert "no request came" in silent.receive()["error"]
        assert pausing.ask("status")["state"] == "idle"


def test_a_name_that_is_not_utf8_does_not_break_a_reply(service, tmp_path):
    name = os.fsdecode(b"n\xe9e.npy")
    np.save(tmp_path / name, np.zeros((8, 8)))
    running = service("bench.ini", f"sensor.dark={name}")
    assert running.get("sensor.dark") == f"{tmp_path}/n\ufffde.npy"


@pytest.mark.parametrize(
    ("key", "value"), [("sensor.boxes", "moved.npy"), ("mirror.disturbance", "")]
)
def test_a_sequence_that_a_change_has_ended_is_in_nobodys_way(udp_bench, tmp_path, key, value):
    np.save(tmp_path / "moved.npy", [[1, 0, 4, 4]])
    np.save(tmp_path / "steps.npy", np.zeros((2, 3)))
    running = udp_bench.start()
    with running.connect() as player:
        player.ask("play", file=str(tmp_path / "steps.npy"))
        assert running.status()["poked"]
        running.set(key, value and tmp_path / value)
        assert not running.status()["poked"]
        running.ask("play", file=str(tmp_path / "steps.npy"))


def test_a_fault_is_logged_however_soon_it_is_reset(udp_bench):
    running = udp_bench.start("camera.timeout_ms=1")
    with running.connect() as script:
        for trips in range(1, 4):
            script.ask("close")
            wait_for(lambda trips=trips: script.ask("status")["trips"] == trips, "the trip")
            script.ask("reset")
    wait_for(lambda: running.log.count("error: fault: ") == 3, "each fault in the log")


def test_a_closed_standard_error_does_not_send_the_log_into_a_file(tmp_path, socket_path):
    run = 'exec "$0" run bench.ini --set service.freeze_ms=60000 2>&-'
    with subprocess.Popen(["sh", "-c", run, BUILD / "aortc"], cwd=tmp_path) as process:
        try:
            wait_for(socket_path.exists, "the socket")
            assert socket_path.with_suffix(".sock.lock").read_text() == ""
        finally:
            process.terminate()
    assert process.returncode == 0


def test_a_log_that_nobody_reads_does_not_keep_clients_out(tmp_path, socket_path):
    """As under a pager, or after Ctrl-S."""
    os.mkfifo(tmp_path / "log")
    pipe = os.open(tmp_path / "log", os.O_RDWR | os.O_NONBLOCK)
    run = [BUILD / "aortc", "run", "bench.ini", "--set", "service.freeze_ms=60000"]
    heard = bytearray()

    def hear(words):
        with contextlib.suppress(BlockingIOError):
            heard.extend(os.read(pipe, 1 << 20))
        return words in heard

    with (
        open(tmp_path / "log", "wb") as log,
        subprocess.Popen(run, cwd=tmp_path, stderr=log) as process,
    ):
        try:
            wait_for(lambda: hear(b"listening at"), "the service")
            with contextlib.suppress(BlockingIOError):
                while True:
                    os.write(pipe, b"\n")
            for request in ("open", "park", "status"):
                with Connection(socket_path) as client:
                    client.ask(request)
            wait_for(lambda: hear(b"state is now parked"), "the log to catch up")
        finally:
            hear(b"")
            process.terminate()
    os.close(pipe)
