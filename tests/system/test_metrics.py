"""`aortc web`'s /metrics, judged by Prometheus's own promtool, and the examples that use it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from calibrating import three_commands
from conftest import ROOT
from dashboard import Dashboard, still_bench
from running import wait_for
from scripting import ELSEWHERE, SIM
from scripting import several as several_devices

EXAMPLES = ROOT / "examples/monitoring"
TOKEN = "0123456789abcdef-_"


@pytest.fixture
def promtool(tmp_path):
    program = shutil.which("promtool", path=Path(sys.prefix) / "bin") or shutil.which("promtool")
    if not program:
        pytest.skip("there is no promtool; run `make setup`")

    def check(*words, text=None):
        done = subprocess.run(
            [program, "check", *words], input=text, capture_output=True, text=True, cwd=tmp_path
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return check


def samples(text):
    pairs = [line.rpartition(" ") for line in text.splitlines() if not line.startswith("#")]
    assert len({name for name, _, _ in pairs}) == len(pairs)
    return {name.removeprefix("aortc_"): float(value) for name, _, value in pairs}


def scrape(web):
    return web.request("/metrics").body.decode()


def test_they_follow_a_service_that_comes_and_goes(service, tmp_path, promtool):
    with Dashboard() as web:
        assert samples(scrape(web)) == {"up": 0}
        running = service(still_bench(tmp_path))
        running.set("control.gain", 0.125)
        running.ask("open")
        running.wait_for_frames(10)
        before, text, after = running.status(), scrape(web), running.status()
        promtool("metrics", text=text)
        seen = samples(text)
        assert before["frames"] <= seen["frames_total"] <= after["frames"]
        assert [name for name in seen if name.startswith("state") and seen[name]] == [
            'state{state="open"}'
        ]
        assert seen['key{key="control.gain"}'] == 0.125 and seen['key{key="trip.divergence"}'] == 1
        slowest_us = 1e6 * seen['latency_seconds{statistic="max"}']
        assert 0.999 * before["latency_us"]["max"] < slowest_us < 1.001 * after["latency_us"]["max"]
        assert seen["light"] == pytest.approx(after["light"]) and seen['slope_rms{sensor=""}'] > 0
        assert "strehl_ratio" not in seen
        running.finish()
        assert samples(scrape(web)) == {"up": 0}


def test_several_silent_cameras_give_no_slopes(service, tmp_path, promtool):
    service(several_devices(tmp_path))
    with Dashboard() as web:
        promtool("metrics", text=(text := scrape(web)))
    assert 'aortc_key{key="sensor.small.threshold"} 0\n' in text and "slope_rms" not in text


def test_a_lasting_token_opens_them_and_nothing_else(aortc, tmp_path):
    with Dashboard() as web:
        for wrong in (None, "Bearer ", f"Bearer {TOKEN}"):
            web.request("/metrics", status=403, Authorization=wrong)
    (tmp_path / "token").write_text(f" {TOKEN}\r\n")
    with Dashboard("--metrics-token", tmp_path / "token") as web:
        web.request("/metrics")
        web.request("/metrics", Authorization=f"Bearer {TOKEN}")
        web.request("/metrics", status=403, Authorization=f"Bearer {TOKEN[:-1]}")
        web.ask("setup", status=403, Authorization=f"Bearer {TOKEN}")
        web.ask("state", {"command": "park"}, 403, Authorization=f"Bearer {TOKEN}")
    for text in ("", "short\n", f"{TOKEN} {TOKEN}", "x" * 256, f"\ufeff{TOKEN}"):
        (tmp_path / "token").write_text(text)
        said = aortc("web", "--port", 0, "--metrics-token", "token", status=2).stderr
        assert "one word of 16 to 255" in said
    assert "No such file" in aortc("web", "--port", 0, "--metrics-token", "no", status=2).stderr


def test_the_examples_are_sound_and_ask_for_what_there_is(promtool, tmp_path):
    (tmp_path / "aortc.token").write_text(TOKEN)
    promtool("config", shutil.copy(EXAMPLES / "prometheus.yml", tmp_path))
    panels = json.loads((EXAMPLES / "grafana.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [{"record": "query", "expr": re.sub(r"\$__\w+", "1m", each)} for each in queries]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool("rules", "--lint=none", "rules.yml")
    names = set(re.findall(r"aortc_(\w+)", " ".join(queries)))
    table = (ROOT / "tools/web/metrics.c").read_text()
    assert len(names) > 10 and names <= set(re.findall(r'^    \{"(\w+)"', table, re.M))


@pytest.mark.slow
def test_the_sky_is_the_statuss_in_base_units(service, calibrate, promtool):
    running = service(SIM, *ELSEWHERE, "compute.engine=cpu", "camera.turbulence=off")
    three_commands(running, calibrate)
    for key, value in dict(turbulence="on", shift_y=0.15, vibration_hz=70, vibration=0.05).items():
        running.set(f"camera.{key}", value)
    running.set("supervisor.tasks", "seeing, registration, vibrations")

    def between_rounds():
        before, text, after = running.status(), scrape(web), running.status()
        sky, at_work = before["sky"], {each["tasks"]["seeing"]["state"] for each in (before, after)}
        known = sky["strehl"] and sky["registration"] and sky["vibrations_hz"] and sky["wind_m_s"]
        return known and at_work == {"running"} and sky == after["sky"] and (sky, text)

    with Dashboard() as web:
        sky, text = wait_for(between_rounds, "the sky's figures")
    promtool("metrics", text=text)
    expected = {
        "r0_meters": sky["r0_m"],
        "seeing_arcseconds": sky["seeing_arcsec"],
        "strehl_ratio": sky["strehl"],
        "residual_meters": sky["residual_nm"] / 1e9,
        "wind_y_meters_per_second": sky["wind_m_s"][1],
        "shift_y_pitches": sky["registration"]["shift"][1],
        "rotation_degrees": sky["registration"]["rotation_deg"],
        'vibration_hertz{line="0"}': sky["vibrations_hz"][0],
        'task_running{task="seeing"}': 1,
    }
    assert {name: samples(text)[name] for name in expected} == pytest.approx(expected, 1e-6, 0)
    assert 'aortc_camera_reading{camera="",reading="strehl"}' in text
