"""The `aravis` camera's settings, and the loop closed over real GVSP."""

import json
import os
import re

import numpy as np
import pytest
from astropy.io import fits
from causes import assert_names
from gige import RECEIVERS, SIDE, readings, wait_for_problem
from namespace import SECOND_ADDRESS
from running import wait_for

CLOSED_SHARE = 0.6  # of the open loop's residual; this small mirror leaves about 0.4


def residual(service, camera):
    service.wait_for_frames(130)
    return camera.tell()


@pytest.mark.slow
@RECEIVERS
@pytest.mark.parametrize("engine", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_loop_closes_through_loss_and_a_restart(gige, aortc, receiver, engine):
    camera = gige.camera()
    keys = [f"receiver={receiver}", "frame_rate=500", "packet_size=400", "exposure_us=5000"]
    service = gige.service(*keys, f"compute.engine={engine}")
    uncorrected = residual(service, camera)
    camera.tell("light=off")
    service.wait_for_frames(5)
    aortc("calibrate", "dark")
    camera.tell("light=on")
    camera.tell("turbulence=off")
    service.wait_for_frames(5)
    with camera.in_lockstep():
        for step in ("reference", "latency", "interaction", "control"):
            aortc("calibrate", step)
        camera.tell("turbulence=on")
        service.ask("close")
        assert residual(service, camera) < CLOSED_SHARE * uncorrected

    camera.tell("loss=0.001")
    wait_for(lambda: readings(service)["lost_network"] >= 4, "some frames to be lost")
    lossy = [residual(service, camera) for _ in range(7)]  # a stall may spoil a few
    assert np.median(lossy) < CLOSED_SHARE * uncorrected
    status = service.status()
    assert (status["state"], status["engine"]) == ("closed", engine)
    assert status["frames_lost"] >= 4
    wait_for(lambda: "on the network" in service.log, "the losses in the log")

    camera.unplug()
    camera = gige.camera()
    assert "camera was lost" in wait_for(lambda: service.status()["fault"], "the fault")
    assert residual(service, camera) > CLOSED_SHARE * uncorrected
    service.ask("reset")
    with camera.in_lockstep():
        service.ask("close")
        assert residual(service, camera) < CLOSED_SHARE * uncorrected


@RECEIVERS
def test_settings_are_applied_read_back_and_changed_live(gige, aortc, tmp_path, receiver):
    gige.camera()
    service = gige.service(
        f"receiver={receiver}",
        *["width=40", "height=36", "offset_x=4", "offset_y=6", "binning=2", "pixel_format=mono12p"],
        *["exposure_us=500", "gain=3", "frame_rate=300", "packet_size=577"],
        "features=TestRegister = 0x10, TestStringReg='a, b' TriggerSoftware",
    )
    notes = service.status()["notes"]
    assert notes["model"] == "Aravis Fake SIM1 at 127.0.0.1" and "problem" not in notes
    assert notes["accepted"] == (
        "width 40, height 36, pixel_format Mono12p, offset_x 4, offset_y 6, binning 2, "
        "exposure_us 500, gain 3, frame_rate 300.03, trigger off, packet_size 577; "
        "TestRegister=16, TestStringReg=a, b, TriggerSoftware"
    )
    assert notes["accepted"] in service.log and notes["accepted"] in aortc("ctl", "status").stdout

    def brightness():
        service.wait_for_frames(20)
        aortc("record", "--frames", 3, "--pixels", "--out", "run.fits")
        pixels = fits.getdata(tmp_path / "run.fits", "PIXELS").astype(float)
        (tmp_path / "run.fits").unlink()
        assert pixels.shape[1:] == (36, 40) and np.median(pixels[:, :2]) == 100  # the bias
        return (pixels - 100).mean()

    dim = brightness()
    for key, value in {"exposure_us": 1000, "gain": 7, "frame_rate": 250}.items():
        service.set(f"camera.{key}", value)
        assert readings(service)[key] == value
    assert brightness() == pytest.approx(2 * dim, rel=0.1)
    for key, value, words in [("gain", 11, "maximum '10'"), ("frame_rate", 5000, "to 1000 Hz")]:
        before = readings(service)[key]
        assert words in aortc("ctl", "set", f"camera.{key}", value, status=2).stderr
        assert readings(service)[key] == service.get(f"camera.{key}") == before


@RECEIVERS
def test_frames_go_on_after_new_boxes(gige, tmp_path, receiver):
    gige.camera()
    service = gige.service(f"receiver={receiver}", "frame_rate=500", "packet_size=400")
    for count in (1, 2, 3):
        np.save(tmp_path / "boxes.npy", [[8 * i, 16, 8, 8] for i in range(count)])
        service.set("sensor.boxes", tmp_path / "boxes.npy")
        service.wait_for_frames(20)
        status = service.status()
        assert (status["slopes"], status["readings"]["reconnections"]) == (2 * count, 0)
        assert status["light"] > 0


def test_the_last_runs_rate_does_not_limit_the_exposure(gige):
    gige.camera("--bounded-exposure")
    first = gige.service("frame_rate=500", "exposure_us=1000")
    assert "maximum" in first.set("camera.exposure_us", 8000, ok=False)["error"]
    first.finish()
    figures = readings(gige.service("frame_rate=100", "exposure_us=8000"))
    assert (figures["frame_rate"], figures["exposure_us"]) == (100, 8000)


def test_what_the_camera_refuses_names_the_key(gige, tmp_path):
    gige.camera()
    (tmp_path / "bench.ini").write_text(gige.config(without=["frame_rate"]))
    for setting, words in [
        ("features=testregister=1", "no feature testregister"),
        ("features=GainAuto=Never", "it offers "),
        ("features=SensorWidth=8", "refused SensorWidth"),
        ("features=PixelFormat=Mono8", "48 x 48 Mono8"),
        ("trigger=Line7", "Line0"),
        ("exposure_us=1", "minimum '10'"),
        ("binning=17", "maximum '16'"),
        ("address=192.0.2.1", "cannot reach"),
    ]:
        message = gige.aortc("run", "bench.ini", "--set", f"camera.{setting}", status=1).stderr
        assert words in message and setting.split("=")[0] in message


@pytest.mark.parametrize(
    "setting, words",
    [
        ("address=192.168.010.2", "neither an IP address"),
        ("address=10.0.0.2:3956", "without a port"),
        ("receiver=fast", "neither aravis nor direct"),
        ("byte_order=network", "auto, little or big"),
        ("pixel_format=RGB8", "Mono12Packed"),
        ("trigger=Line1", "leave out frame_rate or trigger"),
        ("features=Gain=1, Name='open", 'cannot read "Name=\'open"'),
        ("features=Gain:1", "BlackLevel=12"),
        ("features=" + "A " * 65, "more than 64"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_keys_are_refused_without_a_camera(gige, tmp_path, setting, words):
    (tmp_path / "bench.ini").write_text(gige.config())
    assert words in gige.aortc("check", "bench.ini", "--set", f"camera.{setting}", status=2).stderr


@pytest.mark.slow
def test_cameras_are_listed_and_opened_by_name(gige):
    assert "No camera answered" in gige.aortc("cameras").stdout
    gige.camera()
    gige.camera("--address", SECOND_ADDRESS, "--serial", "B\x1b2", "--mirror", "127.0.0.1:50003")
    found = json.loads(gige.aortc("cameras", "--json").stdout)["cameras"]
    assert {each["serial"]: each["address"] for each in found} == {
        "SIM1": "127.0.0.1",
        "B\x1b2": SECOND_ADDRESS,
    }
    service = gige.service("address=Aravis-Fake-SIM1", "receiver=direct")
    listing = gige.aortc("cameras").stdout
    assert "Aravis-Fake-SIM1" in listing and "\x1b" not in listing
    service.wait_for_frames(5)
    assert (service.status()["width"], readings(service)["reconnections"]) == (SIDE, 0)


@RECEIVERS
def test_two_cameras_run_in_one_service_and_fail_apart(gige, service, aortc, receiver):
    gige.camera()
    second = ["--address", SECOND_ADDRESS, "--serial", "SIM2", "--mirror", "127.0.0.1:50003"]
    camera = gige.camera(*second)
    keys = f"driver = aravis\nreceiver = {receiver}\npixel_format = Mono16\nframe_rate = 100\n"
    config = (
        f"[camera.a]\n{keys}address = 127.0.0.1\n[camera.b]\n{keys}address = {SECOND_ADDRESS}\n"
    )
    running = service(config + "[compute]\nengine = cpu\n", preexec_fn=gige.network.enter)
    gige.endings.callback(running.finish)

    def each(read):
        return [read(entry) for entry in running.status()["cameras"]]

    running.wait_for_frames(10)
    running.set("camera.b.gain", 4)
    camera.unplug()
    gige.camera(*second)
    wait_for(lambda: each(lambda entry: entry["readings"]["reconnections"]) == [0, 1], "its return")
    running.wait_for_frames(10)
    assert each(lambda entry: entry["readings"]["gain"]) == [0, 4]
    shown = aortc("ctl", "status").stdout
    assert "SIM1 at 127.0.0.1" in shown and f"SIM2 at {SECOND_ADDRESS}" in shown


def test_a_rate_beyond_the_camera_or_the_link_is_reported(gige):
    gige.camera()
    service = gige.service("frame_rate=2000", "link_mbps=20", "packet_size=1500")
    assert re.search(r"frame_rate\b.*\b1000\b.*\b2000\b", service.log)
    assert_names(wait_for_problem(service, "Mbit/s"), "1000 Hz", 41, 20)
    service.set("camera.frame_rate", 400)
    wait_for(lambda: "problem" not in service.status()["notes"], "the problem to go")


@pytest.mark.slow
@RECEIVERS
def test_the_ingest_thread_never_allocates(gige, plugins, tmp_path, receiver):
    log = tmp_path / "allocations.log"
    preload = {"LD_PRELOAD": str(plugins / "log_allocations.so"), "ALLOCATION_LOG": str(log)}
    camera = gige.camera("--loss", "0.02")
    service = gige.service(f"receiver={receiver}", env={**os.environ, **preload})
    log.write_text("")
    wait_for(lambda: readings(service)["lost_network"], "a lost frame")
    camera.unplug()
    gige.camera()
    wait_for(lambda: readings(service)["reconnections"], "the camera to return")
    service.wait_for_frames(20)
    assert not [line for line in log.read_text().splitlines() if line.startswith("aortc-ingest")]


@pytest.mark.slow
def test_the_benchmark_runs_both_receivers_and_checks_their_commands(network, aortc):
    options = ["--gige", "--size", "lab", "--frames", 100, "--rate", 200, "--packet-size", 1500]
    rows = json.loads(aortc("bench", *options, "--json").stdout)["results"]
    assert [(row["receiver"], row["strips"]) for row in rows] == [("aravis", 1), ("direct", 23)]
    for row in rows:
        assert row["error"] < 1e-4 and row["frames_checked"] > 0 and row["p50_us"] > 0
        assert row["wire_us"] > 0.9 * 128 * 128 * 16 / 1000  # no faster than 1 GbE
    assert rows[1]["speedup"] == pytest.approx(rows[0]["p50_us"] / rows[1]["p50_us"], rel=1e-3)
    assert "1074 Hz" in aortc("bench", "--gige", "--rate", 2000, status=2).stderr
    assert "CPU engine" in aortc("bench", "--gige", "--engine", "cuda", status=2).stderr
