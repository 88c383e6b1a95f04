"""The tutorials' commands, run as they stand, give what their text promises."""

import os
import re
import shutil
import signal
import subprocess

import numpy as np
import pytest
from astropy.io import fits
from causes import assert_names
from conftest import BUILD, ROOT
from running import PATIENCE_S, wait_for

FRAME_RATE = 500

pytestmark = pytest.mark.slow


class Tutorial:
    def __init__(self, name, folder, start_service):
        self.folder, self.start_service, self.terminals = folder, start_service, []
        text = (ROOT / f"docs/tutorials/{name}.md").read_text()
        self.steps = [each.splitlines() for each in re.findall(r"```sh\n(.*?)```", text, re.S)]
        for example in re.findall(r"Copy\s\[(\S+\.ini)\]", text):
            shutil.copy(ROOT / "config/examples" / example, folder)

    def step(self):
        """Runs the next block of commands, and gives what they print."""
        return "".join(self.enter(line) or "" for line in self.steps.pop(0))

    def enter(self, line):
        words = line.partition("#")[0].split()
        if words[:2] == ["aortc", "run"]:
            self.running = self.start_service(words[2], "compute.engine=cpu")
        elif words[0] == "sleep":  # in the simulator's time, which a loaded machine stretches
            self.running.wait_for_frames(FRAME_RATE * float(words[1]))
        elif line.endswith("in a terminal of its own"):
            self.terminals.append(subprocess.Popen(words, cwd=self.folder))
        else:
            command = ["bash", "-ec", line]
            return subprocess.check_output(command, cwd=self.folder, text=True, timeout=300)

    def strehl(self, readings=3):
        """Each reading covers 100 frames."""
        values = [self.running.status()["readings"]["strehl"]]
        for _ in range(readings - 1):
            self.running.wait_for_frames(100)
            values.append(self.running.status()["readings"]["strehl"])
        return np.mean(values)


@pytest.fixture
def follow(tmp_path, service, monkeypatch):
    monkeypatch.setenv("PATH", str(BUILD), prepend=os.pathsep)
    begun = []

    def begin(name):
        begun.append(Tutorial(name, tmp_path, service))
        return begun[0]

    yield begin
    for terminal in begun[0].terminals:
        terminal.send_signal(signal.SIGINT)
        assert terminal.wait(PATIENCE_S) == 0
    assert begun[0].steps == [], "some commands were not run"


def test_a_first_bench(follow, aortc, tmp_path):
    bench = follow("first-bench")
    assert "idle" in bench.step()
    assert "calibrate all" in aortc("ctl", "close", status=1).stderr
    bench.step()
    assert "76 boxes" in bench.step()
    bench.step()
    assert bench.strehl() > 0.75 and "<svg" in (tmp_path / "rejection.svg").read_text()
    bench.step()
    assert bench.running.get("control.mode_gains") and bench.strehl() > 0.75
    assert set(fits.getdata(tmp_path / "run.fits", "FRAMES")["STATE"]) == {"closed"}
    assert "light lost" in bench.step()
    assert "aortc ctl reset" in aortc("ctl", "close", status=1).stderr
    wait_for(lambda: list(tmp_path.glob("trips/trip-*.fits")), "the trip's recording")
    bench.step()
    bench.running.wait_for_frames(150)
    assert bench.running.get("control.mode_gains") and bench.strehl() > 0.75
    bench.step()
    assert "FILL IN" in (tmp_path / "mine.ini").read_text()


def test_the_example_for_rehearsing_suits_the_stand_in(gige, service, aortc):
    camera = gige.camera(sim="light=0 turbulence=0")
    example = (ROOT / "config/examples/gige.ini").read_text()
    running = service(
        example, "camera.timeout_ms=600000", "compute.engine=cpu", preexec_fn=gige.network.enter
    )
    gige.endings.callback(running.finish)
    assert_names(aortc("calibrate", "all", status=1).stderr, "aortc calibrate dark")
    assert "warning" not in aortc("calibrate", "dark").stderr
    assert_names(aortc("calibrate", "all", status=1).stderr, "spots", "light")
    camera.tell("light=on")
    running.ask("open")
    with running.connect() as link:
        link.ask("poke", values=[0.1, -0.1] * 48 + [0])
        wait_for(lambda: camera.tell() > 10, "the poke to show")


def test_a_first_night(follow, tmp_path):
    night = follow("first-night")

    def sky():
        return night.running.status()["sky"]

    night.step()
    night.step()
    assert night.strehl() > 0.75
    assert wait_for(lambda: sky()["r0_m"], "the seeing") == pytest.approx(0.15, rel=0.3)
    night.step()
    assert night.strehl() < 0.65
    night.step()
    wait_for(lambda: sky()["registration"] and sky()["vibrations_hz"], "the drift and the line")
    wait_for(lambda: night.strehl() > 0.72, "the Strehl")
    assert re.search(r"^state +hold", night.step(), re.M)
    assert night.running.status()["state"] == "closed"
    assert "HD 1234" in night.step()
    assert "HD 1234" in (tmp_path / "tonight/report.html").read_text()


def test_a_first_tomographic_system(follow):
    system = follow("first-tomography")
    system.step()
    system.step()
    plain = system.strehl(readings=1)
    system.step()
    assert system.strehl() > max(0.66, plain)
    layers = wait_for(lambda: system.running.status()["sky"]["layers"], "the layers")
    heights, fractions = zip(*(row[:2] for row in layers), strict=True)
    shares = np.histogram(heights, (-1, 2500, 8500, 30000), weights=fractions)[0]
    assert shares == pytest.approx((0.5, 0.25, 0.25), abs=0.12)
