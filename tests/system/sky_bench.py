"""A Fried bench under two layers of wind, with photon noise, in lockstep with the service."""

import functools
import json

import numpy as np
from fried import BOX, SHARPNESS, Fried, disc
from linear_bench import LinearBench

WAVES = 400
SPOT_PX = 0.85  # rms


class Telescope(Fried):
    """A unit of wavefront across a lenslet moves its spot by a pixel."""

    def __init__(self):
        super().__init__(8, margin=0.75)
        self.flat = np.linspace(-3, 3, self.actuators).astype("f4")
        self.points = disc(2 * self.across, self.across)[0] / 2  # where the wavefront is judged
        distances = np.linalg.norm(self.points[:, None] - self.places, axis=2)
        self.influence = np.exp(-SHARPNESS * distances**2)
        inside = np.arange(BOX)
        self.rows = self.boxes[:, 1, None, None] + inside[:, None]
        self.columns = self.boxes[:, 0, None, None] + inside
        self.photons, self.random = None, None

    def frame(self, slopes):
        profiles = np.exp(
            -((np.arange(BOX) - (BOX - 1) / 2 - slopes[:, None]) ** 2) / SPOT_PX**2 / 2
        )
        across, down = np.split(profiles / profiles.sum(axis=1, keepdims=True), 2)
        spots = down[:, :, None] * across[:, None]
        frame = np.zeros((BOX * self.across,) * 2, "<f4")
        frame[self.rows, self.columns] = (
            self.random.poisson(self.photons * spots) if self.photons else spots
        )
        return frame

    @functools.cache  # noqa: B019
    def waves(self):
        """Of von Karman's spectrum: their wave numbers, and each one's slopes and wavefront."""
        random = np.random.default_rng(0)
        size = 0.01 * 70 ** random.random(WAVES)  # cycles for each lenslet
        k = 2 * np.pi * size * np.exp(2j * np.pi * random.random(WAVES))
        amplitude = (0.012 * size * (size**2 + 0.02**2) ** (-11 / 12))[:, None]
        xy = np.c_[k.real, k.imag]
        mean = np.sinc(xy / 2 / np.pi).prod(axis=1)[:, None] * np.exp(1j * xy @ self.lenslets.T)
        slopes = np.c_[1j * xy[:, :1] * mean, 1j * xy[:, 1:] * mean]
        return k, amplitude * slopes, amplitude * np.exp(1j * xy @ self.points.T)

    @functools.lru_cache(4)  # noqa: B019
    def turbulence(self, frames, wind, seed, first=0):
        """Slopes and wavefronts. `wind` is in lenslets for each frame."""
        k, slopes, wavefronts = self.waves()
        speed = wind * np.where(np.arange(WAVES) % 3, 0.9 + 0.45j, -0.2 + 0.6j)
        turns = np.outer(first + np.arange(frames), (k * speed.conj()).real)
        turns += np.random.default_rng(seed).uniform(0, 2 * np.pi, WAVES)
        phases = np.exp(1j * turns)
        return (phases @ slopes).real, (phases @ wavefronts).real


class SkyBench(LinearBench):
    def __init__(self, folder, start_service, aortc, delay=2.3):
        super().__init__(folder, start_service)
        self.plant, self.aortc, self.delay = Telescope(), aortc, delay
        self.shapes = [np.zeros(self.plant.actuators)] * 8
        self.boost = 1  # of the mirror, over its interaction matrix
        for name in ("boxes", "flat", "interaction"):
            np.save(folder / f"{name}.npy", getattr(self.plant, name))

    def open_up(self, *overrides, calibrate=True, timed=True):
        self.service = self.start_service(
            f"""
[camera]
driver = udp
listen = 127.0.0.1:{self.camera_address[1]}
width = {BOX * self.plant.across}
height = {BOX * self.plant.across}
timeout_ms = 600000
[sensor]
boxes = boxes.npy
[mirror]
driver = udp
address = 127.0.0.1:{self.mirror.getsockname()[1]}
actuators = {self.plant.actuators}
min = -50
max = 50
flat = flat.npy
[trip]
light_fraction = 0
[compute]
engine = cpu
""",
            *[f"control.delay={self.delay}"] * timed,
            *overrides,
        )
        if calibrate:
            self.aortc("calibrate", "control", "--interaction", "interaction.npy")
        return self.service

    def seen(self):
        whole, part = int(self.delay), self.delay % 1
        return self.boost * ((1 - part) * self.shapes[-whole] + part * self.shapes[-whole - 1])

    def observe(self, frames, wind, photons, seed, lost=0, static=0):
        """Closes the loop afresh. Gives the wavefront's variance once it has settled."""
        self.service.ask("open")
        self.service.ask("close")
        self.shapes = [np.zeros(self.plant.actuators)] * 8
        self.plant.photons, self.plant.random = photons, np.random.default_rng(seed)
        slopes, wavefronts = self.plant.turbulence(frames, wind, seed)
        missed, seen = np.random.default_rng(seed).random(frames) < lost, []
        for air, miss in zip(slopes + static, missed, strict=True):
            seen.append(self.seen())
            self.miss() if miss else self.answer(air + self.plant.interaction @ seen[-1])
        return (wavefronts + np.array(seen) @ self.plant.influence.T)[100:].var(axis=1).mean()

    def tune(self, *options):
        """From the frames that have just gone by."""
        self.service.status()
        return json.loads(self.aortc("tune", "--past", "--json", *options).stdout)["tune"]
