"""Our minimum-variance matrix against pyTomoAO 2.0.0's, on the same open-loop slopes.

    PYTHONPATH=tools/python python tests/system/tomography_compare.py FOLDER PYTHON

PYTHON has pyTomoAO, whose stars lie on a ring from the x axis. Both are told the true sky. It knows
no unseen tilt, so the stars are natural ones. Its wavefront is fitted by the true mirror.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from astropy.io import fits
from night_bench import outside
from tomography_bench import TomographyBench
from tomography_run import build_matrix

THEIRS = """
import sys, numpy
from pyTomoAO import tomographicReconstructor
each = tomographicReconstructor(sys.argv[1], force_cpu=True)
numpy.savez(sys.argv[2], matrix=each.build_reconstructor(alpha=0.001), mask=each.gridMask)
"""
WAVELENGTH_M = 5.1e-7  # it cancels, and YAML would take 5e-07 for text
NOISE_PX = 0.045  # as the sensors have at 500 photons


def describe(sky):
    count = len(sky.layers)
    return dict(
        lgs_wfs_parameters=dict(
            D=8, nLenslet=16, nPx=8, fieldStopSize=4, validLLMap=(1 * sky.sensors[0].valid).tolist()
        ),
        dm_parameters=dict(
            dmHeights=[0.0],
            dmPitch=[0.5],
            dmCrossCoupling=0.3,
            nActuators=[17],
            validActuators=(1 * sky.mirrors[0].map).tolist(),
        ),
        atmosphere_parameters=dict(
            nLayer=count,
            zenithAngleInDeg=0.0,
            altitude=[each.height / 1000 for each in sky.layers],
            L0=sky.outer_scale,
            r0=sky.r0,
            fractionnalR0=[each.fraction for each in sky.layers],
            wavelength=WAVELENGTH_M,
            windDirection=[0] * count,
            windSpeed=[10] * count,
        ),
        lgs_asterism=dict(
            radiusAst=20.0, LGSwavelength=WAVELENGTH_M, baseLGSHeight=10.0**12, nLGS=len(sky.stars)
        ),
        tomography_parameters=dict(fovOptimization=0, nFitSrc=1),
    )


def their_matrix(folder, python, sky):
    """From slopes in pixels to commands. It counts the lenslets column by column."""
    (folder / "theirs.yaml").write_text(json.dumps(describe(sky)))
    subprocess.run([python, "-c", THEIRS, "theirs.yaml", "theirs.npz"], cwd=folder, check=True)
    saved, mirror = np.load(folder / "theirs.npz"), sky.mirrors[0]
    y, x = (np.argwhere(saved["mask"]).T - 20) * 0.25
    rows, columns = (np.argwhere(mirror.map).T - 8) * mirror.pitch
    squares = ((x[:, None] - columns) ** 2 + (y[:, None] - rows) ** 2) / mirror.pitch**2
    inside = np.abs(np.hypot(x, y) - 2.28) <= 1.72
    bumps = mirror.stroke * mirror.coupling ** squares[inside]
    bumps -= bumps.mean(axis=0)
    gram = bumps.T @ bumps
    fit = np.linalg.solve(gram + 1e-4 * np.diag(gram).mean() * np.eye(len(gram)), bumps.T)
    valid, star = sky.sensors[0].valid, sky.stars[0]
    by_column = (np.cumsum(valid.T).reshape(valid.shape).T - 1)[valid]
    order = np.arange(2 * len(sky.stars))[:, None] * valid.sum() + by_column
    scale = star.scale * outside("tomography").ARCSEC / WAVELENGTH_M
    return scale * fit @ saved["matrix"][inside][:, order.ravel()]


def error_left(sky, matrix, frames=300):
    sky.rewind()
    random, total = np.random.default_rng(0), 0
    for _ in range(frames):
        sky.tick += 20
        sky.shapes[0][:] = 0
        slopes = np.concatenate([sky._slopes(each) for each in sky.sensors])
        command = -matrix @ (slopes + NOISE_PX * random.standard_normal(len(slopes)))
        sky.shapes[0][sky.mirrors[0].map] = sky.mirrors[0].stroke * command
        total += sky.residual().var()
    return total / frames


def main(folder, python):
    module, folder = outside("tomography"), Path(folder)
    stars = [module.Star(each) for each in module.ring(3, 20, first=0)]
    with TomographyBench(folder, module.Bench(stars, seed=0)) as bench:
        bench.calibrate()
        build_matrix(bench, "given")
        ours = fits.getdata(folder / bench.service.get("control.matrix")).astype(float)
    theirs = their_matrix(folder, python, bench.sky)
    for seed in (1, 2, 3):
        sky = module.Bench(stars, seed=seed)
        print(f"{seed}: {error_left(sky, ours):.0f} against {error_left(sky, theirs):.0f} nm^2")


if __name__ == "__main__":
    main(*sys.argv[1:])
