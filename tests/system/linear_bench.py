"""A bench whose slopes are exactly linear in the mirror, and the laws that tests try on it."""

import struct

import numpy as np
from law_reference import Law
from ports import bound_socket, free_port
from running import PATIENCE_S
from udp_bench import pixel_datagram

DELAY = 1.6


class Plant:
    """A row of 2 x 2 boxes, a mirror, and modes that are neither square nor orthogonal."""

    def __init__(self, actuators=6, modes=4):
        random = np.random.default_rng(3)
        self.actuators, self.mode_count, self.boxes = actuators, modes, actuators
        self.interaction = random.normal(size=(2 * actuators, actuators)) / actuators**0.5 / 4
        self.matrix = np.linalg.pinv(self.interaction)
        self.modes = np.eye(actuators, modes) * random.uniform(0.5, 2, modes)
        self.modes += random.normal(size=self.modes.shape) * 0.2 / actuators**0.5
        self.flat = random.uniform(-0.1, 0.1, actuators).astype("f4")

    def frame(self, slopes):
        x, y = np.split(slopes, 2)
        across, down = np.stack([0.5 - x, 0.5 + x], 1), np.stack([0.5 - y, 0.5 + y])
        return np.abs(100 * down[:, :, None] * across).reshape(2, -1).astype("<f4")

    def configuration(self, folder, law, limit=100, ports=(9, 9)):
        np.save(folder / "boxes.npy", [[2 * i, 0, 2, 2] for i in range(self.boxes)])
        np.save(folder / "flat.npy", self.flat)
        for name, sign in (("min", -1), ("max", 1)):
            np.save(folder / f"{name}.npy", self.flat + np.float32(sign * limit))
        return f"""\
[camera]
driver = udp
listen = 127.0.0.1:{ports[0]}
width = {2 * self.boxes}
height = 2
timeout_ms = 600000
[sensor]
boxes = boxes.npy
[mirror]
driver = udp
address = 127.0.0.1:{ports[1]}
actuators = {self.actuators}
min = -1000
max = 1000
actuator_min = min.npy
actuator_max = max.npy
flat = flat.npy
[trip]
saturation_fraction = 0
[compute]
engine = cpu
{law.save(folder)}"""

    def law(self, name, **changes):
        """The name begins with the law's."""
        keys = {"modes": self.modes, "interaction": self.interaction, "delay": DELAY}
        return Law(
            name.split()[0], **{"matrix": self.matrix, **keys, **variants(self)[name], **changes}
        )


def variants(plant):
    def actuators(low, high):
        return np.linspace(low, high, plant.actuators)

    def modes(low, high):
        return np.linspace(low, high, plant.mode_count)

    def each_mode(*taps):
        return np.stack(np.broadcast_arrays(*taps), axis=1)[:, None]

    gains = {"mode_gains": modes(1.2, 0.4)}
    leaks = {"mode_leaks": modes(0.002, 0.3)}
    widths = np.resize([0.01, 0, 0.02], plant.mode_count)
    lines = {"vibrations": np.array([[1 / 16, *widths], [0, *0 * widths], [3 / 16, *widths[::-1]]])}
    predictors = each_mode(modes(1.6, 1.2), modes(-0.5, -0.3), modes(-0.1, 0.1), 1, 0, 0)
    return {
        "integrator plain": {},
        "integrator actuators": {
            "actuator_gains": actuators(0.5, 1.2),
            "actuator_leaks": actuators(0.2, 0),
        },
        "integrator modes": gains,
        "modal plain": {**gains, "mode_leaks": modes(0, 0.3)},
        "integrator leaks": leaks,
        "iir leaks": {"proportional": 0.2, "notches": [(62.5, 10, 20)], **gains, **leaks},
        "pol leaks": {"notches": [(62.5, 10, 24)], **leaks},
        "integrator vibrations": lines,
        "modal vibrations": {**lines, **gains, **leaks},
        "iir vibrations": {**lines, "notches": [(125, 5, 20)]},
        "pol vibrations": {**lines, **gains},
        "iir pi": {"proportional": 0.5, **gains},
        "iir lead": {"lead": [150, 300], "gain": 0.25},
        "iir notches": {"notches": [(62.5, 10, 24), (187.5, 12, 15)]},
        "iir typed": {"numerator": [2, -0.4], "denominator": [2, -2.6, 0.6], "gain": 0.25},
        "iir sections": {
            "filter": np.array([[1, -0.2, 0, 1, -1.3, 0.3], [0.7, 0, 0, 1, -0.3, 0.2]])
        },
        "iir each": {
            "filter": each_mode(modes(0.6, 1.1), modes(-0.3, 0.1), 1, modes(-1, -0.8)),
            "notches": [(62.5, 10, 20)],
            **gains,
        },
        "pol plain": {},
        "pol late": {"filter": np.array([0, 1, 1, 0]), "gain": 0.7},
        "pol modes": {"notches": [(62.5, 10, 24)], "lead": [150, 300], **gains},
        "pol predictors": {"filter": predictors, "gain": 1, "leak": 0},
    }


VARIANTS = list(variants(Plant()))


class LinearBench:
    """Runs the service in lockstep over UDP: a frame, then its command."""

    def __init__(self, folder, start_service):
        self.folder, self.start_service, self.service = folder, start_service, None
        self.plant, self.mirror = Plant(), bound_socket()
        self.mirror.settimeout(PATIENCE_S)
        self.camera_address = ("127.0.0.1", free_port())
        self.number, self.slopes = 0, None
        self.shapes = [np.zeros(self.plant.actuators)] * 2  # less the flat, for each frame

    def use(self):
        """The body of a fixture."""
        with self.mirror:
            yield self
            self.service.finish()

    def start(self, law, *overrides, limit=100, request="close", **options):
        ports = self.camera_address[1], self.mirror.getsockname()[1]
        config = self.plant.configuration(self.folder, law, limit, ports)
        self.service = self.start_service(config, *overrides, **options)
        if request:
            self.service.ask(request)
        return self.service

    def set(self, key, value, ok=True):
        if isinstance(value, np.ndarray):
            np.save(self.folder / "live.npy", value)
            value = self.folder / "live.npy"
        return self.service.set(key if "." in key else f"control.{key}", value, ok)

    def answer(self, slopes):
        """The command, less the flat."""
        self.number += 1
        frame = self.plant.frame(slopes)
        self.mirror.sendto(pixel_datagram(self.number, frame), self.camera_address)
        while struct.unpack_from("<Q", data := self.mirror.recv(65536), 8)[0] != self.number:
            pass
        self.slopes = slopes
        self.shapes.append(np.frombuffer(data, "<f4", offset=32).astype(float) - self.plant.flat)
        return self.shapes[-1]

    def miss(self):
        self.number += 1
        self.shapes.append(self.shapes[-1])

    def step(self, disturbance):
        """Returns the residual that the frame showed, as a shape of the mirror."""
        residual = disturbance + (2 - DELAY) * self.shapes[-1] + (DELAY - 1) * self.shapes[-2]
        self.answer(self.plant.interaction @ residual)
        return residual

    def run(self, disturbance, frames):
        return np.array([self.step(disturbance) for _ in range(frames)])
