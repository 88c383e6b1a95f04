"""Measures how often the page is redrawn at the xao size, in headless Chromium on this machine.

.venv/bin/python tests/system/dashboard_rate.py [SCREENSHOT.png]
"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from browser import Browser
from conftest import BUILD, FREEZE_MS
from dashboard import Dashboard
from running import Service

SIDE, BOX, BOXES, ACTUATORS, SECONDS = 240, 6, 1240, 1377, 10
CONFIG = f"""\
[service]
freeze_ms = {FREEZE_MS}
[camera]
driver = file
path = frames.npy
frame_rate = 200
[sensor]
boxes = boxes.npy
threshold = 110
[control]
matrix = matrix.npy
modes = modes.npy
[mirror]
actuators = {ACTUATORS}
"""

# Counts the frames of the screen that bring a new image, and not merely the updates that arrive.
COUNT_PAINTS = """
    const paint = CanvasRenderingContext2D.prototype.putImageData;
    const [side] = arguments;
    let fresh = false;
    CanvasRenderingContext2D.prototype.putImageData = function (image, ...place) {
        fresh = fresh || image.width === side;
        paint.call(this, image, ...place);
    };
    window.paints = 0;
    (function count() {
        window.paints += fresh;
        fresh = false;
        requestAnimationFrame(count);
    })();"""


def save_arrays(folder):
    random = np.random.default_rng(1)
    corners = np.mgrid[:SIDE:BOX, :SIDE:BOX].reshape(2, -1).T
    corners = corners[np.sort(np.argsort(np.hypot(*(corners - (SIDE - BOX) / 2).T))[:BOXES])]
    frames = random.normal(100, 3, (37, SIDE, SIDE))
    for y, x in corners:
        shifts = np.mgrid[:BOX, :BOX] - random.normal(2.5, 0.3, (len(frames), 2, 1, 1))
        frames[:, y : y + BOX, x : x + BOX] += 2000 * np.exp(-(shifts**2).sum(1) / 1.5)
    np.save(folder / "frames.npy", frames.astype("u2"))
    np.save(folder / "boxes.npy", [(x, y, BOX, BOX) for y, x in corners])
    np.save(folder / "matrix.npy", random.normal(0, 5e-4, (ACTUATORS, 2 * BOXES)).astype("f4"))
    np.save(folder / "modes.npy", random.normal(0, 1, (ACTUATORS, 1000)).astype("f4"))


def processor_s(leader):
    """Of a process, and of the session that it may lead."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            if leader in (int(stat.parent.name), int(fields[3])):
                ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def measure(web, page):
    def sample():
        used = [processor_s(each.pid) for each in (web.process, page.driver)]
        return np.array([*page.run("return [paints, performance.now() / 1000]"), *used])

    page.open(web.url)
    page.wait_for_text("#sensor .readout", "counts")
    page.run(COUNT_PAINTS, SIDE)
    time.sleep(3)
    first = sample()
    time.sleep(SECONDS)
    paints, seconds, server, browser = sample() - first
    print(f"{paints / seconds:.1f} new pictures a second")
    print(f"of a core: aortc web {server / seconds:.0%}, the browser {browser / seconds:.0%}")
    print(f"{len(web.request('/api/update').body) / 1000:.0f} kB an update")
    print(f"load average {os.getloadavg()[0]:.1f} on {len(os.sched_getaffinity(0))} cores")


def main():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        save_arrays(folder)
        (folder / "xao.ini").write_text(CONFIG)
        os.environ["AORTC_SOCKET"] = socket = str(folder / "socket")
        service = Service([BUILD / "aortc", "run", folder / "xao.ini"], socket, folder / "log")
        try:
            service.wait_until_ready()
            service.ask("close")
            with Dashboard() as web, Browser() as page:
                measure(web, page)
                if sys.argv[1:]:
                    page.screenshot(Path(sys.argv[1]))
        finally:
            service.finish()


if __name__ == "__main__":
    main()
