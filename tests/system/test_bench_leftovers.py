"""What `aortc bench` leaves behind, and what it says of the machine."""

import json
import os
import signal
import subprocess

import pytest
from conftest import BUILD
from running import wait_for

LAB = ["bench", "--size", "lab", "--engine", "cpu", "--readout", "streamed", "--quick"]


@pytest.mark.parametrize(
    ("option", "last_made"), [("--driver=udp", "socket"), ("--watch", "night")]
)
def test_an_interrupt_leaves_no_folder(socket_path, monkeypatch, option, last_made):
    temporary = socket_path.parent
    monkeypatch.setenv("TMPDIR", str(temporary))
    command = [BUILD / "aortc", *LAB, "--frames", "600", "--rate", "200", option]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as bench:
        try:
            wait_for(lambda: list(temporary.glob(f"*/{last_made}")), "its folder")
        finally:
            bench.terminate()
    assert bench.returncode == -signal.SIGTERM
    assert not list(temporary.iterdir())


def test_the_supervisors_row_counts_every_core_and_heeds_tmpdir(aortc, tmp_path, monkeypatch):
    cores = os.sched_getaffinity(0)
    command = [*LAB, "--supervisor", "--frames", 120, "--rate", 500, "--cores", min(cores)]
    assert json.loads(aortc(*command, "--json").stdout)["machine"]["cores"] == len(cores)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    assert "absent" in aortc(*command, status=2).stderr
