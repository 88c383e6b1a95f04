"""The unit, and what the service says to systemd and its journal."""

import configparser
import os
import re
import signal
import socket
import subprocess

import pytest
from conftest import BUILD, ROOT
from guarded import drive
from running import PATIENCE_S, suspend

UNIT = ROOT / "config" / "systemd" / "aortc.service"


def test_the_unit_passes_systemd_analyze(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/local/bin", str(BUILD)))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert UNIT.name not in done.stderr  # a misspelt key is only a warning


def test_the_unit_parks_after_any_stop():
    unit = configparser.ConfigParser()
    unit.read(UNIT)
    service = unit["Service"]
    assert service["ExecStopPost"] == service["ExecStart"].replace(" run ", " park ")
    assert service["Environment"] == f"AORTC_SOCKET=/run/{service['RuntimeDirectory']}/aortc.sock"
    assert (service["Type"], service["User"], service["KillMode"]) == ("notify", "aortc", "mixed")
    assert {"watchdogsec", "limitrtprio", "limitmemlock"} <= set(service)


@pytest.fixture(params=["", "@"])
def manager(request, socket_path, monkeypatch):
    """A socket in systemd's place, with a path or with an abstract name."""
    name = f"{request.param}{socket_path}.notify"
    monkeypatch.setenv("NOTIFY_SOCKET", name)
    monkeypatch.setenv("WATCHDOG_USEC", "200000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(name.replace("@", "\0"))
        listener.settimeout(PATIENCE_S)
        yield listener


def test_it_reports_ready_alive_and_stopping(manager, udp_bench, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "2000000")  # the socket holds ten, and more are dropped
    service = udp_bench.start()
    assert manager.recv(64) == b"READY=1"
    assert service.status()["state"] == "idle"
    assert [manager.recv(64) for _ in range(2)] == [b"WATCHDOG=1"] * 2
    service.process.terminate()
    while (news := manager.recv(64)) == b"WATCHDOG=1":
        pass
    assert news == b"STOPPING=1"


def test_the_watchdog_is_fed_only_while_the_loop_advances(manager, udp_bench):
    loop = udp_bench.start().status()["pid"]
    suspend(loop)
    manager.settimeout(0.5)
    with pytest.raises(TimeoutError):
        [manager.recv(64) for _ in range(30)]  # more than a socket holds
    os.kill(loop, signal.SIGCONT)
    manager.settimeout(PATIENCE_S)
    assert manager.recv(64) == b"WATCHDOG=1"


@pytest.mark.parametrize("ours", [True, False])
def test_the_journal_gets_priorities_and_no_name(udp_bench, tmp_path, monkeypatch, ours):
    log = tmp_path / "service-0.log"
    log.touch()
    stream = (log if ours else tmp_path).stat()
    monkeypatch.setenv("JOURNAL_STREAM", f"{stream.st_dev}:{stream.st_ino}")
    service, _ = drive(udp_bench)
    os.kill(service.status()["pid"], signal.SIGKILL)
    service.wait()
    lines = service.log.splitlines()
    assert any(re.match("<6>idle, " if ours else r"\S+Z aortc: idle, ", line) for line in lines)
    assert re.match("<3>the loop" if ours else r"\S+Z aortc: error: the loop", lines[-1])
