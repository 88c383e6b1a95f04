"""The command line: help, usage errors, and what `replay` promises besides its arithmetic."""

import json
import re

import numpy as np
import pytest
from astropy.io import fits
from causes import assert_names
from udp_bench import FRAME, SLOPES, configuration, save_arrays


def test_every_command_has_help_with_an_example(aortc):
    commands = re.findall(r"^  (\w+) ", aortc("--help").stdout, re.MULTILINE)
    assert {"run", "check", "replay", "ctl"} <= set(commands)
    for command in commands:
        assert f"Example:\n  aortc {command}" in aortc(command, "--help").stdout
    assert aortc("help", "calibrate", "dark").stdout == aortc("calibrate", "dark", "--help").stdout
    assert re.fullmatch(r"aortc \d+\.\d+\.\d+\n", aortc("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Usage"),
        (["dance"], "unknown command"),
        (["calibarte", "all"], "did you mean calibrate?"),
        (["close"], "did you mean `aortc ctl close`?"),
        (["--socket", "a.sock", "ctl"], "the command comes before --socket"),
        (["ctl", "colse"], "did you mean close?"),
        (["calibrate", "flat_field"], "did you mean flat-field?"),
        (["calibrate", "latency", "--max_delay=4"], "did you mean --max-delay?"),
        (["calibrate", "all", "--interaction", "a.npy"], "unknown option --interaction"),
        (["run"], "aortc run CONFIG"),
        (["run", "a.ini", "b.ini"], "b.ini"),
        (["run", "a.ini", "--fast"], "--fast"),
        (["check", "a.ini", "--js"], "unknown option --js"),
        (["record", "--frame=3"], "unknown option --frame=3"),
        (["run", "a.ini", "--set"], "needs a value"),
        (["run", "absent.ini"], "absent.ini"),
        (["replay", "a.ini", "a.fits"], "--out"),
        (["ctl", "dance"], "unknown action"),
        (["ctl", "set", "control.gain"], "KEY VALUE"),
    ],
)
def test_bad_usage_is_status_2(aortc, arguments, words):
    done = aortc(*arguments, status=2)
    assert words in done.stderr and done.stdout == ""


def test_status_is_readable_or_one_object(udp_bench, aortc):
    udp_bench.start()
    udp_bench.show()
    assert re.search(r"^state +idle$.*^frames +1 used", aortc("ctl", "status").stdout, re.M | re.S)
    status = json.loads(aortc("ctl", "--json", "status").stdout)
    assert status["frames"] == 1 and set(status["latency_us"]) == {"p50", "p99", "p999", "max"}


def test_asking_for_a_gpu_that_is_not_there_is_an_error(udp_bench, aortc, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (tmp_path / "bench.ini").write_text(udp_bench.config)
    cuda = ["--set", "compute.engine=cuda"]
    assert "GPU" in aortc("run", "bench.ini", *cuda, status=1, timeout=60).stderr
    replay = ["replay", "bench.ini", "frame.npy", "--out", "out.fits"]
    assert "GPU" in aortc(*replay, *cuda, status=1).stderr
    assert not (tmp_path / "out.fits").exists()
    assert "warning: cuda" in aortc("check", "bench.ini", *cuda).stderr


def test_a_replay_beside_the_service_opens_no_device_and_skips_nothing(udp_bench, aortc, tmp_path):
    udp_bench.start()
    np.save(tmp_path / "cube.npy", np.tile(FRAME, (500, 1, 1)))
    aortc("replay", "bench.ini", "cube.npy", "--out", "out.fits", "--set", "camera.timeout_ms=1")
    with fits.open(tmp_path / "out.fits") as recording:
        assert list(recording["FRAMES"].data["FRAME"]) == list(range(1, 501))
        assert set(recording["FRAMES"].data["STATE"]) == {"closed"}
        assert (recording["SLOPES"].data == SLOPES).all()
    assert udp_bench.drain() == []


def test_a_replay_takes_its_actuators_from_the_simulator(aortc, tmp_path):
    (tmp_path / "sim.ini").write_text(
        "[camera]\ndriver = sim\n[mirror]\ndriver = sim\n[sensor]\ngrid = 4\n"
    )
    size = json.loads(aortc("check", "sim.ini", "--json").stdout)
    np.save(tmp_path / "frame.npy", np.ones((size["height"], size["width"]), "u2"))
    assert "no control.matrix" in aortc("replay", "sim.ini", "frame.npy", "--out", "o.fits").stderr
    assert fits.getdata(tmp_path / "o.fits", "COMMANDS").shape == (1, size["actuators"])


def test_a_replay_refuses_other_frames_and_spares_its_input(udp_bench, aortc, tmp_path):
    (tmp_path / "bench.ini").write_text(udp_bench.config)
    (tmp_path / "link.fits").symlink_to("frame.npy")
    for name in ("frame.npy", "link.fits", "matrix.npy", "bench.ini"):
        before = (tmp_path / name).read_bytes()
        done = aortc("replay", "bench.ini", "frame.npy", "--out", name, "--force", status=2)
        assert name in done.stderr and (tmp_path / name).read_bytes() == before
    np.save(tmp_path / "other.npy", FRAME.T)
    done = aortc("replay", "bench.ini", "other.npy", "--out", "out.fits", status=2)
    assert_names(done.stderr, "camera.width", 16, 8)


def test_replay_reports_as_json(aortc, tmp_path):
    save_arrays(tmp_path)
    (tmp_path / "bench.ini").write_text(configuration())
    done = aortc("replay", "bench.ini", "frame.npy", "--out", "out.fits", "--json")
    assert json.loads(done.stdout) == {"frames": 1, "file": "out.fits"}
    assert "without pixels" in aortc("spots", "out.fits", status=2).stderr
