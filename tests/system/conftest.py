"""Fixtures for the tests that run the built program from outside."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from gige import Gige
from namespace import Network
from running import Service, settings
from several_bench import SeveralBench
from udp_bench import UdpBench

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("AORTC_BUILD", ROOT / "build"))
SHARED = Path(os.environ.get("AORTC_SHARED", ROOT.parent / "shared"))
FREEZE_MS = 60000  # a loaded machine stalls threads; a test of freezing gives its own
GPU_ENGINES = [pytest.param(name, marks=pytest.mark.gpu) for name in ("cuda", "cuda-launch")]
ENGINES = ["cpu", *GPU_ENGINES]
EXPECTED_SKIPS = ("there is no nvcc", "only root can")  # CI needs neither


def pytest_sessionfinish(session):
    """In CI, any other skip fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if not os.environ.get("CI") or hasattr(session.config, "workerinput"):
        return
    for report in reporter.stats.get("skipped", []):
        if not any(reason in report.longrepr[2] for reason in EXPECTED_SKIPS):
            reporter.write_line(f"\nCI allows no such skip: {report.nodeid}", red=True)
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def children_hear_signals():
    """`nohup` and `&` ignore these. A child would inherit that, but does not inherit a handler."""
    for each in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(each) == signal.SIG_IGN:
            signal.signal(each, lambda *_: None)


@pytest.fixture(autouse=True)
def known_races(monkeypatch):
    suppressions = Path(__file__).with_name("suppressions.tsan")
    monkeypatch.setenv("TSAN_OPTIONS", f"suppressions='{suppressions}'", prepend=" ")


@pytest.fixture(scope="session")
def shared():
    """The folder of real files and the outside simulator, which are not part of the project."""
    if not (SHARED / "samples").is_dir():
        pytest.skip(f"{SHARED} is not there")
    return SHARED


@pytest.fixture
def aortc(tmp_path):
    """Runs the program in the test's folder and checks its exit status, unless that is None."""

    def run(*arguments, status=0, timeout=300):
        done = subprocess.run(
            [BUILD / "aortc", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
        assert status is None or done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(autouse=True)
def socket_path(monkeypatch):
    """This test's own socket, which the program finds by $AORTC_SOCKET.

    pytest's folders can be too long for one, and no test may meet a service of the user's.
    """
    with tempfile.TemporaryDirectory(prefix="aortc-", dir="/tmp") as folder:
        path = Path(folder) / "aortc.sock"
        monkeypatch.setenv("AORTC_SOCKET", str(path))
        yield path


def patience(config):
    """A simulated camera falls silent only when the machine stalls its thread."""
    sections = re.findall(r"^\[(camera\b[^]]*)\]([^[]*)", config.read_text(errors="replace"), re.M)
    return [
        f"{name}.timeout_ms={FREEZE_MS}"
        for name, keys in sections
        if re.search(r"^driver *= *sim\b", keys, re.M) and "timeout_ms" not in keys
    ]


def short_ring(config, test):
    """Making and freeing the usual ring is half of the work of a short test."""
    usual = test.get_closest_marker("slow") or "records_mb" in config.read_text(errors="replace")
    return [] if usual else ["service.records_mb=16"]


@pytest.fixture
def service(request, tmp_path, socket_path):
    """Starts `aortc run` in the test's folder, and checks at the end that it stops cleanly.

    `service(config, "control.gain=0.3", ...)` takes a path, or the text of an INI file.
    """
    started = []

    def start(config, *overrides, socket=socket_path, cwd=tmp_path, **options):
        if "[" in str(config):
            (tmp_path / "bench.ini").write_text(config)
            config = "bench.ini"
        path = Path(cwd, config)
        overrides = (*patience(path), *short_ring(path, request.node), *overrides)
        overrides = (f"service.freeze_ms={FREEZE_MS}", *overrides)
        log = tmp_path / f"service-{len(started)}.log"
        command = [BUILD / "aortc", "run", config, *settings(*overrides)]
        started.append(Service(command, socket, log, cwd=cwd, **options))
        started[-1].wait_until_ready()
        return started[-1]

    with contextlib.ExitStack() as stack:
        yield start
        for each in started:
            stack.callback(each.finish)


@pytest.fixture
def udp_bench(tmp_path, service):
    bench = UdpBench(tmp_path, service)
    with bench.mirror:
        yield bench
        if bench.service:
            bench.service.finish()  # while its mirror is still there


@pytest.fixture
def several(tmp_path, service, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bench = SeveralBench(service)
    with bench.mirrors["dm"], bench.mirrors["stage"]:
        yield bench
        if bench.service:
            bench.service.finish()


def need_aravis():
    if "ARAVIS=1" not in (BUILD / "flags").read_text():
        pytest.skip("this build has no Aravis")


@pytest.fixture
def own_network():
    try:
        made = Network()
    except subprocess.SubprocessError:
        pytest.skip("this machine lets us make no network namespace")
    with contextlib.closing(made):
        yield made


@pytest.fixture
def network(own_network, monkeypatch):
    """A network of the test's own, in a build with Aravis."""
    need_aravis()
    monkeypatch.delenv("GENICAM_GENTL64_PATH", raising=False)  # this host's own cameras
    return own_network


@pytest.fixture
def gige(network, tmp_path, service):
    bench = Gige(BUILD, network, tmp_path, service)
    with bench.endings:
        yield bench


@pytest.fixture(scope="session")
def plugins():
    """The folder of the libraries built from tests/plugins."""
    return BUILD / "tests" / "plugins"


@pytest.fixture
def calibrate(aortc):
    """Runs a step of `aortc calibrate` that must work, and gives its figures."""

    def run(step, *options):
        results = json.loads(aortc("calibrate", step, "--json", *options).stdout)
        return results.get(step, results)

    return run


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """Has the Python package use this build's program, and gives the folder of its arrays."""
    (tmp_path / "arrays").mkdir()
    monkeypatch.setenv("AORTC_ARRAYS", str(tmp_path / "arrays"))
    monkeypatch.setenv("AORTC_PROGRAM", str(BUILD / "aortc"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "arrays"
