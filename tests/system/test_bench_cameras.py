"""`aortc bench --order` and `--driver`."""

import json

import numpy as np
import pytest

SHORT = "--frames 100 --rate 200 --quick --json"  # long enough to outlast a stall of the host
QUICK = f"--size 6x8x30 {SHORT}"
ENGINES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def bench(aortc, options):
    return json.loads(aortc("bench", *options.split()).stdout)


@pytest.mark.parametrize("engine", ENGINES)
def test_each_order_has_a_checked_row(aortc, engine):
    options = f"{QUICK} --engine {engine} --readout streamed --sensor correlation"
    report = bench(aortc, f"{options} --order middle-out,ocam2")
    assert [row["order"] for row in report["results"]] == ["middle-out", "ocam2"]
    assert all(0 < row["error"] < 1e-5 for row in report["results"])
    assert "drivers" not in report


def test_a_configured_map_is_measured(aortc, tmp_path):
    np.save(tmp_path / "map.npy", np.arange(30 * 24).reshape(30, 24).T[:, 6:])
    camera = "driver = udp\nlisten = 127.0.0.1:9\nwidth = 24\nheight = 30\npixel_map = map.npy"
    (tmp_path / "own.ini").write_text(f"[camera]\n{camera}\n")
    report = bench(aortc, f"own.ini --engine cpu --readout streamed {SHORT}")
    assert (report["sizes"][0]["height"], report["results"][0]["order"]) == (24, "configured")
    assert 0 < report["results"][0]["error"] < 1e-5


@pytest.mark.parametrize("engine", ENGINES)
def test_a_real_service_is_timed_through_each_driver(aortc, tmp_path, monkeypatch, engine):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    options = f"{QUICK} --engine {engine} --readout streamed --rate 500"
    report = bench(aortc, f"{options} --driver udp,shm")
    assert [row["driver"] for row in report["drivers"]] == ["udp", "shm"]
    assert len(report["results"]) == 1
    for row in report["drivers"]:
        assert 0 < row["error"] < 1e-5 and row["p50_us"] > 0 and row["own_p50_us"] > 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--order spiral", "middle-out"),
        ("--driver aravis", "shm"),
        ("--driver udp --law pol", "integrator"),
        ("--driver udp --sensor pyramid", "centroid"),
    ],
)
def test_what_cannot_be_measured_is_refused(aortc, options, cause):
    assert cause in aortc("bench", *options.split(), status=2).stderr
