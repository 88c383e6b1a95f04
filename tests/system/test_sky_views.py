"""What the dashboard and `aortc top` show of a simulated night."""

# ruff: noqa: F811
import shutil

import pytest
from calibrating import three_commands
from conftest import ROOT
from dashboard import Dashboard
from running import wait_for
from test_top import top  # noqa: F401
from test_web_page import chromium, page, pixels  # noqa: F401

pytestmark = pytest.mark.slow


def test_both_show_the_sky_the_drift_the_line_and_the_tasks(
    page, top, service, calibrate, tmp_path
):
    config = shutil.copy(ROOT / "config/examples/sim.ini", tmp_path)
    running = service(
        config, "compute.engine=cpu", "camera.turbulence=off", "camera.timeout_ms=60000"
    )
    three_commands(running, calibrate)
    for key, value in dict(turbulence="on", shift_y=0.15, vibration_hz=70, vibration=0.05).items():
        running.set(f"camera.{key}", value)
    running.set("supervisor.tasks", "seeing, registration, vibrations")
    top.see("CLOSED")
    top.type("s")
    top.see("r0 1", "tilt power", " ^ ", "Strehl  ", " + ", "registration, running")
    with Dashboard() as web:
        page.open(web.url)
        page.click("#view-sky")
        page.wait_for_text("#figures", r"(?s)r0\s+1\d\.\d cm.*0\.1[3-7] pitch.*\s(69|70)\S* Hz")
        page.wait_for_text("#supervisor", r"registration\s+running\s+.*shift")
        for panel in ("quality", "seeing", "wind", "registration", "drift", "spectrum"):
            wait_for(lambda: pixels(page, panel) > 20, panel)  # noqa: B023
        assert page.complaints() == []
