"""`aortc top` in a pseudo-terminal, read as a user sees it."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import termios

import pytest
from conftest import BUILD
from dashboard import still_bench
from running import PATIENCE_S, wait_for


class Terminal:
    def __init__(self):
        import pyte  # here, since the GPU's tests are collected without it

        self.master, slave = os.openpty()
        self.screen = pyte.Screen(80, 24)
        self.stream, self.process = pyte.ByteStream(self.screen), None
        self.resize(24, 80)
        environment = {**os.environ, "TERM": "linux"}
        for name in ("LINES", "COLUMNS"):
            environment.pop(name, None)
        self.process = subprocess.Popen(
            [BUILD / "aortc", "top"], stdin=slave, stdout=slave, env=environment
        )
        os.close(slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.screen.resize(rows, columns)
        if self.process:
            self.process.send_signal(signal.SIGWINCH)

    def text(self):
        while select.select([self.master], [], [], 0)[0]:
            self.stream.feed(os.read(self.master, 65536))
        return "\n".join(self.screen.display)

    def see(self, *wanted):
        return wait_for(lambda: all(each in self.text() for each in wanted), wanted)

    def type(self, keys):
        os.write(self.master, keys.encode())


@pytest.fixture
def top():
    terminal = Terminal()
    yield terminal
    terminal.process.kill()
    terminal.process.wait()


def test_top_shows_and_steers_the_loop_through_a_trip_and_a_restart(top, service, tmp_path):
    top.see("NO SERVICE", "no service is running")
    running = service(still_bench(tmp_path), "trip.saturation_fraction=0", "trip.divergence=off")
    top.see("IDLE", "gain 0.4, leak 0.01", "1.3229 px rms", "100 counts a box", "p99", " Hz;")
    top.see("light per box, 0 to 100", "mirror (a guess)")
    top.type("G0.27\x7f5\n" + "\x1b[1;5C\x1bOP Open, Close, AUG 1\n")  # Ctrl+Right, F1, a paste
    top.see("gain 0.25")
    assert running.status()["state"] == "idle"
    top.type("H")
    top.see("hold")  # the refusal
    top.type("CC")
    top.see("CLOSED", "XX")
    assert running.get("control.gain") == 0.25
    running.set("trip.min_light", 1000)
    top.see("FAULT", wait_for(lambda: running.status()["fault"])[:40])
    for size in ((3, 10), (50, 200), (24, 80)):
        top.resize(*size)
        top.see("FAULT")
    top.type("R")
    top.see("PARKED")
    running.finish()
    top.see("NO SERVICE")
    wait_for(lambda: "px rms" not in top.text())
    service("bench.ini")
    top.see("IDLE", "px rms")
    top.type("q")
    assert top.process.wait(PATIENCE_S) == 0
    assert termios.tcgetattr(top.master)[3] & termios.ECHO
    os.close(top.master)


def test_top_ends_with_its_terminal_and_needs_one(top, aortc):
    top.see("NO SERVICE")
    os.close(top.master)
    assert top.process.wait(PATIENCE_S) == 0
    assert "aortc ctl status" in aortc("top", status=2).stderr
