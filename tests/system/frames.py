"""Seeded frames of wavefront sensors whose truth is known, and frames that hold no sensor."""

import struct
import zlib
from dataclasses import dataclass

import numpy as np


@dataclass
class Lenslets:
    """A Shack-Hartmann. Lengths are in pixels."""

    pitch: float = 12.3
    across: float = 12  # lenslets over the pupil
    aspect: float = 1  # of the second pitch to the first
    angle: float = 0
    hexagonal: bool = False
    square_pupil: bool = False
    obscuration: float = 0
    spider: float = 0  # width, in pitches
    size: float = 0.1  # a spot's standard deviation, in pitches
    elongation: float = 1  # radial, at the rim, as a laser guide star's
    stretch: float = 1  # along 30 degrees, for every spot
    donut: float = 0  # radius of a spot that is out of focus, in pitches
    filled: bool = False  # the donut, which makes a disc
    ghosts: float = 0  # height of the false spots between the true ones
    distortion: float = 0  # cubic, in pitches at the rim
    jitter: float = 0  # in pitches
    taper: float = 1  # of the light at the rim
    chip: float = 1.25  # its side, in pupils
    shift: complex = 0  # of the pupil, in pupils
    peak: float = 1000
    noise: float = 3
    defects: tuple = ()

    @property
    def steps(self):
        first = self.pitch * np.exp(1j * np.radians(self.angle))
        return first, first * self.aspect * (np.exp(1j * np.pi / 3) if self.hexagonal else 1j)

    def sites(self):
        """Those that are lit, from the pupil's centre, in units of its radius."""
        steps = np.arange(-2 * int(self.across), 2 * int(self.across)) + (self.across + 1) % 2 / 2
        i, j = np.meshgrid(steps, steps)
        at = (i * self.steps[0] + j * self.steps[1]).ravel() / (self.across * self.pitch / 2)
        reach = (
            np.maximum(abs(i), abs(j)).ravel() * 2 / self.across if self.square_pupil else abs(at)
        )
        arms = at * np.exp(0.4j)
        clear = np.minimum(abs(arms.real), abs(arms.imag)) >= self.spider / self.across
        return at[(reach <= 1) & (abs(at) >= self.obscuration) & clear]

    def add_spot(self, image, at, radial, height):
        sigma = max(self.size * self.pitch, 0.3)
        longer = self.stretch * (1 + (self.elongation - 1) * abs(radial))
        axis = np.exp(1j * (np.angle(radial) if self.elongation > 1 else np.pi / 6))
        reach = int(4 * sigma * longer + self.donut * self.pitch + 2)
        x, y = (
            np.arange(max(int(c) - reach, 0), min(int(c) + reach + 1, side))
            for c, side in ((at.real, image.shape[1]), (at.imag, image.shape[0]))
        )
        for within in np.array([1, 1j, -1, -1j]) * (0.25 + 0.25j):
            z = (x + 1j * y[:, None] + within - at) / axis
            radius = np.hypot(z.real / longer, z.imag) - self.donut * self.pitch
            radius = radius.clip(0) if self.filled else radius
            image[np.ix_(y, x)] += height / longer / 4 * np.exp(-0.5 * (radius / sigma) ** 2)

    def expose(self, seed):
        """The frame, and the spots that are well inside it, as x + iy."""
        rng = np.random.default_rng(seed)
        radius = self.across * self.pitch / 2
        side = int(2 * radius * self.chip)
        image = np.zeros((side, side + 3))
        sites = self.sites()
        centre = (
            (side - 1) / 2 * (1 + 1j)
            + 2 * radius * self.shift
            + rng.uniform(-0.5, 0.5, 2) @ [1, 1j]
        )
        spots = centre + sites * (radius + self.distortion * self.pitch * abs(sites) ** 2)
        spots += self.jitter * self.pitch * (rng.normal(size=(len(sites), 2)) @ [1, 1j])
        for at, radial in zip(spots, sites, strict=True):
            height = self.peak * self.taper ** abs(radial**2) * rng.uniform(0.85, 1.15)
            self.add_spot(image, at, radial, height)
            if self.ghosts:
                self.add_spot(image, at + sum(self.steps) / 2, radial, height * self.ghosts)
        if self.noise:
            image += rng.normal(size=image.shape) * np.sqrt(self.noise**2 + image / 2)
        for defect in self.defects:
            defect(image, rng)
        return image.astype("f4"), spots


def strew(image, rng, part):
    return tuple(rng.integers(side, size=int(part * image.size) + 1) for side in image.shape)


def hot_pixels(image, rng):
    at = strew(image, rng, 0.003)
    image[at] += 10 ** rng.uniform(2, 4.8, len(at[0]))


def cosmic_rays(image, rng):
    for y, x in zip(*strew(image, rng, 0.0001), strict=True):
        track = x + 1j * y + np.arange(rng.integers(2, 14)) * np.exp(2j * np.pi * rng.random())
        rows, columns = track.imag.astype(int), track.real.astype(int)
        image[rows % image.shape[0], columns % image.shape[1]] += rng.uniform(2e3, 3e4)


def amplifiers(image, rng):
    for half in np.array_split(image, 2):
        for block in np.array_split(half, 4, axis=1):
            block += rng.uniform(0, 800)


def slope(image, rng):
    y, x = np.indices(image.shape) / len(image)
    image += 3000 * x - 2000 * y - 5000


def glow(image, rng):
    y, x = np.indices(image.shape) / len(image) - rng.uniform(0.3, 0.7, (2, 1, 1))
    image += 3000 * np.exp(-(x**2 + y**2) / 0.08)


def bad_columns(image, rng):
    image[:, rng.integers(image.shape[1], size=2)] += [5000, -800]


def not_numbers(image, rng):
    image[strew(image, rng, 0.005)] = np.nan
    image[strew(image, rng, 0)] = np.inf
    image[:, rng.integers(image.shape[1])] = image[:3] = np.nan


def saturation(image, rng):
    image.clip(None, 250, out=image)


def stripes(image, rng):
    y, x = np.indices(image.shape)
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi), rng.uniform(0, np.pi)])
    wave = np.sin((x * np.cos(angle) + y * np.sin(angle)) * 2 * np.pi / rng.uniform(4, 30))
    image += 10 ** rng.uniform(0.5, 3) * (wave if rng.random() < 0.5 else wave > 0.6)


def rows_and_columns(image, rng):
    image += rng.normal(0, 30, image.shape[1]) + rng.normal(0, 30, (len(image), 1))


def odd_even(image, rng):
    """Columns read by two converters, and rows too on some cameras."""
    step = 10 ** rng.uniform(1, 2.5)
    image[:, ::2] += step
    image[::2] += step * rng.choice([0, 0.5])


def banding(image, rng):
    """An offset for each column and each row, or for each of a few channels that take turns."""
    for lines in (image, image.T):
        offsets = rng.normal(0, 10 ** rng.uniform(0.7, 2.2), rng.choice([4, 8, 16, 4096, 4096]))
        lines += np.resize(offsets, lines.shape[1])


def fringes(image, rng):
    """Of a window or a thinned chip: slightly curved, at any angle."""
    y, x = np.indices(image.shape)
    z = (x + 1j * y) * np.exp(2j * np.pi * rng.random())
    phase = (z.real + 0.2 * rng.random() * z.imag**2 / len(image)) / rng.uniform(5, 30)
    image += rng.uniform(100, 400) * np.sin(2 * np.pi * phase)


def plaid(image, rng):
    y, x = np.indices(image.shape) * 2 * np.pi / rng.uniform(6, 30)
    image += 200 * (np.sin(x) + np.sin(y))


def stars(image, rng):
    for y, x in zip(*strew(image, rng, 10 ** rng.uniform(-3.7, -2.3)), strict=True):
        Lenslets().add_spot(image, x + 1j * y, 0, rng.uniform(500, 1000))


def nothing(seed, *defects, side=160, noise=3):
    rng = np.random.default_rng(seed)
    image = rng.normal(100, noise, (side, side))
    for defect in defects:
        defect(image, rng)
    return image.round().astype("f4")


def lone_star(seed, aperture, peak, side=128):
    """A bright star through a perfect telescope, with its rings, spikes and side lobes."""
    rng = np.random.default_rng(seed)
    steps = np.fft.fftfreq(4 * side, 0.5 / rng.uniform(3, 9))
    z = (steps + 1j * steps[:, None]) * np.exp(2j * np.pi * rng.choice([0, rng.random()]))
    axes = np.array([(z * np.exp(1j * np.pi / 3 * k)).real for k in range(3)])
    across = np.sort([abs(z.real), abs(z.imag)], axis=0)
    pupil = {
        "square": across[1] < 1,
        "hexagon": abs(axes).max(0) < 1,
        "spiders": (abs(z) < 1) & (abs(z) > 0.3) & (across[0] > rng.uniform(0.02, 0.08)),
    }[aperture]
    light = np.roll(abs(np.fft.fft2(pupil)) ** 2, rng.integers(side // 3, side // 1.5, 2), (0, 1))
    light = light[:side, :side] / light.max() * peak
    return rng.normal(100 + light, np.sqrt(9 + light / 2)).clip(None, 65535).round().astype("f4")


@dataclass
class Pyramid:
    diameter: float = 40
    separation: float = 1.3  # in diameters
    stray: float = 2  # how far each pupil may lie from its corner of the square
    angle: float = 0
    obscuration: float = 0.3
    diffracted: float = 0.15  # the light between the pupils
    shares: tuple = (1, 1, 1, 1)
    chip: float = 2.7  # in diameters
    peak: float = 1000
    defects: tuple = ()

    def expose(self, seed):
        """The frame, and the centres in the order of the boxes."""
        rng = np.random.default_rng(seed)
        side, radius = int(self.chip * self.diameter), self.diameter / 2
        y, x = np.indices((side, side + 2))
        z = x + 1j * y - (side - 1) / 2 * (1 + 1j)
        corners = np.array([-1 - 1j, 1 - 1j, -1 + 1j, 1 + 1j]) * np.exp(1j * np.radians(self.angle))
        centres = corners * self.separation * radius
        centres += rng.uniform(-self.stray, self.stray, (4, 2)) @ [1, 1j]
        image = self.diffracted * np.exp(-((abs(z) / self.diameter / 1.1) ** 4))
        for centre, share in zip(centres, self.shares, strict=True):
            r = abs(z - centre)
            pupil = (radius - r + 0.5).clip(0, 1) * (r - self.obscuration * radius + 0.5).clip(0, 1)
            ripple = np.sin((z * np.exp(6j * rng.random())).real * 9 / radius)
            image += share * pupil * (1 + 0.15 * ripple)
        image = self.peak * image + rng.normal(size=z.shape) * np.sqrt(9 + self.peak * image / 2)
        for defect in self.defects:
            defect(image, rng)
        return image.astype("f4"), centres + (side - 1) / 2 * (1 + 1j)


def read_png(content):
    """The indices and the palette of a PNG whose rows are not filtered."""
    assert content[:8] == b"\x89PNG\r\n\x1a\n"
    chunks, at = {}, 8
    while at < len(content):
        length, name = struct.unpack_from(">I4s", content, at)
        chunks[name] = chunks.get(name, b"") + content[at + 8 : at + 8 + length]
        at += length + 12
    width, height = struct.unpack_from(">II", chunks[b"IHDR"])
    rows = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), "u1").reshape(height, width + 1)
    assert not rows[:, 0].any()
    return rows[:, 1:], np.frombuffer(chunks[b"PLTE"], "u1").reshape(-1, 3)
