"""The service on the outside bench `night`, where things drift and the truth is on show.

    with NightBench(folder, "pyramid", "supervisor.tasks=all") as bench:
        bench.begin(seed=2, **scenario("drift").settings)
        bench.run(3000)
        print(bench.strehl(1000), bench.sky.truth(), bench.service.status()["sky"])

Frames are made only within `run`, `run_until` and `aortc`, so a test is in full control of time.
night_run.py is the same from the command line.
"""

import collections
import contextlib
import fcntl
import functools
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.io import fits
from conftest import BUILD, FREEZE_MS, SHARED
from ports import bound_socket, free_port
from running import PATIENCE_S, Service, process_state, settings
from threadpoolctl import threadpool_limits

from aortc._ring import Ring

SENSORS = {"shack-hartmann": "NightShackHartmann", "pyramid": "NightPyramid"}
DELAY = 2
CONFIG = """
[service]
freeze_ms = {freeze_ms}
[camera]
driver = udp
listen = 127.0.0.1:{camera_port}
width = {side}
height = {side}
timeout_ms = 600000
[sensor]
type = {sensor}
[mirror]
driver = udp
address = 127.0.0.1:{mirror_port}
actuators = {actuators}
min = -1
max = 1
flat = flat.npy
map = map.npy
[compute]
engine = cpu
"""
FACTS = (
    "control.frame_rate=1000",
    "telescope.diameter_m=2",
    "telescope.obscuration=0.25",
    "mirror.stroke_m=4e-6",
)

Scenario = collections.namedtuple("Scenario", "frames scored settings")
SCENARIOS = ("calm", "drift", "turn", "seeing", "ncpa", "vibration", "night")


def outside(name):
    """A module of the outside bench."""
    if str(SHARED / "optics") not in sys.path:
        sys.path.append(str(SHARED / "optics"))
    sys.dont_write_bytecode = True
    return importlib.import_module(name)


def scenario(name):
    ramp, line = outside("night").ramp, outside("night").Line
    drift = dict(
        shift_x=ramp(0, 0.4, 0.5, 4.5),
        shift_y=ramp(0, -0.3, 0.5, 4.5),
        rotation=ramp(0, 3, 0.5, 4.5),
    )
    seeing = dict(r0=ramp(0.14, 0.07, 1, 2))
    lines = [line(47, 120), line(ramp(110, 120, 1, 5), 100, angle=60)]
    weather = dict(r0=ramp(0.14, 0.09, 1, 3), cloud=lambda t: 0 if 2 < t < 2.4 else 1)
    return {
        "calm": Scenario(4000, 2000, {}),
        "drift": Scenario(6000, 1000, drift),
        "turn": Scenario(4000, 3600, dict(rotation=ramp(0, 360, 0.4, 4), tell_every=5)),
        "seeing": Scenario(5000, 2000, seeing),
        "ncpa": Scenario(5000, 2000, dict(seeing, ncpa_nm=100)),
        "vibration": Scenario(5000, 3000, dict(lines=lines)),
        "night": Scenario(7500, 1500, dict(drift, **weather, lines=lines[:1])),
    }[name]


@functools.cache
def optics(sensor):
    return getattr(outside("night"), SENSORS[sensor])()


class NightBench:
    """`sky` is night.py's bench, and `service` the running service, in `folder`.

    The calibration on a source is kept beside the program, and is made again once `make clean` or
    `recalibrate` has removed it. With `calibrated=False` there is none.
    """

    def __init__(self, folder, sensor, *overrides, facts=FACTS, calibrated=True):
        self.folder, self.sensor, self.calibrated = Path(folder), sensor, calibrated
        self.overrides = (*facts, *overrides)
        self.patient = True  # the bench stands still while the supervisor has work
        self.tell_every = 0  # frames, after which the service is told the mirror's rotation
        self.number, self._driven, self._tasks = 0, False, None
        self._late = (0, 0)  # a frame, and how often it has been waited for

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(threadpool_limits(1))
            if self.calibrated:
                shutil.copytree(self._calibration(), self.folder / "calibration", symlinks=True)
            self.sky = optics(self.sensor)
            self.sky.restart(seed=1)
            self.sky.turbulence, self.sky.ncpa_opd, self.sky.stuck = False, 0.0, {}
            self.command = np.zeros(self.sky.n_act)
            self._in_flight = collections.deque([self.command] * DELAY)
            self._mirror, self._camera_port = stack.enter_context(bound_socket()), free_port()
            sockets = stack.enter_context(tempfile.TemporaryDirectory(prefix="aortc-", dir="/tmp"))
            self._start(Path(sockets) / "aortc.sock")
            stack.callback(self.service.finish)
            self.service.wait_until_ready()
            self._endings = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._endings.close()

    @staticmethod
    def recalibrate():
        shutil.rmtree(BUILD / "night", ignore_errors=True)

    def _calibration(self):
        kept = BUILD / "night" / self.sensor
        kept.parent.mkdir(exist_ok=True)
        with open(kept.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not kept.exists():
                with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
                    with NightBench(folder, self.sensor, calibrated=False) as bench:
                        bench.calibrate_dark()
                        bench.aortc("calibrate", "all")
                    Path(folder, "calibration").rename(kept)
        return kept

    def _start(self, socket):
        np.save(self.folder / "flat.npy", self.command)
        np.save(self.folder / "map.npy", self.sky.act_mask.astype("u1"))
        config = CONFIG.format(
            freeze_ms=FREEZE_MS,
            camera_port=self._camera_port,
            mirror_port=self._mirror.getsockname()[1],
            side=self.sky.shape[0],
            sensor=self.sensor,
            actuators=self.sky.n_act,
        )
        (self.folder / "night.ini").write_text(config)
        environment = dict(os.environ, AORTC_SOCKET=str(socket), OPENBLAS_NUM_THREADS="1")
        self._place = dict(cwd=self.folder, env=environment)
        command = [BUILD / "aortc", "run", "night.ini", *settings(*self.overrides)]
        self.service = Service(command, socket, self.folder / "service.log", **self._place)

    def aortc(self, *arguments, status=0):
        """Runs a command, with frames going by while it waits, and gives what it printed."""
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            command = [BUILD / "aortc", *map(str, arguments)]
            with subprocess.Popen(command, stdout=out, stderr=err, **self._place) as process:
                try:
                    while process.poll() is None:
                        if process_state(process.pid) == "R":  # as for the tasks
                            time.sleep(0.001)
                        else:
                            self._frame()
                finally:
                    process.kill()
            out.seek(0), err.seek(0)
            done = subprocess.CompletedProcess(command, process.returncode, out.read(), err.read())
        assert done.returncode == status, done.stderr
        return done

    def calibrate_dark(self):
        flux, self.sky.flux = self.sky.flux, 0
        self.aortc("calibrate", "dark")
        self.sky.flux = flux
        self.run(2)

    def begin(self, seed=1, ncpa_nm=0, close=True, tell_every=0, **settings):
        """Starts a night at time 0, with night.py's settings, and closes the loop."""
        self.sky.restart(seed=seed, **settings)
        self.tell_every = tell_every
        if ncpa_nm:
            self._offset_ncpa(ncpa_nm)
        self.sky.turbulence, self.first = True, self.number + 1
        if close:
            self.service.ask("close")
            self._driven = True

    def _offset_ncpa(self, nm):
        """An error of modes 5 to 34 in the science path, and the offsets that cancel it."""
        modes = fits.getdata(self.folder / self.service.get("control.modes"))
        shape = modes[:, 5:35] @ np.random.default_rng(5).normal(size=30)
        self.sky.set_ncpa(shape)
        shape *= nm * 1e-9 / self.sky.ncpa_opd[self.sky.pupil > 0.5].std()
        self.sky.set_ncpa(shape)
        matrix = fits.getdata(self.folder / self.service.get("control.interaction"))
        np.save(self.folder / "ncpa.npy", (matrix @ shape).astype("f4"))
        self.service.set("sensor.slope_offsets", self.folder / "ncpa.npy")

    def run(self, frames):
        for _ in range(frames):
            self._frame()
            if self.tell_every and self.number % self.tell_every == 0:
                self.service.set("mirror.rotation_deg", self.sky.log[-1]["rotation"])
            if self.patient:
                self._wait_for_tasks()

    def run_until(self, condition, frames):
        """Gives the first true `condition(status)`, and fails after so many frames."""
        for _ in range(0, frames, 25):
            self.run(25)
            if result := condition(status := self.service.status()):
                return result
        raise AssertionError(f"not within {frames} frames: {status['sky']} {status['tasks']}")

    def strehl(self, frames):
        """The true mean over the last frames."""
        return float(np.mean([each["strehl"] for each in self.sky.log[-frames:]]))

    def _frame(self):
        link = outside("link")
        self.number += 1
        self.sky.step()
        image = self.sky.frame(self._in_flight.popleft())
        link.send_frame(self._mirror, self._camera_port, self.number, image)
        while not self._answered(link) and self._is_driven():
            pass
        self._in_flight.append(self.command)

    def _answered(self, link):
        self._mirror.settimeout(0.1 if self._driven else 0.005)
        with contextlib.suppress(TimeoutError):
            number = 0
            while number < self.number:
                number, self.command = link.read_command(self._mirror)
            self._driven = True
            return True
        return False

    def _is_driven(self):
        """Whether an answer is only late. An idle or parked loop gives none."""
        self._late = (self.number, self._late[1] + 1 if self._late[0] == self.number else 0)
        state = self.service.status()["state"]
        self._driven = state in ("open", "closed", "hold") and self._late[1] < 10
        return self._driven

    def _wait_for_tasks(self):
        """On busy cores the supervisor would fall behind. Without work its threads sleep."""
        if not self._tasks or self.number % 100 == 0:
            status, self._tasks = self.service.status(), []
            wanted = {f"aortc-{name}"[:15] for name in ("history", "tasks", *status["tasks"])}
            for name in Path(f"/proc/{status['pid']}/task").glob("*/comm"):
                with contextlib.suppress(OSError):
                    if name.read_text().strip() in wanted:
                        self._tasks.append(int(name.parent.name))
        deadline = time.monotonic() + PATIENCE_S
        while busy := [thread for thread in self._tasks if process_state(thread) == "R"]:
            assert time.monotonic() < deadline, "a task hangs"
            with contextlib.suppress(PermissionError):
                os.setpriority(os.PRIO_PROCESS, busy[-1], 0)
            time.sleep(0.002)

    def save(self, path):
        """The night's telemetry and truth, and the arrays in use, as an .npz file."""
        ring = Ring("/dev/shm" + self.service.status()["rings"]["records"])
        end = ring.count()
        entries = (ring.copy(i, ring.entry_bytes) for i in range(max(0, end - ring.capacity), end))
        rows = np.array([each for each in entries if each is not None])
        rows = rows[rows[:, :8].copy().view("u8")[:, 0] >= self.first]
        words, values = rows[:, :64].copy().view("u4"), rows[:, 64:].copy().view("f4")
        saved = dict(
            frame=words[:, 0] - self.first,
            generation=words[:, 2],
            state=words[:, 11],
            slopes=values[:, : ring.slopes],
            commands=values[:, ring.slopes :][:, : ring.actuators],
        )
        for key in self.sky.log[0]:
            with contextlib.suppress(ValueError):  # a setting whose shape changed
                saved[f"true_{key}"] = np.array([each[key] for each in self.sky.log])
        for key in ("control.interaction", "control.matrix", "control.modes", "sensor.boxes"):
            if name := self.service.get(key):
                saved[key.split(".")[1]] = fits.getdata(self.folder / name).astype("f4")
        np.savez(path, map=self.sky.act_mask, **saved)
