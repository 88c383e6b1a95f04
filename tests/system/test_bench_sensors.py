"""The benchmark has a row for each sensor, checked against float64."""

import json

import pytest

SENSORS = "centroid,relative,brightest,weighted,correlation,pyramid,pyramid-pixels"


@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda,cuda-launch", marks=pytest.mark.gpu)])
def test_each_sensor_has_a_checked_row(aortc, engine):
    options = f"--size lab --engine {engine} --readout streamed --frames 100 --quick --json"
    rows = json.loads(aortc("bench", "--sensor", SENSORS, *options.split()).stdout)["results"]
    assert [row["sensor"] for row in rows if row["engine"] != "cuda-launch"] == SENSORS.split(",")
    assert all(0 < row["error"] < 1e-4 for row in rows)


def test_a_pyramid_without_pupils_is_measured_as_one(aortc, tmp_path):
    camera = "[camera]\ndriver = udp\nlisten = 127.0.0.1:9\nwidth = 4\nheight = 5\n"
    sensors = "[sensor.a]\ntype = pyramid\nmethod = pixels\n[sensor.b]\n"
    (tmp_path / "own.ini").write_text(camera + sensors)
    options = "--engine cpu --readout streamed --frames 100 --quick --json"
    done = aortc("bench", "own.ini", *options.split())
    assert json.loads(done.stdout)["sizes"][0]["slopes"] == 16
    assert "sensor 2 of 2 has no boxes" in done.stderr
