"""`aortc check` on the example files, and its audit of this machine."""

import json
from pathlib import Path

import pytest
from conftest import ROOT, need_aravis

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
