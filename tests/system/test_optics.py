"""The service against physical optics that share no code with it, over UDP."""

import contextlib
import importlib
import json
import sys

import night_bench
import numpy as np
import pytest
from ports import free_port
from threadpoolctl import threadpool_limits

SEED, SETTLE, FRAMES = 1, 50, 250
DEAD = 27  # an actuator well inside the pupil
CONFIG = """
[camera]
driver = udp
listen = 127.0.0.1:{camera_port}
width = {side}
height = {side}
timeout_ms = 60000
[sensor]
type = {kind}
[mirror]
driver = udp
address = 127.0.0.1:{mirror_port}
actuators = {actuators}
min = -1
max = 1
flat = flat.npy
"""


@pytest.fixture
def outside(shared, monkeypatch):
    """The modules `optics` and `link`."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(shared / "optics")
    modules = importlib.import_module("optics"), importlib.import_module("link")
    with threadpool_limits(1):  # on shared cores, BLAS's threads mostly spin for each other
        yield modules


def shack_hartmann(optics):
    """Its lenslets are separable, so night.py's two products give HCIPy's image, and sooner."""
    bench, quick = optics.ShackHartmannBench(seed=SEED), night_bench.optics("shack-hartmann")
    opd = quick._crop(bench._opd())
    whole = np.asarray(bench._sense(quick._wave(opd))).reshape(96, 2, 96, 2).sum(axis=(1, 3))
    assert np.abs(quick._image(opd) - whole).max() < 1e-5 * whole.max()
    bench._sense = lambda _: quick._image(quick._crop(bench._opd()))
    return bench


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


def upset(bench):
    """Moves the image, rewires the mirror and kills an actuator, whose new number it returns."""
    order = np.random.default_rng(SEED).permutation(bench.n_act)
    frame = bench.frame
    bench.frame = lambda command: np.roll(frame(np.asarray(command)[order]), (3, -5), (0, 1))
    bench.stuck = {DEAD: 0.0}
    return int(order[DEAD])


def remember_still_frames(bench):
    """Without turbulence only the noise is new, so the optics of a shape are worked out once."""
    sense, seen = bench._sense, {}

    def remembering(wave):
        if bench.turbulence:
            return sense(wave)
        shape = np.asarray(bench.dm_opd).tobytes()
        if (key := hash(shape)) not in seen:
            seen[key] = sense(wave)
        return seen[key]

    bench._sense = remembering


def numpy_strehl(optics, bench, delay):
    return optics.Reference(bench).run(SETTLE + FRAMES, delay=delay)[SETTLE:, 0].mean()


@pytest.fixture
def from_nothing(outside, service, aortc, tmp_path):
    """The three commands, with an INI file that names only the devices and the sensor's type."""

    @contextlib.contextmanager
    def close_loop(bench, kind, delay):
        ports = {"camera_port": free_port(), "mirror_port": free_port()}
        np.save(tmp_path / "flat.npy", np.zeros(bench.n_act))
        config = CONFIG.format(side=bench.shape[0], kind=kind, actuators=bench.n_act, **ports)
        running = service(config, "compute.engine=cpu")
        remember_still_frames(bench)
        flux, bench.flux, bench.turbulence = bench.flux, 0, False
        with outside[1].Link(bench, delay=delay, **ports) as link:
            aortc("calibrate", "dark")
            bench.flux = flux
            link.wait(2)
            results = json.loads(aortc("calibrate", "all", "--json", timeout=1200).stdout)
            aortc("ctl", "close")
            print(f"{len(link.strehls)} frames:", results["latency"], results["interaction"])
            assert results["latency"]["delay"] == pytest.approx(delay, abs=0.2)
            yield link, results
            assert (running.status()["state"], running.status()["trips"]) == ("closed", 0)
        running.finish()

    return close_loop


def strehl_in_turbulence(bench, link):
    first = start_turbulence(bench, link) + SETTLE
    link.wait(SETTLE + FRAMES)
    return np.mean(link.strehls[first : first + FRAMES])


def check_strehl(strehl, expected):
    print(f"Strehl {strehl:.4f}; the numpy controller's {expected:.4f}")
    assert strehl == pytest.approx(expected, abs=0.02)


@pytest.mark.slow
def test_shack_hartmann_bench_and_its_rejection(outside, from_nothing, aortc):
    optics = outside[0]
    expected = numpy_strehl(optics, shack_hartmann(optics), delay=2)
    assert expected == pytest.approx(0.90, abs=0.03)
    bench = shack_hartmann(optics)
    with from_nothing(bench, "shack-hartmann", delay=2) as (link, _):
        shaken = aortc("calibrate", "rejection", "--period", 128, "--frames", 768, "--json")
        rejection = json.loads(shaken.stdout)["rejection"]
        print("Rejection:", {name: value for name, value in rejection.items() if name != "tones"})
        assert rejection["worst"] < 0.05
        assert rejection["delay"] == pytest.approx(2, abs=0.2)
        check_strehl(strehl_in_turbulence(bench, link), expected)


@pytest.mark.slow
def test_image_moved_actuators_reordered_another_delay_and_a_dead_actuator(outside, from_nothing):
    optics = outside[0]
    bench = shack_hartmann(optics)
    bench.stuck = {DEAD: 0.0}
    expected = numpy_strehl(optics, bench, delay=3)
    bench = shack_hartmann(optics)
    dead = upset(bench)
    with from_nothing(bench, "shack-hartmann", delay=3) as (link, results):
        assert results["interaction"]["dead"] == [dead]
        check_strehl(strehl_in_turbulence(bench, link), expected)


@pytest.mark.slow
def test_pyramid_bench(outside, from_nothing):
    optics = outside[0]
    expected = numpy_strehl(optics, optics.PyramidBench(seed=SEED), delay=2)
    assert expected == pytest.approx(0.92, abs=0.03)
    bench = optics.PyramidBench(seed=SEED)
    with from_nothing(bench, "pyramid", delay=2) as (link, _):
        check_strehl(strehl_in_turbulence(bench, link), expected)
