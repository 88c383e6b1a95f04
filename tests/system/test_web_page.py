"""The page in headless Chromium, used as an operator would."""

import os
import shutil
import time

import pytest
from browser import ENTER, RIGHT, SELECT_ALL, TAB, Browser
from conftest import ROOT
from dashboard import NAMED_CAMERA, Dashboard, still_bench
from running import wait_for

pytestmark = pytest.mark.slow

MARKUP = "<img id=intruder src=icon.svg>"
COUNT_PIXELS = """
    const canvas = document.querySelector(arguments[0] + " canvas");
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const {data} = copy.getImageData(0, 0, canvas.width, canvas.height);
    let coloured = 0, red = 0;
    for (let i = 0; i < data.length; i += 4) {
        const r = data[i], g = data[i + 1], b = data[i + 2], alpha = data[i + 3];
        coloured += alpha > 128 && Math.max(r, g, b) - Math.min(r, g, b) > 60;
        red += r === 255 && g === 48 && b === 48;
    }
    return {coloured, red};"""
PANELS = [
    "sensor",
    "slopes",
    "light",
    "mirror",
    "science",
    "residual",
    "modes",
    "spectrum",
    "latency",
]


@pytest.fixture(scope="module")
def chromium():
    if not shutil.which("chromedriver"):
        pytest.skip("chromium-driver is not installed")
    with Browser(1280, 720) as browser:
        yield browser


@pytest.fixture
def page(chromium):
    chromium.complaints()
    yield chromium
    chromium.open("about:blank")


def pixels(page, panel, kind="coloured"):
    return page.run(COUNT_PIXELS, f"#{panel}")[kind]


def switch(page, running, key, on):
    page.click("#tab-keys")
    page.click(f'[id="key-{key}"]')
    wait_for(lambda: running.get(key) is on, key)


def calibrate(page, step):
    page.click("#tab-calibrate")
    page.click(f"#task-{step} button")
    outcome = page.wait_for_text("#calibrate-job .heading", rf"^{step}\s+(done|failed)")[1]
    assert outcome == "done", page.text("#calibrate-job")


def test_an_evening_on_the_simulator(page, service, tmp_path):
    config = shutil.copy(ROOT / "config/examples/sim.ini", tmp_path)
    settings = ("compute.engine=cpu", "camera.timeout_ms=60000")
    running = service(config, *settings)
    with Dashboard() as web:
        page.open(web.url)
        page.wait_for_text("#state", "IDLE")
        assert web.token not in page.run("return location.href")
        switch(page, running, "camera.light", False)
        calibrate(page, "dark")
        switch(page, running, "camera.light", True)
        switch(page, running, "camera.turbulence", False)
        calibrate(page, "spots")
        wait_for(lambda: page.run("return document.querySelector('.job img').naturalWidth"))
        calibrate(page, "all")
        assert "condition" in page.text("#calibrate-job")
        switch(page, running, "camera.turbulence", True)

        page.type("#close", ENTER)
        page.wait_for_text("#state", "CLOSED")
        page.wait_for_text("#strehl", r"Strehl 0\.[789]")
        for panel in PANELS:
            wait_for(lambda: pixels(page, panel) > 20, panel)  # noqa: B023
        assert page.text("#guess") == "layout guessed"
        page.type('[id="knob-control.gain"]', SELECT_ALL + "0.3" + ENTER)
        wait_for(lambda: running.get("control.gain") == 0.3, "the gain")
        running.set("control.leak", 0.02)
        page.wait_for_text('[id="knob-control.leak"]', r"^0\.02$")

        page.click("#tab-record")
        page.click("#task-record button")
        page.wait_for_text("#recordings", r"recording-.*\.fits")

        switch(page, running, "camera.light", False)
        page.wait_for_text("#state", "FAULT")
        assert page.text("#reason").startswith(running.status()["fault"])
        page.click("#reset")
        page.wait_for_text("#state", "PARKED")
        assert page.complaints() == []

        running.finish()
        page.wait_for_text("#state", "NO SERVICE")
        assert [pixels(page, panel) for panel in PANELS] == [0] * len(PANELS)
        assert page.run("return document.getElementById('record-job').hidden")
        assert page.run("return document.getElementById('recordings').childElementCount") == 0
        assert set(
            page.run("return [...document.querySelectorAll('#counters dd')].map(d => d.innerText)")
        ) == {"–"}
        service(config, *settings)
        page.wait_for_text("#state", "IDLE")
        page.click("#close")
        page.wait_for_text("#strehl", r"Strehl 0\.[789]")
    page.wait_for_text("#state", "NO CONNECTION")
    with Dashboard(port=web.port) as restarted:
        page.wait_for_text("#state", "NO ACCESS")
        assert page.text("#no-token") and pixels(page, "sensor") == 0
        assert page.run("return document.getElementById('open').disabled")
        page.open(restarted.url)
        page.wait_for_text("#state", "CLOSED")
        assert not page.text("#no-token")


def test_park_passes_downloads_that_fill_the_browsers_connections(page, service, tmp_path):
    running = service(still_bench(tmp_path))
    with open(tmp_path / "calibration/large", "wb") as large:
        large.truncate(1 << 36)
    running.ask("open")
    with Dashboard() as web:
        page.open(web.url)
        page.wait_for_text("#state", "OPEN")
        page.run(
            """window.held = [];
            for (let i = 0; i < 12; i++)
                fetch(arguments[0] + i, {cache: "no-store"}).then((reply) => held.push(reply))""",
            f"api/file?path=large&token={web.token}&copy=",
        )
        wait_for(lambda: page.run("return held.length") == 6, "six downloads")
        page.click("#park")
        wait_for(lambda: running.status()["state"] == "parked", "the mirror to be parked")
        assert page.run("return held.length") == 6
        page.open("about:blank")


def test_markup_stays_text_and_the_keyboard_reads_a_pixel(page, service, tmp_path):
    untripped = "trip.saturation_fraction=0", "trip.divergence=off"
    running = service(still_bench(tmp_path, NAMED_CAMERA), *untripped)
    for path in (f"{MARKUP}/{MARKUP}.fits", f"recording-{MARKUP}"):
        (tmp_path / "calibration" / path).parent.mkdir(exist_ok=True)
        (tmp_path / "calibration" / path).touch()
    with Dashboard(env={**os.environ, "AORTC_CHART_JS": str(tmp_path / "absent.js")}) as web:
        page.open(web.url)
        page.wait_for_text("#no-charts", "apt install libjs-chart.js")
        page.wait_for_text("#sensor .readout", "none saturated")
        page.type("#sensor canvas", 2 * RIGHT + "\ue015+")
        page.wait_for_text("#sensor .readout", "^x 10, y 5: 100 counts, in box 1$")
        assert pixels(page, "sensor", "red") == pixels(page, "mirror", "red") == 0
        running.set("camera.saturation", 100)
        running.ask("close")
        page.wait_for_text("#mirror .readout", r"\d clipped")
        wait_for(lambda: pixels(page, "sensor", "red") and pixels(page, "mirror", "red"))
        running.ask("open")

        page.type("#tab-calibrate", RIGHT)
        page.wait_for_text('[for="key-camera.label"]', MARKUP)
        page.type('[id="key-control.gain"]', SELECT_ALL + "1.5" + TAB)
        page.wait_for_text('[id="key-control.gain"]', r"^0\.4$")
        page.type('[id="key-camera.label"]', "!" + ENTER)
        page.wait_for_text("#refusal", f"refused {MARKUP}!")
        shutil.copy(tmp_path / "flat.npy", tmp_path / "calibration")
        page.type("#offset-name", "focus" + TAB + "flat.npy" + ENTER)
        page.wait_for_text('[id="key-offset.focus"]', r"^flat\.npy$")
        page.click("#tab-record")
        page.wait_for_text("#recordings", MARKUP)
        page.click("#tab-sets")
        page.wait_for_text("#set-list", MARKUP)
        page.click("#tab-events")
        page.wait_for_text("#event-list", r"(?s)offset\.focus = .*aortc web.*now open.*listening")
        running.set("offset.focus", shutil.copy(tmp_path / "flat.npy", tmp_path / f"{MARKUP}.npy"))
        page.wait_for_text("#event-list li", f"{MARKUP}.npy")
        when = time.gmtime(running.status()["events"][-1]["time"])
        page.wait_for_text("#event-list li", time.strftime("%H:%M:%S UTC", when))
        page.click("#tab-calibrate")
        page.click("#task-dark summary")
        page.type("#task-dark [name=frames]", MARKUP + ENTER)
        page.wait_for_text("#calibrate-job", f'not "{MARKUP}"')
        assert page.run("return document.getElementById('intruder')") is None

        page.type("#task-dark [name=frames]", SELECT_ALL + "1000000" + ENTER)
        page.click("#calibrate-job button")
        page.wait_for_text("#calibrate-job", "cancelled")
        assert running.get("control.gain") == 0.4
