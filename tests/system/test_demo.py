"""scripts/demo, as `make demo` runs it."""

import os
import re
import signal
import subprocess
import urllib.request

import pytest
from conftest import BUILD, ROOT
from running import PATIENCE_S, wait_for


@pytest.fixture
def demo(socket_path):
    """Starts the demo as a terminal would, and checks that it leaves no file and no process."""
    folder, started = socket_path.parent, []

    def start(program=BUILD / "aortc", *options):
        process = subprocess.Popen(
            [ROOT / "scripts/demo", program, *options],
            env={**os.environ, "TMPDIR": str(folder)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    with pytest.raises(ProcessLookupError):
        os.killpg(started[0].pid, signal.SIGKILL)
    assert list(folder.iterdir()) == []


def finish(process, status):
    output = process.communicate(timeout=5 * PATIENCE_S)[0]
    assert process.returncode == status, output
    return output


def check_figures(output):
    before, after = map(float, re.search(r"Strehl +(\S+) open, (\S+) closed", output).groups())
    assert before < 0.3 and after > 0.75, output
    hurt, saved = map(float, re.search(r"(\S+) under drift.*, (\S+) with all", output).groups())
    assert hurt < 0.65 and saved > 0.72, output
    assert float(re.search(r"Latency +p50 ([\d.]+),", output)[1]) > 0
    assert re.search(r"Measured +seeing 0\.[5-8]", output), output
    assert re.search(r"Choice +\S", output), output


def test_demo_closes_the_loop(demo):
    output = finish(demo(), 0)
    check_figures(output)
    assert "make demo KEEP=1" in output


@pytest.mark.slow
def test_demo_keeps_running_with_its_dashboard(demo):
    process = demo(BUILD / "aortc", "--keep")
    url = next(line for line in process.stdout if line.startswith("http://"))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def shows_the_air():  # not while a cloud holds the loop
        with opener.open(url.strip().replace("/?", "/api/update?"), timeout=PATIENCE_S) as reply:
            update = reply.read()
        assert b'"authorised":true' in update
        return b'"r0_m":0.' in update

    wait_for(shows_the_air, "r0 on the dashboard")
    os.killpg(process.pid, signal.SIGINT)
    finish(process, 130)


@pytest.mark.gpu
def test_demo_is_too_small_for_the_gpu(demo):
    output = finish(demo(), 0)
    check_figures(output)
    assert re.search(r"Engine +cpu \(", output), output


def test_demo_cleans_up_after_ctrl_c(demo):
    process = demo()
    assert any("calibrate all" in line for line in process.stdout)
    os.killpg(process.pid, signal.SIGINT)
    finish(process, 130)


@pytest.mark.slow
@pytest.mark.parametrize(
    "override, cause",
    [
        ("control.gain=2", "did not improve"),
        ("control.gain=2 --set trip.divergence=off", "did not improve"),
        ("camera.flux=0", "no light"),
        ("control.gain=fast", "control.gain"),
    ],
)
def test_demo_fails_with_the_cause(demo, tmp_path, override, cause):
    program = tmp_path / "aortc"
    program.write_text(
        f'#!/bin/sh\n[ "$1" = run ] && set -- "$@" --set {override}\nexec "{BUILD}/aortc" "$@"\n'
    )
    program.chmod(0o755)
    assert cause in finish(demo(program), 1)
