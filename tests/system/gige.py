"""The simulated bench behind Aravis's fake camera, and the service that reads it."""

import contextlib
import json
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from astropy.io import fits
from genicam_camera import GenicamCamera
from running import wait_for

RECEIVERS = pytest.mark.parametrize("receiver", ["aravis", "direct"])
SIDE, ACTUATORS, SLOPES = 48, 21, 24
CONFIG = f"""\
[service]
calibration = calibration
[camera]
driver = aravis
address = 127.0.0.1
pixel_format = Mono16
frame_rate = 200
timeout_ms = 600000
[sensor]
grid = 4
grid_pitch = 8
threshold = 3
[control]
gain = 0.4
leak = 0.01
[trip]
divergence = off
damaged_frames = 0
[mirror]
driver = udp
address = 127.0.0.1:50002
actuators = {ACTUATORS}
min = -1
max = 1
[compute]
engine = cpu
"""


class FakeCamera:
    """tests/programs/gige_camera.c"""

    def __init__(self, program, network, options, sim):
        self.process = subprocess.Popen(
            [program, "--sim", sim, *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=network.enter,
        )
        assert self.process.stdout.readline(), "the camera did not start"

    def tell(self, line=""):
        """Returns the residual of the last hundred frames."""
        print(line, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())["residual_nm"]

    @contextlib.contextmanager
    def in_lockstep(self):
        """It waits out a stall of the service, whose backlog would be steered by stale frames.

        Each frame that gets no answer is a long wait, so this is not for losses or trips.
        """
        self.tell("lockstep=on")
        yield
        self.tell("lockstep=off")

    def unplug(self):
        if self.process.returncode is None:
            assert self.process.poll() is None, "the camera has ended by itself"
            self.process.kill()
            self.process.communicate()


class Feed:
    """Sends the stream in place of a camera that waits for a trigger."""

    def __init__(self, service, sender, options):
        self.service, self.socket, self.options, self.block = service, sender, options, 0
        self.address = "127.0.0.1", int(readings(service)["stream_port"])

    def send(self, data, mistreat=list):
        self.block = self.block % 65535 + 1
        for packet in mistreat(stream_packets(self.block, data=data, **self.options)):
            self.socket.sendto(packet, self.address)

    def show(self, data, mistreat=list):
        """Returns once the service has used a frame."""
        used = self.service.status()["frames"]
        self.send(data, mistreat)
        wait_for(lambda: self.service.status()["frames"] > used, "the frame to be used")


class Gige:
    def __init__(self, build, network, folder, start_service):
        self.build, self.network, self.folder = build, network, folder
        self.start_service, self.endings = start_service, contextlib.ExitStack()

    def camera(self, *options, sim="lenslets=4 diameter=0.8 obscuration=0"):
        program = self.build / "tests" / "programs" / "gige_camera"
        camera = FakeCamera(program, self.network, options, sim)
        self.endings.callback(camera.unplug)
        return camera

    def stand_in(self, **features):
        camera = GenicamCamera(self.network.socket(port=3956), features)
        self.endings.callback(camera.unplug)
        return camera

    def film(self, feed, data):
        """Two frames' pixels, as the service records them."""
        path = self.folder / "film.fits"
        path.unlink(missing_ok=True)
        options = ["--frames", "2", "--pixels", "--out", path]
        with ThreadPoolExecutor() as pool:
            recording = pool.submit(self.aortc, "record", *options)
            wait_for(lambda: feed.show(data) or recording.done(), "the recording")
            recording.result()
        return np.array(fits.getdata(path, "PIXELS"))

    def config(self, without=()):
        lines = CONFIG.splitlines(keepends=True)
        return "".join(line for line in lines if not line.startswith(tuple(without)))

    def service(self, *overrides, without=(), **options):
        """Returns once the service reads the stream. Overrides are of [camera] unless they say."""
        overrides = [each if "." in each.split("=")[0] else f"camera.{each}" for each in overrides]
        running = self.start_service(
            self.config(without), *overrides, preexec_fn=self.network.enter, **options
        )
        self.endings.callback(running.finish)  # while its camera is still there
        wait_for(lambda: readings(running)["connected"], "the stream")
        return running

    def aortc(self, *arguments, status=0):
        """For commands that use the network themselves."""
        done = subprocess.run(
            [self.build / "aortc", *arguments],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
            preexec_fn=self.network.enter,
        )
        assert done.returncode == status, done.stderr
        return done

    def feed(self, service, width, height, **options):
        sender = self.endings.enter_context(self.network.socket())
        return Feed(service, sender, dict(code=0x01080001, width=width, height=height) | options)

    def idle_matrix(self):
        """An override with which the loop closes and corrects nothing."""
        np.save(self.folder / "zeros.npy", np.zeros((ACTUATORS, SLOPES)))
        return "control.matrix=zeros.npy"


def readings(service):
    return service.status()["readings"]


def wait_for_problem(service, words, meanwhile=lambda: None):
    """Returns the problem, once it has these words and is in the log too."""

    def problem():
        meanwhile()
        text = service.status()["notes"].get("problem", "")
        return words in text and text

    text = wait_for(problem, f"the problem '{words}'")
    wait_for(lambda: text in service.log, "the problem in the log")
    return text


def stream_packets(
    block, code, width, height, data, padding=0, size=1400, extended=False, payload_type=1
):
    """A frame's leader, payloads and trailer. `size` counts the IP and UDP headers."""

    def packet(kind, index, body):
        if extended:
            return struct.pack(">HHB3xQI", 0, 0, 0x80 | kind, block, index) + body
        return struct.pack(">HHI", 0, block, kind << 24 | index) + body

    step = size - 28 - len(packet(3, 0, b""))
    pieces = [data[start : start + step] for start in range(0, len(data), step)]
    leader = struct.pack(">HHQIIIIIHH", 0, payload_type, 0, code, width, height, 0, 0, padding, 0)
    return [
        packet(1, 0, leader[:12] if payload_type == 4 else leader),
        *(packet(3, index, piece) for index, piece in enumerate(pieces, 1)),
        packet(2, len(pieces) + 1, struct.pack(">II", payload_type, height)),
    ]
