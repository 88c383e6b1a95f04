"""Park gets through to the service, whatever else is connected to the dashboard."""

import contextlib
import fcntl
import os
import resource
import shutil
import signal
import socket
import struct

import pytest
from dashboard import Dashboard, still_bench
from running import PATIENCE_S, wait_for

CROWD = 300  # of each kind, which is more than the server seats
HEAD = "HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer TOKEN\r\n"


def usual_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


@pytest.fixture
def bench(service, tmp_path):
    running = service(still_bench(tmp_path))
    running.ask("open")
    with open(tmp_path / "calibration/large", "wb") as large:
        large.truncate(1 << 26)
    with Dashboard(preexec_fn=usual_descriptors) as web, contextlib.ExitStack() as links:

        def connect(text=""):
            link = links.enter_context(socket.socket())
            link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            link.settimeout(PATIENCE_S)
            link.connect(("127.0.0.1", web.port))
            link.sendall(text.replace("TOKEN", web.token).encode())
            return link

        yield running, web, connect


def is_open(link):
    link.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        return bool(link.recv(1))
    return True


@pytest.mark.parametrize(
    "text",
    ["", f"GET /api/update {HEAD}", f"POST /api/set {HEAD}Content-Length: 100\r\n\r\n{{"],
    ids=["idle", "half a head", "half a body"],
)
def test_park_passes_a_crowd_that_never_finishes_asking(bench, text):
    running, web, connect = bench
    crowd = [connect(text) for _ in range(CROWD)]
    web.ask("state", {"command": "park"})
    assert running.status()["state"] == "parked"
    assert is_open(crowd[-1])  # so Park did not wait for the crowd to time out
    wait_for(lambda: not is_open(crowd[0]), "the oldest to lose its seat")


def test_park_passes_downloads_that_nobody_reads(bench):
    running, web, connect = bench
    for _ in range(CROWD):
        link = connect(f"GET /api/file?path=large {HEAD}\r\n")
        assert link.recv(12) == b"HTTP/1.1 200"
    web.ask("state", {"command": "park"})
    assert running.status()["state"] == "parked"


def test_strangers_do_not_end_a_download(bench):
    _, web, connect = bench
    download = connect(f"GET /api/file?path=large {HEAD}Connection: close\r\n\r\n")
    assert download.recv(12) == b"HTTP/1.1 200"
    for _ in range(CROWD):
        connect()
    web.ask("jobs")
    with download.makefile("rb") as reply:
        assert len(reply.read().partition(b"\r\n\r\n")[2]) == 1 << 26


def test_park_passes_more_long_requests_than_the_service_has_room_for(bench, tmp_path, request):
    running, web, connect = bench
    body = '{"key": "control.matrix", "value": "slow.npy"}'
    slow = shutil.copy(tmp_path / "matrix.npy", tmp_path / "calibration/slow.npy")
    former = signal.signal(signal.SIGIO, signal.SIG_IGN)
    request.addfinalizer(lambda: signal.signal(signal.SIGIO, former))
    with open(slow, "rb+") as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)  # any other process waits to open it
        for _ in range(100):
            connect(f"POST /api/set {HEAD}Content-Length: {len(body)}\r\n\r\n{body}")
        threads = f"/proc/{running.status()['pid']}/task"
        wait_for(lambda: len(os.listdir(threads)) > 32, "the service to work on them")
        web.ask("state", {"command": "park"})
        assert running.status()["state"] == "parked"
