"""Runs the demo, and draws its Strehl for the README.   usage: demo_picture.py OUT.png"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import matplotlib.pyplot as plt
from conftest import BUILD, ROOT
from running import Connection

FRAME_RATE = 500
MOMENTS = {
    "state is now closed": "Loop\nclosed",
    "camera.shift_x": "Drift and\nvibration",
    "supervisor.tasks": "Tasks\non",
    "camera.cloud = 1": "Black\ncloud",
}


def watch_demo():
    """Every status that it could catch."""
    statuses = []
    with tempfile.TemporaryDirectory() as folder:
        command = [ROOT / "scripts/demo", BUILD / "aortc"]
        demo = subprocess.Popen(command, env={**os.environ, "TMPDIR": folder})
        while demo.poll() is None:
            for path in Path(folder).glob("*/aortc.sock"):
                with contextlib.suppress(OSError, ValueError), Connection(path) as link:
                    statuses.append(link.ask("status"))
            time.sleep(0.02)
    assert demo.returncode == 0
    return statuses


def first_frame(statuses, text):
    return next(s["frames"] for s in statuses if any(text in e["text"] for e in s["events"]))


def draw(statuses, path):
    start = first_frame(statuses, "state is now closed") - FRAME_RATE
    shown = [each for each in statuses if each["frames"] >= start]
    seconds = [(each["frames"] - start) / FRAME_RATE for each in shown]
    figure, axes = plt.subplots(figsize=(8, 2.6), layout="constrained")
    axes.plot(seconds, [each["readings"]["strehl"] for each in shown], linewidth=2)
    for text, label in MOMENTS.items():
        at = (first_frame(shown, text) - start) / FRAME_RATE
        axes.axvline(at, color="grey", linestyle=":")
        axes.text(at, 1.02, label, ha="center", va="bottom")
    axes.set(xlabel="Simulated seconds", ylabel="Strehl at 1.65 µm", ylim=(0, 1), xmargin=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    draw(watch_demo(), sys.argv[1])
