"""A pyramid in OOPAO, in bad seeing. First, in another terminal: aortc run oopao_loop.ini"""

import argparse

import numpy as np
from numpy.typing import NDArray
from OOPAO.Atmosphere import Atmosphere
from OOPAO.DeformableMirror import DeformableMirror
from OOPAO.Pyramid import Pyramid
from OOPAO.Source import Source
from OOPAO.Telescope import Telescope

import aortc

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--r0", type=float, default=0.074, help="in metres, at 500 nm")
parser.add_argument("--frames", type=int, default=3000)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

telescope, star = Telescope(64, 8, samplingTime=1e-3), Source("I", 8)
star * telescope
air = Atmosphere(telescope, options.r0, 25, [10, 15], [0.7, 0.3], [30, 140], [0, 0])
air.initializeAtmosphere(telescope)
air.generateNewPhaseScreen(options.seed)
mirror = DeformableMirror(telescope, 16, mechCoupling=0.35)
sensor = Pyramid(16, telescope, modulation=3, lightRatio=0.1, n_pix_separation=4, n_pix_edge=2)
sensor.nJobs, sensor.compute_focal_plane = 1, False  # quicker at this size
photons, on_sky = np.random.default_rng(options.seed), False
strehls: list[float] = []


def sense(commands: NDArray[np.float32]) -> NDArray[np.uint16]:
    mirror.coefs = commands * 1e-5
    if on_sky:
        air.update()
        star**air * telescope * mirror * sensor
        path = star.OPD[telescope.pupil > 0]
        strehls.append(abs(np.exp(2j * np.pi * path / 1.65e-6).mean()) ** 2)
    else:
        star**telescope * mirror * sensor
    return np.array(photons.poisson(sensor.cam.frame), np.uint16)


rtc = aortc.connect()
with aortc.Bench(rtc, sense, delay=2) as bench:
    if rtc.get("control.matrix") is None:
        with bench.running():
            rtc.calibrate("all")
    on_sky = True
    bench.step(2)
    rtc.close_loop()
    for _ in range(options.frames // 250):
        bench.step(250)
        print(
            f"{len(strehls):5} {rtc.status()['state']:7} {np.mean(strehls[-250:]):.3f}", flush=True
        )
    rtc.park()
print(f"Strehl at 1.65 um over the last 1000 frames: {np.mean(strehls[-1000:]):.3f}")
