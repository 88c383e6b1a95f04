"""`aortc check` on the example files, and its audit of this machine."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, need_aravis
from ports import bound_socket

EXAMPLES = ROOT / "config" / "examples"


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.ini")), ids=lambda path: path.name)
def test_each_example_is_valid(aortc, example):
    if example.name == "gige.ini":
        need_aravis()
    summary = json.loads(aortc("check", example, "--json").stdout)
    has_boxes = example.name != "gige.ini"  # which leaves them to calibration
    assert summary["actuators"] > 0 and (summary["slopes"] > 0) == has_boxes


@pytest.mark.skipif(not Path("/sys/devices/system/cpu").is_dir(), reason="/sys is not mounted")
def test_a_finding_is_only_a_warning_and_the_same_in_text_and_json(aortc):
    check = ["check", EXAMPLES / "udp.ini", "--set", "realtime.output_core=1023"]
    findings = {
        each["topic"]: each for each in json.loads(aortc(*check, "--json").stdout)["warnings"]
    }
    offline = findings["offline"]
    assert "names core 1023" in offline["seen"]
    assert f"warning: {offline['seen']}\n    fix: {offline['fix']}\n" in aortc(*check).stdout


def check_text(aortc, folder, text, command="check", status=0):
    (folder / "bench.ini").write_text(text)
    return aortc(command, "bench.ini", *(["--json"] if status == 0 else []), status=status)


def two_cameras(*addresses):
    keys = "driver = udp\nwidth = 8\nheight = 8\nlisten"
    return "".join(f"[camera.c{i}]\n{keys} = {each}\n" for i, each in enumerate(addresses))


@pytest.mark.parametrize(
    ("one", "other", "clash"),
    [
        ("127.0.0.1:50001", "127.0.0.1:50001", True),
        ("127.0.0.1:50001", "0.0.0.0:50001", True),
        ("[::]:50001", "127.0.0.1:50001", True),
        ("127.0.0.1:50001", "127.0.0.2:50001", False),
        ("0.0.0.0:50001", "0.0.0.0:5001", False),
        ("0.0.0.0:50001", "[::1]:50001", False),
    ],
)
def test_two_cameras_cannot_listen_at_one_address(aortc, tmp_path, one, other, clash):
    done = check_text(aortc, tmp_path, two_cameras(one, other), status=2 * clash)
    assert ("bench.ini:10: camera.c1.listen: [camera.c0] has this" in done.stderr) == clash


@pytest.mark.parametrize("command", ["check", "run"])
def test_two_sections_cannot_name_one_mirror(aortc, tmp_path, command):
    keys = "driver = udp\nactuators = 2\naddress"
    with bound_socket() as mirror:
        port = mirror.getsockname()[1]
        text = f"[camera]\ndriver = sim\n[mirror.a]\n{keys} = 127.0.0.1:{port}\n"
        text += f"[mirror.b]\n{keys} = [::ffff:127.0.0.1]:{port}\n"
        done = check_text(aortc, tmp_path, text, command, status=2)
    assert "mirror.b.driver" in done.stderr and "[mirror.a]" in done.stderr


def test_devices_that_tell_their_size_only_when_opened_need_none_in_the_file(aortc, tmp_path):
    text = "[camera]\ndriver = shm\nring = never-opened\n[mirror]\ndriver = alpao\nserial = BAX1\n"
    text += "min = -1\nmax = 1\nflat = flat.npy\n[sensor]\nboxes = boxes.npy\n"
    np.save(tmp_path / "flat.npy", np.zeros(97))
    np.save(tmp_path / "boxes.npy", [[300, 200, 8, 8]])
    done = check_text(aortc, tmp_path, text)
    summary = json.loads(done.stdout)
    sizes = [summary[name] for name in ("width", "height", "slopes", "actuators")]
    assert sizes == [None, None, 2, 97] and summary["cameras"][0]["width"] is None
    assert "[camera]" in done.stderr

    np.save(tmp_path / "dark.npy", np.zeros((208, 308)))
    check_text(aortc, tmp_path, text + "dark = dark.npy\n")
    np.save(tmp_path / "dark.npy", np.zeros((308, 208)))
    done = check_text(aortc, tmp_path, text + "dark = dark.npy\n", status=2)
    assert "208 x 308" in done.stderr
