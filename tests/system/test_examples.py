"""The example plugins, built outside the tree against an installed aortc."""

import shutil

import numpy as np
import pytest
from test_install import make, run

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
