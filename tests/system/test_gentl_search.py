"""Finding cameras and GenTL producers: `aortc cameras`, `aortc init`, and producers that die."""

import json
import shutil

import pytest
import stand_in
from causes import assert_names
from gige import readings
from running import wait_for
from stand_in import Feed, picture, wait_for_return

bench = stand_in.bench


@pytest.fixture(params=["crashed", "status 0"])
def dying(request, bench, monkeypatch):
    """Two producers around the sound one, and the words for their end."""
    broken = [bench.root / name for name in ("A.cti", "Z.cti")]
    for path in broken:
        shutil.copy(bench.plugins / "gentl_broken.so", path)
    if request.param != "crashed":
        monkeypatch.setenv("BROKEN_PRODUCER_EXITS", "1")
    return broken, request.param


@pytest.mark.slow
def test_all_three_kinds_are_listed_and_init_writes_a_file_for_each(bench, gige, service, tmp_path):
    gige.camera()
    bench.camera("usb", serial="U 1")
    bench.camera(serial="C#1")
    (bench.root / "broken.cti").write_text("")
    done = bench.aortc("cameras", "--json")
    found = json.loads(done.stdout)["cameras"]
    assert [(each["kind"], each["serial"]) for each in found] == [
        ("gige", "SIM1"),
        ("usb3", "U 1"),
        ("gentl", "C#1"),
    ]
    assert "broken.cti" in done.stderr and bench.producer.name not in done.stderr
    assert_names(
        bench.aortc("cameras").stdout, "127.0.0.1", found[1]["name"], "cxp0", bench.producer
    )
    for each in found:
        options = ["--camera", each["driver"], "--device", each["address"] or each["serial"]]
        options += ["--producer", each["producer"]] if "producer" in each else []
        assert "ready" in bench.aortc("init", f"{each['kind']}.ini", *options).stdout
        running = service(f"{each['kind']}.ini", preexec_fn=bench.network.enter)
        wait_for(lambda: readings(running)["connected"], "the stream")  # noqa: B023
        running.finish()


def test_a_producer_that_dies_is_named_and_the_rest_are_listed(bench, gige, dying):
    broken, ending = dying
    gige.camera()
    bench.camera(serial="C#1")
    done = bench.aortc("cameras", "--json")
    assert [each["serial"] for each in json.loads(done.stdout)["cameras"]] == ["SIM1", "C#1"]
    warnings = [line for line in done.stderr.splitlines() if ".cti" in line]
    for warning, path in zip(warnings, broken, strict=True):
        assert_names(warning, path, ending)


def test_the_service_passes_over_a_producer_that_dies(bench, dying):
    broken, ending = dying
    assert_names(bench.refusal().splitlines()[-1], "found no device", "A.cti", ending)
    camera = bench.camera()
    service = bench.service()
    assert (bench.film(Feed(service, camera), picture().tobytes()) == picture()).all()
    bench.daemon.unlink()
    bench.daemon.touch()
    wait_for_return(service)
    service.finish()
    warnings = [line for line in service.log.splitlines() if "passed over" in line]
    for warning, path in zip(warnings, broken, strict=True):
        assert_names(warning, path, ending)


def test_init_marks_a_producer_that_nothing_names(network, aortc, tmp_path):
    assert "camera.producer" in aortc("init", "--camera", "gentl").stdout
    assert "; producer =    ; FILL IN" in (tmp_path / "bench.ini").read_text()
    assert "--device" in aortc("init", "a.ini", "--device", "S1", status=2).stderr
