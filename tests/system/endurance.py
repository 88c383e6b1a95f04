"""Pushes tiny frames through a closed loop, and fails if the service's memory grows.

usage: endurance.py PROGRAM [FRAMES]
"""

import itertools
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from running import Service
from udp_bench import FRAME, MATRIX, save_arrays

CONFIG = """\
[service]
socket = control
freeze_ms = 60000
[camera]
driver = file
path = frame.npy
frame_rate = 100000
timeout_ms = 60000
[sensor]
boxes = boxes.npy
[control]
matrix = matrix.npy
leak = 0.5
gain = 0.1
[compute]
engine = cpu
"""
SETTLED_FRAMES = 400_000  # the rings have gone round
MOST_GROWTH_KIB = 1024  # a tenth of a byte a frame


def usage(service):
    """Resident KiB and open files, of the guardian and the loop together."""
    pids = [service.process.pid, service.status()["pid"]]
    texts = [Path(f"/proc/{pid}/status").read_text() for pid in pids]
    resident = sum(int(re.search(r"VmRSS:\s*(\d+)", text)[1]) for text in texts)
    return resident, sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)


def play(service, folder, frames):
    """Each change comes over a connection of its own, as from `aortc ctl`."""
    files = {"control.matrix": "weak", "sensor.dark": "dark", "offset.ncpa": "flat"}
    changes = [(key, folder / f"{name}.npy") for key, name in files.items()]
    changes += [("control.gain", 0.2), ("control.matrix", folder / "matrix.npy")]
    for key, value in itertools.cycle(changes):
        status = service.status()
        assert status["state"] == "closed", status
        if status["frames"] >= frames:
            resident, files = usage(service)
            print(
                f"{status['frames']:>10} frames, generation {status['generation']:>5}: "
                f"{resident} KiB resident, {files} open files",
                flush=True,
            )
            return resident, files
        service.set(key, value)
        time.sleep(0.05)


def main(program, frames=10_000_000):
    with tempfile.TemporaryDirectory(prefix="aortc-", dir="/tmp") as name:
        folder = Path(name)
        save_arrays(folder)
        np.save(folder / "weak.npy", MATRIX / 2)
        np.save(folder / "dark.npy", np.ones(FRAME.shape))
        (folder / "bench.ini").write_text(CONFIG)
        command = [Path(program).resolve(), "run", "bench.ini"]
        service = Service(command, folder / "control", folder / "log", cwd=folder)
        try:
            service.wait_until_ready()
            service.ask("close")
            first = play(service, folder, SETTLED_FRAMES)
            last = play(service, folder, SETTLED_FRAMES + int(frames))
        finally:
            service.finish()
    # The last client's connection may not be closed yet.
    if last[0] > first[0] + MOST_GROWTH_KIB or last[1] > first[1] + 2:
        sys.exit("the service has grown")


if __name__ == "__main__":
    main(*sys.argv[1:])
