"""A drill: the real service between a troubled camera and the fake mirror.

A scenario brings the service to a phase and strikes a blow. run_drill() then checks both promises,
and that the next start works.
"""

import contextlib
import ctypes
import itertools
import mmap
import os
import resource
import select
import signal
import subprocess
import warnings
import zlib
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD
from drill_limits import FAR_STEPS, RandomLimits
from fake_mirror import FakeMirror
from running import PATIENCE_S, Service, wait_for

TROUBLES = ["none", "silent", "unplugged", "hung", "dark", "damaged", "some_wild", "all_wild"]
DEEDS = ["kill", "stop", "segfault", "abort", "hang", "fail", "signal guardian"]
MOMENTS = ["before_transmitting", "after_transmitting"]
PLUGINS = BUILD / "tests" / "plugins"
NEVER_MS = 600_000
ATTEMPTS = 4


class Script(ctypes.Structure):
    """Shared with tests/plugins/drill_mirror.c."""

    _fields_ = [
        *(
            (name, ctypes.c_int)
            for name in ("countdown", "deed", "after_transmitting", "signal", "failures", "struck")
        ),
        ("command", ctypes.c_float * 64),
    ]


class Void(Exception):
    """The machine spoiled the drill, so it shows nothing either way."""


def child_of(parent):
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(path.read_bytes().rpartition(b")")[2].split()[1]) == parent:
                return int(path.parent.name)
    raise AssertionError("the service has no child")


class Drill:
    def __init__(self, folder, socket_path, seed, stack):
        self.folder, self.socket_path, self.stack = folder, socket_path, stack
        self.rng = rng = np.random.default_rng(seed)
        self.limits = RandomLimits(rng)
        self.mirror = stack.enter_context(FakeMirror(self.limits.rules()))
        with open(folder / "script", "w+b") as file:
            file.truncate(ctypes.sizeof(Script))
            self.script = Script.from_buffer(mmap.mmap(file.fileno(), 0))
        self.services, self.struck, self.may_freeze_early = [], False, False
        self.keys = {
            "service.freeze_ms": NEVER_MS,
            "service.records_mb": 1,
            "camera.driver": PLUGINS / "drill_camera.so",
            "camera.seed": rng.integers(10**9),
            "camera.period_us": rng.integers(200, 1000),
            "camera.timeout_ms": NEVER_MS,
            "sensor.boxes": np.array([[x, y, 8, 8] for y in (0, 8) for x in range(0, 32, 8)]),
            "control.matrix": self.limits.matrix(),
            "mirror.ramp_ms": rng.uniform(0.05, 0.5),
            **self.limits.keys(),
            "trip.saturation_fraction": 0,
            "trip.divergence": "off",  # its camera does not see the mirror
            "compute.engine": "cpu",
            "compute.timeout_ms": NEVER_MS,
        }

    @property
    def service(self):
        return self.services[-1]

    def save(self, name, array):
        np.save(self.folder / f"{name}.npy", array)
        return self.folder / f"{name}.npy"

    def write_configuration(self, keys):
        sections = {}
        for name, value in keys.items():
            section, key = name.split(".")
            text = self.save(name, value) if isinstance(value, np.ndarray) else value
            sections.setdefault(section, [f"[{section}]"]).append(f"{key} = {text}")
        path = self.folder / "drill.ini"
        path.write_text("".join(line + "\n" for lines in sections.values() for line in lines))
        return path

    def mirror_keys(self, scripted):
        if not scripted:
            return {"mirror.driver": "udp", "mirror.address": f"127.0.0.1:{self.mirror.port}"}
        return {
            "mirror.driver": PLUGINS / "drill_mirror.so",
            "mirror.port": self.mirror.port,
            "mirror.script": self.folder / "script",
        }

    def launch(self, keys):
        """In a process group of its own, which is all that the drill ever signals."""
        command = [BUILD / "aortc", "run", self.write_configuration(self.keys | keys)]
        log = self.folder / f"service-{len(self.services)}.log"
        options = {"cwd": self.folder, "start_new_session": True}
        self.services.append(Service(command, self.socket_path, log, **options))
        self.stack.callback(self.service.process.wait)
        self.stack.callback(self.service.process.kill)

    def start(self, scripted=False, freezes=False):
        """`scripted` is for blows within a send; `freezes` for those that the guardian must see."""
        keys = self.mirror_keys(scripted)
        if freezes:
            keys["service.freeze_ms"] = self.rng.integers(200, 300)
            self.may_freeze_early = True
        self.launch(keys)
        self.service.wait_until_ready()
        pid = child_of(self.service.process.pid)
        resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
        self.loop = os.pidfd_open(pid)  # which, unlike the number, never means another process
        self.stack.callback(self.end_loop, self.loop)

    @staticmethod
    def end_loop(loop):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(loop, signal.SIGKILL)
        os.close(loop)

    def look(self):
        """The fake mirror's report. Every look checks the first promise."""
        report = self.mirror.report()
        # A takeover leaves one gap in the count if the loop died before it transmitted.
        if report["dropped"] or report["gaps"] > (self.struck or self.script.struck):
            raise Void(f"commands did not reach the fake mirror: {report}")
        assert not report["breaches"], f"a command broke a limit: {report['breaches']}"
        return report

    def distance(self):
        return self.limits.steps_from_park(self.look()["shape"])

    def wait_until(self, condition, what):
        """For a condition that a service which has ended can never meet."""

        def met():
            ended = self.service.process.poll() is not None
            result = condition()
            assert result or not ended, f"the service ended before {what}"
            return result

        return wait_for(met, what)

    def wait_for_commands(self, count):
        goal = self.look()["commands"] + count
        self.wait_until(lambda: self.look()["commands"] >= goal, f"{count} commands")

    def wait_until_far(self):
        self.wait_until(lambda: self.distance() >= FAR_STEPS, "the mirror is far from its park")

    def drive(self, request="close"):
        """For a random time: the mirror may still be moving at full steps, or be at its limits."""
        if request == "open" or self.rng.random() < 0.3:
            self.service.set("offset.drill", self.save("offset", self.limits.shape(-1.5, 1.5)))
        self.service.ask(request)
        self.wait_for_commands(self.rng.integers(15, 150))
        self.wait_until_far()

    def trouble(self, name):
        """Returns once the camera has it."""

        def reads():
            return self.service.status()["readings"]["troubled_reads"]

        before = reads()
        self.service.set("camera.trouble", TROUBLES.index(name))
        if name == "hung":
            self.struck = True
        elif name != "none":
            self.wait_until(lambda: reads() > before, "the camera's trouble")

    def drive_and_pause(self):
        """Nothing more is sent until the next request. Returns the steps from the park shape."""

        def quiet():
            status = self.service.status()
            return status["frames"] + status["frames_skipped"] == status["readings"]["frames"]

        self.drive()
        self.trouble("silent")
        self.wait_until(quiet, "the last frame is answered")
        assert self.distance() >= FAR_STEPS / 2
        return self.distance()

    def change_park(self):
        self.limits.park = self.keys["mirror.park"] = self.limits.other_park
        self.service.set("mirror.park", self.save("other", self.limits.park))

    def arm(self, deed, send, moment, number=0, failures=0):
        """The blow falls in that send from now, counting from 1."""
        script = self.script
        script.deed, script.after_transmitting = DEEDS.index(deed), MOMENTS.index(moment)
        script.signal, script.failures = number, failures
        script.countdown = send

    def wait_for_blow(self):
        """Returns how many steps from the park shape the command in that send was."""
        self.wait_until(lambda: self.script.struck, "the blow")
        self.struck = True
        return self.limits.steps_from_park(self.script.command)

    def send_signal(self, whom, number):
        assert self.service.process.poll() is None, "the service ended before the blow"
        if whom == "loop":
            signal.pidfd_send_signal(self.loop, number)
        else:
            (os.killpg if whom == "both" else os.kill)(self.service.process.pid, number)
        self.struck = True

    def check_parked(self):
        distance = self.distance()
        assert distance == 0, f"the mirror is {distance} steps from its park shape"

    def wait_for_loop_to_end(self):
        assert select.select([self.loop], [], [], PATIENCE_S)[0], "the loop's process lives on"

    def expect_end(self, status):
        """Both processes end by themselves, and leave the mirror parked."""
        assert self.service.wait() == status, f"it ended with {self.service.wait()}"
        self.wait_for_loop_to_end()
        self.check_parked()

    def stop(self):
        self.service.ask("stop")
        self.expect_end(0)

    def start_again(self):
        self.may_freeze_early = False
        self.start()
        assert self.service.status()["state"] == "idle"
        self.service.ask("close")
        self.wait_for_commands(3)
        self.stop()

    def froze_early(self):
        if not self.may_freeze_early or self.struck or self.script.struck:
            return False
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.service.wait()  # the guardian parks before it gives its reason
        return "freeze_ms" in self.service.log


def attempt(scenario, case, drill):
    try:
        scenario(drill, **case)
        drill.start_again()
    except Exception as failure:
        print(*(service.log for service in drill.services), sep="\n")
        if drill.froze_early():
            raise Void("the machine stalled for longer than service.freeze_ms") from failure
        raise


def run_drill(scenario, case, name, folder, socket_path):
    """Only a void drill runs again, and not for ever."""
    campaign = int(os.environ.get("AORTC_DRILL_SEED", 0))
    seed = [campaign, zlib.crc32(name.encode())]
    print(f"seed {seed}; to repeat it, run {name} with AORTC_DRILL_SEED={campaign}")
    for number in range(1, ATTEMPTS + 1):
        (own := folder / str(number)).mkdir()
        try:
            with contextlib.ExitStack() as stack:
                return attempt(scenario, case, Drill(own, socket_path, seed, stack))
        except Void as void:
            if number == ATTEMPTS:
                raise
            warnings.warn(f"void, and run again: {void}", stacklevel=1)


def drills(repeats, quick=None, **choices):
    """Makes a test of a scenario, which runs `repeats` times for each combination of its choices.

    The drill whose id is `quick` also runs under the sanitizers.
    """
    cases = []
    for *values, repeat in itertools.product(*choices.values(), range(repeats)):
        name = "-".join([*values, str(repeat)])
        marks = [] if name == quick else [pytest.mark.slow]
        cases.append(pytest.param(dict(zip(choices, values, strict=True)), id=name, marks=marks))
    assert quick is None or quick in [case.id for case in cases]

    def make_test(scenario):
        @pytest.mark.parametrize("case", cases)
        def test(case, request, tmp_path, socket_path):
            run_drill(scenario, case, request.node.name, tmp_path, socket_path)

        return test

    return make_test
