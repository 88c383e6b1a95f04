"""Closes the loop on HCIPy. First, in another terminal: aortc run hcipy_loop.ini"""

import hcipy
import numpy as np
from numpy.typing import NDArray

import aortc

grid = hcipy.make_pupil_grid(88, 2 * 11 / 9)  # a 2 m pupil, 9 lenslets of 8 pixels, and a margin
pupil = hcipy.make_circular_aperture(2)(grid)
mirror = hcipy.DeformableMirror(hcipy.make_gaussian_influence_functions(grid, 10, 2 / 9))
sensor = hcipy.SquareShackHartmannWavefrontSensorOptics(grid, 8e4, 9, 2)  # spots of 2 pixels
air = hcipy.FiniteAtmosphericLayer(grid, hcipy.Cn_squared_from_fried_parameter(0.15), 20, 8, seed=1)
photons, on_sky = np.random.default_rng(1), False
strehls: list[float] = []


def sense(commands: NDArray[np.float32]) -> NDArray[np.uint16]:
    mirror.actuators = commands * 1e-6
    path = mirror.opd
    if on_sky:
        air.evolve_until(len(strehls) / 1000)
        path = path + air.phase_for(2 * np.pi)  # at this wavelength, radians are metres
        strehls.append(abs(np.exp(2j * np.pi * path[pupil > 0] / 1.65e-6).mean()) ** 2)
    light = sensor(hcipy.Wavefront(pupil * np.exp(2j * np.pi * path / 0.7e-6), 0.7e-6))
    return np.array(photons.poisson(300 * light.intensity.shaped), np.uint16)


rtc = aortc.connect()
with aortc.Bench(rtc, sense, delay=2) as bench:
    with bench.running():
        rtc.calibrate("all")
    on_sky = True
    bench.step(100)
    rtc.close_loop()
    bench.step(150)
    rtc.park()
print(f"Strehl at 1.65 um: {np.mean(strehls[:100]):.2f} open, {np.mean(strehls[-100:]):.2f} closed")
