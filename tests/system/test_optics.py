"""The service against physical optics that share no code with it, over UDP."""

import importlib
import json
import sys

import numpy as np
import pytest
from udp_bench import bound_socket

SEED, SETTLE, FRAMES = 1, 50, 250
CONFIG = """
[camera]
driver = udp
listen = 127.0.0.1:{camera_port}
width = 96
height = 96
timeout_ms = 60000
[sensor]
boxes = boxes.npy
threshold = 3
[control]
gain = 0.4
leak = 0.01
[mirror]
driver = udp
address = 127.0.0.1:{mirror_port}
actuators = {actuators}
min = -1
max = 1
flat = flat.npy
[compute]
engine = cpu
"""


@pytest.fixture
def outside(shared, monkeypatch):
    """The modules `optics` and `link`."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(shared / "optics")
    return importlib.import_module("optics"), importlib.import_module("link")


def free_ports():
    with bound_socket() as first, bound_socket() as second:
        return dict(camera_port=first.getsockname()[1], mirror_port=second.getsockname()[1])


def start_turbulence(bench, link):
    """Makes the next frame the first of the seed's turbulence, and returns that frame's index.

    The link's own thread does it, between two frames, so that every run sees the same stretch.
    """
    first = []

    def first_step():
        del bench.step
        bench.turbulence, bench.tick = True, 0
        first.append(len(link.strehls))
        bench.step()

    bench.step = first_step
    link.wait(2)
    return first[0]


@pytest.mark.slow
def test_closed_loop_matches_the_numpy_controller(outside, service, aortc, tmp_path):
    optics, links = outside
    reference = optics.Reference(optics.ShackHartmannBench(seed=SEED))
    expected = reference.run(SETTLE + FRAMES)[SETTLE:, 0].mean()
    assert expected == pytest.approx(0.90, abs=0.03)

    bench, ports = optics.ShackHartmannBench(seed=SEED), free_ports()
    corners = bench.origin + bench.box * np.argwhere(reference.valid)[:, ::-1]
    np.save(tmp_path / "boxes.npy", np.c_[corners, np.full_like(corners, bench.box)])
    np.save(tmp_path / "flat.npy", np.zeros(bench.n_act))
    running = service(CONFIG.format(actuators=bench.n_act, **ports))

    flux, bench.flux, bench.turbulence = bench.flux, 0, False
    with links.Link(bench, **ports) as link:
        aortc("calibrate", "dark")
        bench.flux = flux
        link.wait(2)
        control = json.loads(aortc("calibrate", "all", "--json", timeout=1200).stdout)["control"]
        assert control["modes"] == reference.kept
        aortc("ctl", "close")
        first = start_turbulence(bench, link) + SETTLE
        link.wait(SETTLE + FRAMES)
        assert running.status()["state"] == "closed"
    strehl = np.mean(link.strehls[first : first + FRAMES])
    print(f"Strehl {strehl:.4f}; the numpy controller's {expected:.4f}")
    assert strehl == pytest.approx(expected, abs=0.02)
