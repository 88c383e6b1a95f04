"""What each release left in tests/compat still works. When one fails, mend the product."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import surface
from astropy.io import fits
from compat import HEADERS, VERSIONS, benches_of, copy, program, running, values_of
from conftest import ROOT
from numpy.testing import assert_allclose, assert_array_equal
from ports import free_ports

import aortc as package

BENCHES = [bench for version in VERSIONS for bench in benches_of(version)]
NIGHTS = [version / "night" for version in VERSIONS if (version / "night").exists()]


@pytest.fixture(params=VERSIONS, ids=lambda each: each.name)
def version(request):
    return request.param


@pytest.fixture(params=BENCHES, ids=lambda each: f"{each.parent.name}-{each.name}")
def bench(request, tmp_path):
    return copy(request.param, tmp_path)


def test_this_version_has_its_folder():
    assert program(ROOT, "--version").split()[1] in [each.name for each in VERSIONS]


def test_the_ini_file_and_the_set_mean_the_same_and_close_the_loop(bench):
    stored = json.loads((bench / "values.json").read_text())
    with running(bench) as service:
        values = values_of(service, bench)
        assert {key: values.get(key) for key in stored} == stored
        assert service.status()["warnings"] == []
        rtc = package.connect()
        with rtc.poke(np.linspace(-0.1, 0.1, rtc.status()["actuators"])):
            rtc.open_loop()
            service.wait_for_frames(10)
            before = rtc.frames(10).slopes
            rtc.close_loop()
            service.wait_for_frames(300)
            after = rtc.frames(10).slopes
        assert np.linalg.norm(after) < 0.2 * np.linalg.norm(before)
        assert service.status()["state"] == "closed"


@pytest.mark.slow
def test_a_new_set_can_be_made_from_it(bench):
    old = (bench / "calibration/current").resolve()
    with running(bench):
        program(bench, "calibrate", "control", "--name", "new")
        new = old.with_name("new")
        assert fits.getdata(new / "control.fits").shape == fits.getdata(old / "control.fits").shape
        for kept in [*old.glob("dark*"), *old.glob("reference*"), old / "interaction.fits"]:
            assert_array_equal(fits.getdata(new / kept.name), fits.getdata(kept))
        assert json.loads(program(bench, "calibrate", "rollback", "--json"))["set"] == old.name


def test_a_replay_gives_the_recorded_commands(bench):
    program(bench, "replay", "bench.ini", "recording.fits", "--out", "again.fits")
    for name, tolerance in [("SLOPES", 1e-4), ("COMMANDS", 1e-5)]:
        now, then = (fits.getdata(bench / each, name) for each in ("again.fits", "recording.fits"))
        assert np.ptp(then, axis=0).max() > 100 * tolerance
        assert_allclose(now, then, rtol=0, atol=tolerance)


@pytest.mark.slow
def test_the_package_exports_the_recording(bench):
    import aotpy

    package.export_aot(bench / "recording.fits", bench / "aot.fits")
    system = aotpy.AOSystem.read_from_file(str(bench / "aot.fits"))
    with fits.open(bench / "recording.fits") as recording:
        sensors = system.wavefront_sensors
        slopes = [
            each.measurements.data.reshape(len(each.measurements.data), -1) for each in sensors
        ]
        assert_array_equal(np.hstack(slopes), recording["SLOPES"].data)
        commands = [each.commands.data for each in system.loops if each.input_sensor is sensors[0]]
        assert_array_equal(np.hstack(commands), recording["COMMANDS"].data)
        first = sensors[0].detector.pixel_intensities.data
        assert_array_equal(first, recording["PIXELS"].data[:, : first.shape[1], : first.shape[2]])


@pytest.mark.parametrize("kept", NIGHTS, ids=lambda each: each.parent.name)
def test_a_night_opens_whole(kept, tmp_path):
    night = copy(kept, tmp_path)
    stored = json.loads((night / "report.json").read_text())
    report = json.loads(program(night, "report", ".", "--json"))
    assert report["damaged"] == stored.pop("damaged") == []
    assert {key: report[key] for key in stored} == pytest.approx(stored, abs=1e-4)
    assert "HD 1234" in (night / "report.html").read_text()

    def joined(name, column=slice(None)):
        rows = []
        for path in sorted(night.glob("*.fits")):
            with fits.open(path, memmap=False) as recording:
                rows += list(recording[name].data[column]) if name in recording else []
        assert rows
        return rows

    run = package.open_run(night)
    frames = run.frames(pixels=True)
    assert_array_equal(frames.slopes, joined("SLOPES"))
    assert_array_equal(frames.commands, joined("COMMANDS"))
    assert_array_equal(frames.pixels[frames.has_pixels], joined("PIXELS"))
    assert_array_equal(run.sky()["r0"], joined("SKY", "R0"))
    assert run.events() == [*map(json.loads, (night / "events.jsonl").read_text().splitlines())]


def build(folder, kind, *flags):
    command = ["cc", "-std=gnu11", "-Wall", "-Werror", "-shared", "-fPIC", *map(str, flags)]
    subprocess.run([*command, "-o", f"{kind}.so", f"{kind}.c"], cwd=folder, check=True)


@pytest.mark.parametrize("headers", ["its own", "today's"])
def test_the_plugins_build_and_run(version, headers, aortc, tmp_path):
    folder = copy(version / "plugins", tmp_path)
    for kind, header in zip(("camera", "mirror"), HEADERS, strict=True):
        build(folder, kind, "-I", folder if headers == "its own" else header.parent)
    with running(folder) as service:
        assert service.set("camera.column", 8, ok=False)["status"] == 2
        service.ask("close")
        service.set("camera.column", 6)
        service.wait_for_frames(5)
        status = service.status()
        assert (status["readings"], status["notes"]) == ({"level_counts": 1000}, {"model": "One"})
        frame = package.connect().latest()
        assert frame.slopes.tolist() == [2.5, -1.5] and frame.light == 1000
    sent = np.fromfile(folder / "device.bin", [("frame", "u8"), ("count", "u8"), ("at", "f4", 2)])
    assert sent["count"].tolist() == list(range(1, len(sent) + 1))
    assert sent["at"][sent["frame"] == frame.number][0].tolist() == [-0.1875, 0.4375]
    assert sent["at"][-1].tolist() == [0.125, 0.25]
    beyond = aortc("check", folder / "bench.ini", "--set", "mirror.max=1", status=2)
    assert "0.75" in beyond.stderr


@pytest.mark.parametrize("client", ["wire.py", "script.py"])
def test_the_clients_run(version, client, tmp_path, scripted):
    folder = copy(version / "clients", tmp_path)
    ports = free_ports(2)
    addresses = f"camera.listen=127.0.0.1:{ports[0]}", f"mirror.address=127.0.0.1:{ports[1]}"
    with running(folder, *addresses) as service:
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "tools/python")}
        command = [sys.executable, client]
        subprocess.run(command, cwd=folder, env=environment, check=True, timeout=300)
        assert service.wait() == 0


@pytest.mark.slow
def test_the_surface_has_only_grown(version, tmp_path):
    then = set((version / "surface.txt").read_text().splitlines())
    now = surface.collect(version, tmp_path)
    broken = surface.breaks(then, now)
    assert not broken, "\n".join(broken)

    # An old plugin may have a key of any name that was free in its day.
    folder = copy(version / "plugins", tmp_path)
    build(folder, "camera", "-I.")
    build(folder, "mirror", "-I.")
    for kind, name in surface.device_keys(now) - surface.device_keys(then):
        build(folder, kind, "-I.", f'-DSPARE_KEY="{name}"')
        program(folder, "check", "bench.ini", f"--set={kind}.{name}=off")


@pytest.mark.parametrize(
    ("then", "now", "broken"),
    [
        (["a", "a --x"], ["a", "a --y"], ["a --x"]),
        (["k range 0 1"], ["k range -1 any"], []),
        (["k range 0 any"], ["k range 0 9"], ["k range 0 any"]),
        (["k range 0 1"], ["k range 0.5 2"], ["k range 0 1"]),
        (["r is null", "s is text"], ["r is text", "s is null"], []),
        (["r is null", "s is text"], ["s is number"], ["r is null", "s is text"]),
        (["f", "needs: f(a)"], ["f", "needs: f(b)", "g", "needs: g(a)"], ["needs: f(b)"]),
        (["driver d"], ["driver d", "needs: driver d port"], ["needs: driver d port"]),
    ],
)
def test_what_counts_as_a_break(then, now, broken):
    assert surface.breaks(set(then), set(now)) == broken
