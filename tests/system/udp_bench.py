"""A small bench on UDP, which sends one frame at a time and sees every command."""

import struct
from collections import namedtuple

import numpy as np
from ports import bound_socket, free_port
from running import PATIENCE_S, wait_for

WIDTH, HEIGHT, ACTUATORS = 16, 8, 3
BOXES = np.array([[0, 0, 8, 8], [8, 0, 8, 8]])
MATRIX = np.array([[1, 0, 0, 0], [0, -0.5, 0, 0], [0, 0, 0.25, 0.125]])
FLAT = np.array([0.125, -0.25, 0.0])
PARK = np.array([-0.5, 0.5, 0.25])
GAIN, LEAK = 0.5, 0.1

FRAME = np.zeros((HEIGHT, WIDTH), "<u2")
FRAME[2, 4] = FRAME[5, 10] = 100
SLOPES = np.array([0.5, -1.5, -1.5, 1.5])

Command = namedtuple("Command", "frame count values")


def save_arrays(folder):
    arrays = {"boxes": BOXES, "matrix": MATRIX, "flat": FLAT, "park": PARK, "frame": FRAME}
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)


def configuration(camera_port=9, mirror_port=9):
    return f"""\
[camera]
driver = udp
listen = 127.0.0.1:{camera_port}
width = {WIDTH}
height = {HEIGHT}
timeout_ms = 600000
[sensor]
boxes = boxes.npy
[control]
matrix = matrix.npy
gain = {GAIN}
leak = {LEAK}
[mirror]
driver = udp
address = 127.0.0.1:{mirror_port}
actuators = {ACTUATORS}
min = -2
max = 2
flat = flat.npy
park = park.npy
[compute]
engine = cpu
"""


def pixel_datagram(number, frame):
    """The whole frame in one."""
    pixel_format = ["u1", "<u2", "<f4"].index(frame.dtype) + 1
    header = struct.pack("<4sHHQII", b"AOPX", 1, pixel_format, number, 0, frame.nbytes)
    return header + frame.tobytes()


class UdpBench:
    def __init__(self, folder, start_service):
        save_arrays(folder)
        self.start_service, self.service = start_service, None
        self.mirror = bound_socket()
        self.camera_address = ("127.0.0.1", free_port())
        self.config = configuration(self.camera_address[1], self.mirror.getsockname()[1])
        self.number = 0
        self._last = None

    def start(self, *overrides, **options):
        overrides = ("trip.divergence=off", *overrides)  # its frames do not see the mirror
        self.service = self.start_service(self.config, *overrides, **options)
        return self.service

    def receive(self):
        self.mirror.settimeout(PATIENCE_S)
        return self._read()

    def _read(self):
        """Passes over the repeats of a command."""
        while (arrived := self.mirror.recvfrom(65536)) == self._last:
            pass
        self._last, data = arrived, arrived[0]
        magic, _, _, frame, count, first, total = struct.unpack_from("<4sHHQQII", data)
        assert (magic, first, total) == (b"AODM", 0, ACTUATORS)
        return Command(frame, count, np.frombuffer(data, "<f4", offset=32).astype(float))

    def drain(self):
        """The commands that have arrived. On loopback, they have once they are sent."""
        self.mirror.setblocking(False)
        commands = []
        try:
            while True:
                commands.append(self._read())
        except BlockingIOError:
            return commands

    def send_frame(self, frame=FRAME):
        self.number += 1
        self.mirror.sendto(pixel_datagram(self.number, frame), self.camera_address)

    def show(self):
        """Sends a frame, and returns once the service has used it."""
        used = self.service.status()["frames"]
        self.send_frame()
        wait_for(lambda: self.service.status()["frames"] > used, "the frame to be used")

    def step(self):
        """Sends a frame, and returns the command that answers it."""
        self.show()
        while (command := self.receive()).frame != self.number:
            pass
        return command.values
