"""The Python package as it is installed, and its examples."""

import re
import shutil
import subprocess
import sys
import venv

import numpy as np
import pytest
from conftest import ROOT
from ports import free_ports
from scripting import ELSEWHERE, SIM, STILL, calibrate_simulator, run_python

import aortc

EXAMPLES = ROOT / "examples/python"
pytestmark = pytest.mark.usefixtures("scripted")


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_version_is_the_programs():
    header = (ROOT / "base/core/common.h").read_text()
    assert f'#define AORTC_VERSION "{aortc.__version__}"' in header


def test_the_manual_has_every_public_name():
    manual = (ROOT / "docs/reference/python.md").read_text()
    classes = (aortc.Client, aortc.Bench, aortc.Camera, aortc.Mirror, aortc.Frames)
    names = [
        *aortc.__all__,
        *aortc.Frames.__dataclass_fields__,
        *(n for c in classes for n in dir(c)),
    ]
    assert [
        name for name in names if name[0] != "_" and not re.search(rf"[`.]{name}\b", manual)
    ] == []


INSTALLED = """
import aortc, importlib.metadata as about, pathlib, sys
folder = pathlib.Path(aortc.__file__).parent
print(folder.is_relative_to(sys.prefix), (folder / "py.typed").exists(), about.version("aortc"))
print(*sorted(each.name for each in about.distributions()))
print(aortc.connect().frames(3).slopes.shape[0])
try:
    aortc.export_aot("run.fits", "aot.fits")
except aortc.Error as error:
    print("[aot]" in str(error))
"""


def as_repository(folder):
    """Of the files as they are now, which need not be committed or even in git."""
    shutil.copytree(ROOT / "tools/python", folder / "tools/python")
    (folder / "docs/reference").mkdir(parents=True)
    for name in ("pyproject.toml", "LICENSE", ".gitignore", "docs/reference/python.md"):
        shutil.copy(ROOT / name, folder / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Package"]):
        run("git", "-C", folder, *identity, *words)
    return f"git+file://{folder}"


@pytest.mark.slow
@pytest.mark.parametrize("source", ["checkout", "wheel", "git"])
def test_it_installs_with_only_numpy(service, tmp_path, source):
    pip, python = (sys.executable, "-m", "pip", "-q"), tmp_path / "fresh/bin/python"
    what = as_repository(tmp_path / "clone") if source == "git" else ROOT
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        what = tmp_path / f"aortc-{aortc.__version__}-py3-none-any.whl"
    venv.create(tmp_path / "fresh", symlinks=True)
    run(*pip, "--python", python, "install", "--no-compile", what)
    service(SIM, *ELSEWHERE, "compute.engine=cpu")
    said = run(python, "-I", "-c", INSTALLED).split()
    assert said == ["True", "True", aortc.__version__, "aortc", "numpy", "3", "True"]


def figures(pattern, text):
    print(text)
    return map(float, re.search(pattern, text).groups())


@pytest.mark.slow
def test_the_hcipy_example_closes_the_loop(service):
    camera, mirror = (f"127.0.0.1:{port}" for port in free_ports(2))
    ports = (f"camera.listen={camera}", f"mirror.address={mirror}")
    service(EXAMPLES / "hcipy_loop.ini", *ports, *ELSEWHERE, "compute.engine=cpu")
    opened, closed = figures(r"(\S+) open, (\S+) closed", run_python(EXAMPLES / "hcipy_loop.py"))
    assert opened < 0.4 and closed > 0.8
    assert aortc.connect().get("control.delay") == pytest.approx(2, abs=0.1)


@pytest.mark.slow
def test_the_scan_finds_an_error_that_the_sensor_does_not_see(service):
    service(SIM, *STILL, *ELSEWHERE)
    rtc = aortc.connect()
    calibrate_simulator(rtc)
    # A reference taken on a bent mirror makes the loop hold that bend.
    rtc.run("offsets", zernike={4: 0.03, 6: -0.02})
    bend = rtc.get("sensor.slope_offsets")
    rtc.set("sensor.reference", rtc.get("sensor.reference") + bend)
    rtc.set("sensor.slope_offsets", None)
    before, after = figures(r"(\S+) before, (\S+) after", run_python(EXAMPLES / "ncpa_scan.py"))
    assert before < 0.85 and after > 0.97
    assert np.linalg.norm(rtc.get("sensor.slope_offsets") + bend) < 0.15 * np.linalg.norm(bend)
