"""Several keys change on one frame or not at all, and the law changes without a jump."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from conftest import GPU_ENGINES
from linear_bench import LinearBench, Plant

LAWS = ["integrator", "modal", "iir", "pol"]


@pytest.fixture
def bench(tmp_path, service):
    yield from LinearBench(tmp_path, service).use()


def test_no_frame_sees_half_an_update(bench):
    """The flat and an offset move against each other, so their sum never does."""
    service = bench.start(bench.plant.law("integrator plain"), request="open")
    with service.connect() as link:
        for step in range(1, 20):
            shift = np.full(6, 0.01 * step)
            values = {"mirror.flat": list(bench.plant.flat + shift), "offset.back": list(-shift)}
            link.send("update", values=values)
            for _ in range(5):
                assert np.abs(bench.answer(np.zeros(12))).max() < 1e-6
            assert link.receive()["generation"] == 1 + step
    assert fits.getdata(service.get("offset.back")) == pytest.approx(-shift)
    lines = service.ask("configuration")["configuration"].splitlines()
    flat = dict(line.split(" = ", 1) for line in lines)["mirror.flat"]
    assert fits.getdata(flat) == pytest.approx(bench.plant.flat + shift)


def test_a_stale_or_bad_update_changes_nothing(bench, aortc):
    service = bench.start(bench.plant.law("integrator plain", gain=0.25))
    since = service.ask("snapshot", keys=["control.leak"])["revision"]
    service.set("control.leak", 0.02)
    keys = ["control.gain", "control.law", "control.mode_gains", "offset.a"]
    before = service.ask("snapshot", keys=keys)
    good = {"control.gain": 0.5, "offset.a": [0.1] * 6}
    stale = service.ask("update", values=good, since=since, read=["control.leak"], ok=False)
    assert stale["status"] == 1
    for bad in [
        {"control.leak": 7},
        {"sensor.reference": [1, 2]},
        {"control.modes": [[1, 2], [3]]},
        {"control.law": "pol", "control.mode_gains": [5] * 4},
    ]:
        reply = service.ask("update", values=good | bad, ok=False)
        assert reply["status"] == 2
        assert list(bad)[-1] in reply["error"]
    ctl = ["ctl", "--socket", service.socket_path, "set", "control.gain", "0.5", "control.leak"]
    aortc(*ctl, "7", status=2)
    assert service.ask("snapshot", keys=keys) == before
    service.ask("update", values=good, since=since, read=["control.delay"])
    aortc(*ctl, "0.04")
    assert service.status()["generation"] == before["generation"] + 2
    assert service.get("control.leak") == 0.04


@pytest.mark.parametrize(("place", "stays"), [("mine.fits", True), ("a-set/gains.fits", False)])
def test_a_users_file_beside_the_sets_outlasts_the_law(bench, place, stays):
    service = bench.start(bench.plant.law("integrator plain"), request="open")
    path = Path(service.get("service.calibration")) / place
    path.parent.mkdir(parents=True, exist_ok=True)
    fits.writeto(path, np.full(bench.plant.mode_count, 0.5))
    service.set("control.law", "pol")
    service.set("control.mode_gains", str(path))
    service.set("control.law", "integrator")
    assert service.get("control.mode_gains") == (str(path) if stays else None)


@pytest.mark.parametrize("engine", ["cpu", *GPU_ENGINES])
def test_each_law_follows_each_without_a_jump(bench, engine):
    if engine != "cpu":  # large enough for the side matrices to be on the GPU
        bench.plant = Plant(300, 200)
        bench.shapes = [np.zeros(300)] * 2
    law = bench.plant.law("integrator plain", leak=0)
    bench.start(law, f"compute.engine={engine}")
    shape = bench.plant.modes @ np.full(bench.plant.mode_count, 0.05)
    bench.run(shape, 80)
    for name in itertools.chain(*itertools.permutations(LAWS, 2)):
        bench.set("law", name)
        assert np.abs(bench.run(shape, 6)).max() < 1e-4, name
        assert bench.service.status()["law"] == name
    assert np.abs(bench.shapes[-1] + shape).max() < 1e-4
