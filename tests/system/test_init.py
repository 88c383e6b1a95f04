"""`aortc init` writes a file that needs only its marked lines filled in."""

import re
import shutil

import numpy as np
import pytest
from conftest import ROOT, need_aravis


def fill_in(path, **values):
    text = path.read_text()
    for key, value in values.items():
        text, count = re.subn(rf"^; {key} =.*", f"{key} = {value}", text, flags=re.M)
        assert count == 1, key
    path.write_text(text)


def test_the_default_file_runs(aortc, service):
    assert "ready" in aortc("init").stdout
    assert service("bench.ini").status()["actuators"] > 0


def test_the_defaults_shown_are_valid_values(aortc, tmp_path):
    aortc("init")
    path = tmp_path / "bench.ini"
    text, count = re.subn(r"^; (\w+ = .+)", r"\1", path.read_text(), flags=re.M)
    path.write_text(text)
    assert count > 10
    aortc("check", path)


def test_hardware_has_its_limits_marked(aortc, tmp_path, plugins):
    plugin = shutil.copy(plugins / "hardware_mirror.so", tmp_path / "my mirror; #1.so")
    said = aortc("init", "a.ini", "--camera", "udp", "--sensor", "pyramid", "--mirror", plugin)
    assert "camera.listen" in said.stdout
    path = tmp_path / "a.ini"
    marked = re.findall(r"^; (\w+) = +; FILL IN", path.read_text(), flags=re.M)
    assert marked == ["listen", "width", "height", "min", "max", "flat"]
    np.save(tmp_path / "flat.npy", np.zeros(3))
    fill_in(path, listen="127.0.0.1:50001", width=8, height=8, min=-1, max=1, flat="flat.npy")
    aortc("check", path)


def test_the_marked_lines_are_all_that_check_needs(aortc, tmp_path):
    aortc("init", "--camera", "shm", "--mirror", "udp")
    path = tmp_path / "bench.ini"
    values = dict(ring="wfs", address="127.0.0.1:50002", actuators=3)
    assert re.findall(r"^; (\w+) = +; FILL IN", path.read_text(), flags=re.M) == list(values)
    fill_in(path, **values)
    aortc("check", path)


def test_nothing_is_overwritten(aortc, tmp_path):
    (tmp_path / "bench.ini").write_text("mine")
    assert "already" in aortc("init", status=2).stderr
    assert (tmp_path / "bench.ini").read_text() == "mine"


def test_the_simulator_is_no_pyramid(aortc):
    assert "--camera" in aortc("init", "--sensor", "pyramid", status=2).stderr


@pytest.mark.parametrize("option", ["--camera", "--sensor", "--mirror"])
def test_an_unknown_choice_writes_nothing(aortc, tmp_path, option):
    assert option in aortc("init", option, "nonsense", status=2).stderr
    assert not (tmp_path / "bench.ini").exists()


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/examples/*.ini")), ids=lambda p: p.name)
def test_every_example_passes_check(aortc, path):
    if path.name == "gige.ini":
        need_aravis()
    assert "is valid" in aortc("check", path).stdout
