"""A three-actuator mirror of any driver, behind a camera that plays one frame."""

import contextlib
import json
import os
import signal
import threading

import numpy as np

FLAT = np.array([0.25, 0.5, 0.0625])
PARK = np.array([0.5625, 0.25, 0.25])
STEP = 0.0625


def write_bench(folder, mirror, camera="driver = file\npath = frame.npy\nframe_rate = 200"):
    """The drivers' lines are the INI file's; it returns that file's name."""
    for name, array in {"frame": np.ones((8, 16), "u2"), "flat": FLAT, "park": PARK}.items():
        np.save(folder / f"{name}.npy", array)
    (folder / "bench.ini").write_text(
        f"[camera]\n{camera}\n[compute]\nengine = cpu\n[mirror]\n{mirror}\nactuators = 3\n"
        f"min = 0\nmax = 1\nmax_step = {STEP}\nflat = flat.npy\npark = park.npy\n"
    )
    return "bench.ini"


def outcomes(done):
    """Of `aortc check-driver --json`, by section and rule."""
    rules = json.loads(done.stdout)["rules"]
    return {f"{each['section']} {each['rule']}": each["outcome"] for each in rules}


def assert_keeps_contract(aortc, *arguments):
    found = outcomes(aortc("check-driver", *arguments, "--move", "--json", "--frames", "20"))
    assert found["camera reopen"] == found["mirror send"] == found["mirror reopen"] == "passed"


@contextlib.contextmanager
def feeding(send_frame):
    def feed():
        while not done.wait(0.002):
            send_frame()

    done, feeder = threading.Event(), threading.Thread(target=feed)
    feeder.start()
    try:
        yield
    finally:
        done.set()
        feeder.join()


def crash(service):
    """Kills the loop's process, and waits for the guardian."""
    os.kill(service.status()["pid"], signal.SIGKILL)
    assert service.wait() == 1 and "the mirror is parked" in service.log


def assert_ramped_to_park(commands):
    commands = np.array([PARK, *commands])
    assert np.abs(np.diff(commands, axis=0)).max() <= STEP + 1e-12
    np.testing.assert_allclose(commands[-1], PARK, atol=1e-12)
