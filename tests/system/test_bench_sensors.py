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
