"""`aortc check-driver` on the built-in drivers that have no file of tests, and on faulty ones."""

import pytest
from causes import assert_names
from conftest import ROOT
from gige import RECEIVERS
from mirror_bench import assert_keeps_contract, feeding, outcomes, write_bench
from running import settings


def test_the_simulator(aortc):
    assert_keeps_contract(aortc, ROOT / "config/examples/sim.ini")


def test_file_and_null(aortc, tmp_path):
    assert_keeps_contract(aortc, write_bench(tmp_path, "driver = null"))


def test_udp(aortc, udp_bench, tmp_path):
    (tmp_path / "bench.ini").write_text(udp_bench.config)
    with feeding(udp_bench.send_frame):
        assert_keeps_contract(aortc, "bench.ini")


@pytest.mark.slow
@RECEIVERS
def test_aravis(gige, tmp_path, receiver):
    gige.camera()
    (tmp_path / "bench.ini").write_text(gige.config())
    assert_keeps_contract(gige.aortc, "bench.ini", *settings(f"camera.receiver={receiver}"))


def test_a_plugin_of_the_first_abi_works_and_nothing_beyond_it_is_called(aortc, plugins, tmp_path):
    driver = f"driver = {plugins}/first_abi.so\n"
    (tmp_path / "bench.ini").write_text(f"[camera]\n{driver}[mirror]\n{driver}")
    assert_keeps_contract(aortc, "bench.ini")


@pytest.mark.parametrize(
    "kind, fault, rules",
    [
        ("camera", "none", ""),
        ("camera", "crash", "frames"),
        ("camera", "block", "timeout"),
        ("camera", "format", "pixels rows"),
        ("camera", "partial", "pixels"),
        ("camera", "overrun", "pixels"),
        ("camera", "pointer", "pixels"),
        ("camera", "loan", "pixels"),
        ("camera", "early", "rows"),
        ("camera", "number", "numbers"),
        ("camera", "clock", "times"),
        # A sanitizer has an allocator of its own.
        pytest.param("camera", "allocate", "allocation", marks=pytest.mark.slow),
        ("camera", "report", "reports"),
        ("camera", "leak", "reopen"),
        ("mirror", "none", ""),
        ("mirror", "crash", "send"),
        ("mirror", "negative", "send"),
        pytest.param("mirror", "allocate", "allocation", marks=pytest.mark.slow),
        ("mirror", "count", "reopen"),
        pytest.param("mirror", "leak", "reopen", marks=pytest.mark.slow),
        pytest.param("mirror", "claim", "rescue", marks=pytest.mark.slow),
    ],
)
def test_a_faulty_plugin_fails_its_own_rule(aortc, plugins, tmp_path, kind, fault, rules):
    faulty = f"driver = {plugins}/faulty_devices.so"
    config = write_bench(tmp_path, **{"mirror": "driver = null", kind: faulty})
    words = "--only", kind, "--move", "--json", "--frames", "4", "--set", f"{kind}.fault={fault}"
    found = outcomes(aortc("check-driver", config, *words, status=1 if rules else 0))
    failed = [rule for rule, outcome in found.items() if outcome == "failed"]
    assert failed == [f"{kind} {rule}" for rule in rules.split()]


def test_another_abi_is_refused_with_both_numbers(aortc, plugins, tmp_path):
    config = write_bench(tmp_path, "driver = null", f"driver = {plugins}/wrong_version.so")
    assert_names(aortc("check-driver", config, status=2).stderr, "ABI 99", "ABI 1")
