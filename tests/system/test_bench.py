"""Short runs of `aortc bench`. They check what it says, and never how fast anything is."""

import csv
import json
import os
import signal
import socket
import subprocess
import time
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from conftest import BUILD

SHORT = ["--frames", 120, "--rate", 500]
LAB = ["bench", "--size", "lab", *SHORT]
SVG = "{http://www.w3.org/2000/svg}"
CAMERA = "[camera]\ndriver = udp\nlisten = 127.0.0.1:{port}\nwidth = 50\nheight = 37\n"


def measure(aortc, *arguments):
    return json.loads(aortc(*arguments, "--json").stdout)


def check_row(row, frames=120):
    assert (row["frames"], row["rate_hz"]) == (frames, 500)
    assert 0 <= row["missed"] <= row["frames"]
    assert 0 < row["p50_us"] <= row["p99_us"] <= row["p999_us"] <= row["max_us"]
    assert row["resolved_percentile"] <= 99
    assert 0 <= row["ingest_us"] <= row["command_us"]
    assert row["max_rate_hz"] > 0
    assert row["frames_checked"] >= 100 - row["missed"]
    low, high = (1e-5, 1e-3) if row["precision"] == "fp16" else (0, 1e-5)
    assert low < row["error"] < high


@pytest.fixture
def taken_port():
    """A UDP port that a camera could not open, and at which a mirror's commands would show."""
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        taken.setblocking(False)
        yield taken.getsockname()[1]
        with pytest.raises(BlockingIOError):
            taken.recv(1)


def test_json_and_csv_hold_rows_baselines_and_floors(aortc, tmp_path):
    report = measure(aortc, *LAB, "--engine", "cpu", "--csv", "rows.csv")
    rows = report["results"]
    assert [(row["size"], row["engine"], row["readout"], row["strips"]) for row in rows] == [
        ("lab", "cpu", "whole", 1),
        ("lab", "cpu", "streamed", 16),
    ]
    (sgemv,), (floor,) = report["baselines"], report["floors"]["cpu"]
    assert sgemv["kernel"] and sgemv["frames"] == 120
    assert floor["matrix_us"] > 0 and report["floors"]["host_jitter"]["max_us"] > 0
    assert report["machine"]["cores"] == len(os.sched_getaffinity(0))
    with open(tmp_path / "rows.csv", newline="") as file:
        lines = list(csv.DictReader(file))
    for row, line in zip(rows, lines, strict=True):
        check_row(row)
        assert row["matrix_bytes"] == 416 * 241 * 4
        assert row["speedup"] == pytest.approx(sgemv["p50_us"] / row["p50_us"], rel=0.01)
        assert list(line) == list(row)
        assert (float(line["p50_us"]), line["placement"]) == (row["p50_us"], row["placement"])


def test_lists_of_precisions_and_threads_on_one_shared_core(aortc):
    core = min(os.sched_getaffinity(0))
    options = "--engine cpu --readout streamed --strips 5 --precision fp32,fp16 --threads 1,2"
    report = measure(aortc, *LAB, *options.split(), "--cores", core, "--shuffle", "--quick")
    rows = report["results"]
    assert [(row["precision"], row["threads"], row["strips"]) for row in rows] == [
        (precision, threads, 5) for precision in ("fp32", "fp16") for threads in (1, 2)
    ]
    for row in rows:
        check_row(row)
    assert rows[0]["placement"] == f"cores {core} {core}; 0 of 2 threads spin; ordinary priority"
    assert (report["baselines"], report["floors"], rows[0]["speedup"]) == ([], None, None)


def test_text_fits_a_terminal_and_marks_percentiles_out_of_reach(aortc):
    done = aortc(*LAB, "--engine", "cpu", "--readout", "whole")
    lines = done.stdout.splitlines()
    latency, _, histogram = (line for line in lines if line.startswith("  cpu whole"))
    assert latency.split()[6:8] == ["-", "-"]
    assert histogram.split("|")[1].strip()
    assert "bare sgemv" in done.stdout and "host jitter" in done.stdout
    assert max(map(len, lines[lines.index("") :])) <= 100
    assert "\r" not in done.stderr


@pytest.mark.parametrize("scale", [1e-9, 1e6])
def test_a_configuration_is_measured_in_any_units_with_no_device_opened(
    aortc, tmp_path, taken_port, scale
):
    random = np.random.default_rng(1)
    np.save(tmp_path / "boxes.npy", [[40, 30, 10, 7], *random.integers(2, 12, (19, 4))])
    np.save(tmp_path / "matrix.npy", scale * random.normal(size=(31, 40)))
    np.save(tmp_path / "flat.npy", random.uniform(0.3, 0.6, 31))
    (tmp_path / "own.ini").write_text(
        CAMERA.format(port=taken_port)
        + f"[mirror]\ndriver = udp\naddress = 127.0.0.1:{taken_port}\nactuators = 31\n"
        + "flat = flat.npy\nmax_step = 0.001\n[sensor]\nboxes = boxes.npy\n"
        + "[control]\nmatrix = matrix.npy\n[compute]\nengine = cpu\n"
    )
    report = measure(aortc, "bench", "own.ini", *SHORT, "--quick", "--set", "compute.threads=2")
    (size,) = report["sizes"]
    assert [size[key] for key in ("width", "height", "slopes", "actuators")] == [50, 37, 40, 31]
    assert len(report["results"]) == 2
    for row in report["results"]:
        assert (row["size"], row["engine"], row["threads"]) == ("own.ini", "cpu", 2)
        check_row(row)


def test_one_actuator_passes_and_a_matrix_of_zeros_is_refused(aortc, tmp_path, taken_port):
    (tmp_path / "one.ini").write_text(
        CAMERA.format(port=taken_port) + "[sensor]\ngrid = 1\n[mirror]\nactuators = 1\n"
    )
    command = ["bench", "one.ini", *SHORT, "--engine", "cpu"]
    assert measure(aortc, *command)["sizes"][0]["slopes"] == 2
    np.save(tmp_path / "zeros.npy", np.zeros((1, 2)))
    assert "all zeros" in aortc(*command, "--set", "control.matrix=zeros.npy", status=2).stderr


def test_one_pixel_passes_though_it_is_often_dark(aortc, tmp_path, taken_port):
    (tmp_path / "one.ini").write_text(CAMERA.format(port=taken_port))
    sets = ["--set", "camera.width=1", "--set", "camera.height=1", "--readout", "whole"]
    (row,) = measure(aortc, "bench", "one.ini", *SHORT, "--engine", "cpu", "--quick", *sets)[
        "results"
    ]
    assert row["error"] < 1e-4


def test_a_report_replaces_no_other_kind_of_file(aortc, tmp_path):
    (tmp_path / "bench.ini").write_text("[camera]")
    assert "bench.ini" in aortc("bench", "--csv", "bench.ini", status=2).stderr
    assert (tmp_path / "bench.ini").read_text() == "[camera]"


def test_commands_that_cannot_be_checked_fail_the_run(aortc, tmp_path, taken_port):
    """No box has this much light, so every command is the flat and proves nothing."""
    (tmp_path / "dark.ini").write_text(
        CAMERA.format(port=taken_port) + "[sensor]\nthreshold = 100000\n"
    )
    done = aortc("bench", "dark.ini", *SHORT, "--engine", "cpu", "--quick", "--json", status=1)
    assert json.loads(done.stdout)["results"][0]["error"] is None
    assert "sensor.threshold" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("options", ["--law predict", "--driver shm"])
def test_a_row_is_checked_though_the_host_stalls_for_longer_than_it_lasts(options):
    options += " --size 6x8x30 --engine cpu --readout streamed --quick --json"
    command = [BUILD / "aortc", "bench", *map(str, SHORT), *options.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as bench:
        while bench.poll() is None:
            bench.send_signal(signal.SIGSTOP)
            time.sleep(0.4)
            bench.send_signal(signal.SIGCONT)
            time.sleep(0.08)
        (row,) = json.load(bench.stdout)["results"]
    assert bench.returncode == 0 and row["frames_checked"] > 0 and 0 < row["error"] < 1e-5


def test_a_first_light_file_with_a_hostile_name_stays_text(aortc, tmp_path, taken_port):
    name = os.fsdecode(b'=a<b>&"c",\'%s\x1b\xff\xef\xbf\xbf.ini')
    (tmp_path / name).write_text(CAMERA.format(port=taken_port))
    files = ["--csv", "rows.csv", "--svg", "<plot>.svg", "--strips", 100]
    report = measure(aortc, "bench", name, *SHORT, "--engine", "cpu", *files)
    shown = report["results"][1]["size"]
    assert shown.startswith('=a<b>&"c",\'%s?\ufffd') and shown.endswith(".ini")
    assert report["results"][1]["strips"] == 37
    with open(tmp_path / "rows.csv", newline="", encoding="utf-8") as file:
        assert next(csv.DictReader(file))["size"] == "'" + shown
    plot = ElementTree.parse(tmp_path / "<plot>.svg")
    assert plot.find(f".//{SVG}tspan").text == shown
    curves = [path.get("d") for path in plot.findall(f".//{SVG}path[@stroke-dasharray]")]
    assert len(curves) == 3
    assert all("L" in curve and "nan" not in curve and "inf" not in curve for curve in curves)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--size huge", "lab, xao, elt, mcao, morfeo"),
        ("--size lab,", '--size has no ""'),
        ("--engine gpu", "cuda, cuda-launch, cpu"),
        ("--readout rolling", "whole, streamed"),
        ("--precision fp64", "fp32, fp16"),
        ("--threads 1,65", "from 1 to 64"),
        ("--threads 2x", "from 1 to 64"),
        ("--frames 0", "--frames"),
        ("--rate nan", "--rate"),
        ("--strips 0", "--strips"),
        ("--max-kernel-ms 0.5", "from 1 to 1000"),
        ("--as-neighbour 0", "use --neighbour"),
        ("--cores two", "--cores"),
        ("--cores 1023", "may not use core 1023"),
        ("--set compute.threads=2", "CONFIG"),
        ("missing.ini", "missing.ini"),
        ("--csv missing/rows.csv", "missing/rows.csv"),
        ("--svg missing/plot.svg", "missing/plot.svg"),
        ("--csv out --svg out", "one file"),
    ],
)
def test_bad_options_are_refused_before_any_run(aortc, arguments, message):
    done = aortc("bench", *arguments.split(), status=2)
    assert message in done.stderr and not done.stdout


def test_without_a_gpu_its_engines_are_left_out_unless_named(aortc, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "GPU" in aortc(*LAB, "--engine", "cpu,cuda", status=1).stderr
    report = measure(aortc, *LAB, "--readout", "whole", "--quick")
    assert [row["engine"] for row in report["results"]] == ["cpu"]


def test_the_neighbour_needs_a_gpu_and_is_gone_when_the_benchmark_is(aortc, monkeypatch):
    """It shares the benchmark's output, so the call would not return while it lived."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = aortc(*LAB, "--neighbour", status=1, timeout=60)
    assert "--neighbour" in done.stderr and "GPU" in done.stderr and not done.stdout


def check_load(row, prefix):
    assert 0 <= row[f"{prefix}_missed"] <= row["frames"]
    assert 0 < row[f"{prefix}_p50_us"] <= row[f"{prefix}_p99_us"] <= row[f"{prefix}_max_us"]
    ratio = row[f"{prefix}_p99_us"] / row["p99_us"]
    assert row[f"{prefix}_p99_ratio"] == pytest.approx(ratio, rel=0.01)
    assert 0 < row[f"{prefix}_error"] < (1e-3 if row["precision"] == "fp16" else 1e-5)


@pytest.mark.parametrize(
    "engines", ["cpu", pytest.param("cuda,cuda-launch", marks=pytest.mark.gpu)]
)
def test_every_frame_has_one_whole_matrix_while_it_is_swapped(aortc, engines):
    options = ["--engine", engines, "--precision", "fp32,fp16", "--swap", "--quick"]
    rows = measure(aortc, *LAB, *options)["results"]
    for row in rows:
        check_row(row)
        check_load(row, "swap")
        assert row["swaps"] <= row["frames"]
    assert sum(row["swaps"] for row in rows) >= 2


@pytest.mark.parametrize(
    "engines", ["cpu", pytest.param("cuda,cuda-launch", marks=pytest.mark.gpu)]
)
def test_a_row_is_right_beside_the_solver(aortc, engines):
    options = ["--engine", engines, "--readout", "whole", "--solve", "--quick"]
    rows = measure(aortc, *LAB, *options)["results"]
    assert len(rows) == len(engines.split(","))
    for row in rows:
        check_load(row, "solving")
        assert row["least_squares_s"] > 0 and row["minimum_variance_s"] > 0


def test_the_text_sets_a_row_with_swaps_beside_itself_without(aortc):
    done = aortc(*LAB, "--engine", "cpu", "--readout", "whole", "--swap", "--quick")
    lines = done.stdout.splitlines()
    latency, swaps, _ = (line.split() for line in lines if line.startswith("  cpu whole"))
    assert swaps[2:5] == [latency[9], latency[5], latency[8]] and len(swaps) == 11
    assert max(map(len, lines[lines.index("") :])) <= 100


def test_a_real_dashboard_and_recorder_watch_a_row(aortc, socket_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(socket_path.parent))
    options = ["--engine", "cpu", "--readout", "whole", "--watch", "--quick"]
    frames = 900  # long enough to outlast a stall of the recorder
    (row,) = measure(aortc, *LAB, *options, "--frames", frames)["results"]
    check_row(row, frames)
    check_load(row, "watched")
    assert 0 < row["frames_recorded"] <= row["frames"] + row["warm_up_frames"]
    assert row["dashboard_updates_hz"] > 0 and list(socket_path.parent.iterdir()) == []


@pytest.mark.gpu
def test_each_engine_beside_a_neighbour(aortc):
    options = ["--readout", "streamed", "--neighbour", "--max-kernel-ms", 5, "--quick"]
    report = measure(aortc, *LAB, *options)
    bounds = {row["engine"]: row["max_kernel_ms"] for row in report["results"]}
    assert bounds == {"cuda": 5, "cuda-launch": None, "cpu": None}
    alone = report["neighbour_alone"]
    assert alone["kernels"] > 1 and 200 <= alone["p50_us"] <= alone["max_us"]
    for row in report["results"]:
        check_row(row)
        check_load(row, "shared")
        assert row["neighbour_kernels"] > 1
        assert 200 <= row["neighbour_p50_us"] <= row["neighbour_p99_us"] <= row["neighbour_max_us"]


@pytest.mark.gpu
def test_the_gpu_engines_and_their_floors(aortc):
    report = measure(aortc, *LAB, "--engine", "cuda,cuda-launch", "--precision", "fp32,fp16")
    rows = {(row["engine"], row["precision"], row["readout"]): row for row in report["results"]}
    assert len(rows) == 6  # cuda-launch has no half precision
    for row in rows.values():
        check_row(row)
        assert row["device_bytes"] >= row["matrix_bytes"]
    baseline, streamed = rows["cuda-launch", "fp32", "whole"], rows["cuda", "fp32", "streamed"]
    assert streamed["speedup"] == pytest.approx(baseline["p50_us"] / streamed["p50_us"], rel=0.01)
    (floors,) = report["floors"]["gpu"]
    assert all(floors[key] > 0 for key in ("doorbell_us", "frame_us", "strip_us", "matrix_us"))


def test_the_supervisors_row_has_both_loops_the_tasks_and_their_memory(aortc):
    arguments = "--size", "lab", "--engine", "cpu", "--supervisor"
    (row,) = measure(aortc, "bench", *SHORT, *arguments)["supervisor"]
    assert row["p50_ratio"] == pytest.approx(
        row["supervised"]["p50_us"] / row["plain"]["p50_us"], rel=0.01
    )
    assert {"registration", "optical-gain", "gains", "seeing"} <= set(row["tasks"])
    assert row["peak_added_bytes"] >= row["added_bytes"] > 0
    assert "--supervisor" in aortc("bench", *arguments, "--law", "pol", status=2).stderr
