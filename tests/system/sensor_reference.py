"""The slopes of docs/reference/sensors.md in float64 numpy. It shares nothing with aortc."""

from dataclasses import dataclass

import numpy as np
from reference import given


@dataclass
class Sensor:
    """The fields are named after their keys in the configuration."""

    boxes: np.ndarray
    type: str = "shack-hartmann"
    method: str = "centroid"
    dark: np.ndarray | None = None
    flat_field: np.ndarray | None = None
    bad_pixels: np.ndarray | None = None
    weights: np.ndarray | None = None
    correlation_image: np.ndarray | None = None
    reference: np.ndarray | None = None
    slope_offsets: np.ndarray | None = None
    threshold: float = 0.0
    min_flux: float = 0.0
    relative_threshold: float | None = None
    brightest: int | None = None
    search: int | None = None


def cut(image, box):
    x, y, width, height = box
    return image[y : y + height, x : x + width]


def centroid(sensor, p, box):
    floor = (sensor.relative_threshold or 0) * p.max()
    if sensor.brightest and p.size > sensor.brightest:
        floor = max(floor, np.sort(p, axis=None)[-sensor.brightest - 1])
    q = np.maximum(p - floor, 0) * (1 if sensor.weights is None else cut(sensor.weights, box))
    if q.sum() == 0:
        return None
    y, x = np.indices(p.shape) - (np.array(p.shape).reshape(2, 1, 1) - 1) / 2
    return (q * x).sum() / q.sum(), (q * y).sum() / q.sum()


def step_to_top(c):
    """From the middle of three by three values, indexed by y and x."""
    lines = np.array([[1, 2, 1] @ c, c @ [1, 2, 1]]) / 4  # along x, and along y
    gradient, (xx, yy) = lines @ [-0.5, 0, 0.5], lines @ [1, -2, 1]
    xy = (c[2, 2] + c[0, 0] - c[0, 2] - c[2, 0]) / 4
    if xx < 0 and yy < 0 and xy**2 <= 0.99 * xx * yy:
        return np.linalg.solve([[xx, xy], [xy, yy]], -gradient).clip(-1, 1)
    return np.clip([-g / d if d < 0 else 0 for g, d in zip(gradient, (xx, yy), strict=True)], -1, 1)


def correlation(sensor, p, box):
    if p.min() == p.max():
        return None
    image = cut(sensor.correlation_image, box).astype(float)
    circular = np.fft.ifft2(np.fft.fft2(p) * np.fft.fft2(image).conj()).real

    def around(y, x, reach_y, reach_x):
        rows, columns = y + np.arange(-reach_y, reach_y + 1), x + np.arange(-reach_x, reach_x + 1)
        return circular[np.ix_(rows % p.shape[0], columns % p.shape[1])]

    reach = [min(sensor.search, (side - 1) // 2) for side in p.shape]
    window = around(0, 0, *reach)
    y, x = np.array(np.unravel_index(window.argmax(), window.shape)) - reach
    return np.array([x, y]) + step_to_top(around(y, x, 1, 1))


def shack_hartmann(sensor, light):
    """NaN stands for a slope without light, here and below."""
    measure = {"centroid": centroid, "correlation": correlation}[sensor.method]
    slopes = np.full((2, len(sensor.boxes)), np.nan)
    for i, box in enumerate(sensor.boxes):
        p = cut(light, box)
        if p.sum() > sensor.min_flux and (shift := measure(sensor, p, box)) is not None:
            slopes[:, i] = shift
    return slopes.ravel()


def pyramid(sensor, light):
    pixels = light[sensor.boxes[:, 1], sensor.boxes[:, 0]]
    a, b, c, d = pixels.reshape(4, -1)
    flux = (a + b + c + d).mean()
    values = pixels if sensor.method == "pixels" else np.hstack([b + d - a - c, c + d - a - b])
    return values / (flux if flux > sensor.min_flux else np.nan)


def slopes_of(sensor, frames):
    light = (frames - given(sensor.dark, 0)) * given(sensor.flat_field, 1) - sensor.threshold
    light = np.fmax(light, 0) * (given(sensor.bad_pixels, 0) == 0)
    measure = pyramid if sensor.type == "pyramid" else shack_hartmann
    slopes = np.array([measure(sensor, frame) for frame in light])
    return np.nan_to_num(slopes - given(sensor.reference, 0) - given(sensor.slope_offsets, 0))
