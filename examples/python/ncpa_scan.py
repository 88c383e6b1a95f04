"""Finds the slope offsets that cancel non-common-path errors, and saves them in a new set.

It needs a calibrated service on a still source. As it stands it reads the simulator's science
camera; for your bench, rewrite `sharpness`.
"""

import argparse

import numpy as np

import aortc

ZERNIKES = range(4, 9)  # Noll's numbers: focus, astigmatism and coma
STEP = 0.02  # rms in command units; it should lower the peak by a tenth or more
SETTLE, EXPOSURE = 20, 100  # frames


def sharpness(rtc: aortc.Client) -> float:
    rtc.frames(SETTLE + EXPOSURE)
    return float(max(rtc.request("science_image")["pixels"])) / 1e6


def move(rtc: aortc.Client, zernike: int, amount: float) -> None:
    rtc.run("offsets", zernike={zernike: amount}, add=True)


def scan(rtc: aortc.Client, zernike: int) -> float:
    """Moves to the top of the peak, whose logarithm is a parabola in the amplitude."""
    middle = np.log(sharpness(rtc))
    move(rtc, zernike, -STEP)
    below = np.log(sharpness(rtc))
    move(rtc, zernike, 2 * STEP)
    above = np.log(sharpness(rtc))
    bend = 2 * middle - below - above
    best = STEP * float(np.clip((above - below) / (2 * bend), -3, 3)) if bend > 0 else 0.0
    move(rtc, zernike, best - STEP)
    return best


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rtc = aortc.connect()
    offsets = rtc.get("sensor.slope_offsets")
    rtc.close_loop()
    before = sharpness(rtc)
    try:
        for zernike in ZERNIKES:
            print(f"Zernike {zernike}: {scan(rtc, zernike):+.4f}")
    except BaseException:  # Ctrl-C too: leave no trial offset behind
        rtc.set("sensor.slope_offsets", offsets)
        raise
    print(f"Peak: {before:.3f} before, {sharpness(rtc):.3f} after")
    print("Saved in the set", rtc.calibrate("offsets")["set"])


if __name__ == "__main__":
    main()
