"""The example plugins, built outside the tree against an installed aortc."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from conftest import ROOT
from mirror_bench import FLAT, PARK, assert_keeps_contract, crash, write_bench
from running import wait_for
from test_install import make, run
from udp_bench import BOXES, MATRIX, SLOPES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


@pytest.fixture
def build_example(installed, tmp_path, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_PATH", str(installed / "share/pkgconfig"), prepend=":")
    monkeypatch.setenv("PATH", str(installed / "bin"), prepend=":")

    def build(name, *targets):
        shutil.copytree(installed / "share/aortc/examples" / name, tmp_path, dirs_exist_ok=True)
        flags = "CFLAGS=-O2 -Wall -Wextra -Werror"
        return run("make", "-sC", tmp_path, flags, *targets, MAKEFLAGS="")

    return build


@pytest.mark.parametrize("header", ["aortc_camera.h", "aortc_mirror.h"])
def test_a_header_stands_alone(installed, tmp_path, header):
    alone = shutil.copy(installed / "include/aortc" / header, tmp_path)
    run("cc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", "-x", "c", alone)


def test_the_examples_keep_the_contract_and_run(build_example, service, tmp_path):
    assert "rescue      passed" in build_example("plugins", "check")
    device = tmp_path / "device"
    device.touch()
    (tmp_path / "flat.txt").write_text("0.5 " * 12)
    running = service("bench.ini", "mirror.device=device", "compute.engine=cpu")
    running.ask("open")
    running.wait_for_frames(3)
    running.finish()
    assert np.fromfile(device, "i2")[-12:].tolist() == [16383] * 12


@pytest.mark.parametrize("slices", [1, 4])
def test_the_milk_pair(build_example, aortc, service, tmp_path, monkeypatch, slices):
    if subprocess.run(["pkg-config", "--exists", "ImageStreamIO"]).returncode != 0:
        pytest.skip("milk's ImageStreamIO is not installed")
    build_example("milk")
    flags = run("pkg-config", "--cflags", "--libs", "ImageStreamIO").split()
    folder = run("pkg-config", "--variable=libdir", "ImageStreamIO").strip()
    run("cc", "-o", tmp_path / "bench", ROOT / "tests/milk/bench.c", *flags, f"-Wl,-rpath,{folder}")
    monkeypatch.setenv("MILK_SHM_DIR", str(tmp_path))
    write_bench(
        tmp_path,
        "driver = ./milk_mirror.so\nstream = dm",
        "driver = ./milk_camera.so\nstream = wfs",
    )
    np.save(tmp_path / "boxes.npy", BOXES)
    np.save(tmp_path / "matrix.npy", MATRIX / 16)
    assert "start the program that makes it" in aortc("run", "bench.ini", status=1).stderr

    def command():
        print(file=bench.stdin, flush=True)
        return np.array(bench.stdout.readline().split(), float)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([tmp_path / "bench", str(slices)], **pipes) as bench:
        command()
        assert_keeps_contract(aortc, "bench.ini")
        loop = "sensor.boxes=boxes.npy", "control.matrix=matrix.npy", "camera.timeout_ms=600000"
        running = service("bench.ini", *loop, "control.gain=0.5", "control.leak=0.5")
        running.ask("close")
        wait_for(lambda: np.allclose(command(), FLAT - MATRIX / 16 @ SLOPES), "the correction")
        crash(running)
        assert command().tolist() == PARK.tolist()

        running = service("bench.ini")
        os.rename(tmp_path / "dm.im.shm", tmp_path / "old")
        shutil.copy(tmp_path / "old", tmp_path / "dm.im.shm")
        os.remove(tmp_path / "old")
        running.ask("open")
        assert "stream was removed" in wait_for(lambda: running.status()["fault"], "the fault")
        assert running.ask("reset")["state"] == "parked"
        running.finish()
