"""The benchmark has a row for each sensor, checked against float64."""

import json

import pytest
from test_bench_cameras import SHORT

SENSORS = "centroid,relative,brightest,weighted,correlation,pyramid,pyramid-pixels"


@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda,cuda-launch", marks=pytest.mark.gpu)])
def test_each_sensor_has_a_checked_row(aortc, engine):
    options = f"--size lab --engine {engine} --readout streamed {SHORT}"
    rows = json.loads(aortc("bench", "--sensor", SENSORS, *options.split()).stdout)["results"]
    assert [row["sensor"] for row in rows if row["engine"] != "cuda-launch"] == SENSORS.split(",")
    assert all(0 < row["error"] < 1e-4 for row in rows)


def test_a_pyramid_without_pupils_is_measured_as_one(aortc, tmp_path):
    camera = "[camera]\ndriver = udp\nlisten = 127.0.0.1:9\nwidth = 4\nheight = 5\n"
    sensors = "[sensor.a]\ntype = pyramid\nmethod = pixels\n[sensor.b]\n"
    (tmp_path / "own.ini").write_text(camera + sensors)
    options = f"--engine cpu --readout streamed {SHORT}"
    done = aortc("bench", "own.ini", *options.split())
    assert json.loads(done.stdout)["sizes"][0]["slopes"] == 16
    assert "sensor 2" in done.stderr


def test_a_shape_is_measured_with_its_levels(aortc):
    options = f"--size 5x20x30,5x20x30 --engine cpu --readout whole {SHORT}"
    levels = "--sensor brightest,correlation --brightest 40 --search 4"
    report = json.loads(aortc("bench", *options.split(), *levels.split()).stdout)
    assert [(size["width"], size["actuators"]) for size in report["sizes"]] == [(100, 30)] * 2
    assert [row["size"] for row in report["results"]] == ["5x20x30"] * 2
    assert all(0 < row["error"] < 1e-5 for row in report["results"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--size 43x20", "43x20"),
        ("--size 43x20x1600x2", "43x20x1600x2"),
        ("--size 256x17x10", "4096"),
        ("--size 4x4x99999999999999999999", "16384"),
        ("--size lab --search 4", "correlation"),
        ("--size lab --sensor correlation --brightest 4", "--sensor brightest"),
    ],
)
def test_a_bad_shape_or_a_level_without_its_sensor_is_refused(aortc, options, cause):
    assert cause in aortc("bench", *options.split(), status=2).stderr
