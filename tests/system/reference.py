"""The loop's arithmetic in float64 numpy. It shares nothing with the program."""

from dataclasses import dataclass

import numpy as np

SLOPE_TOLERANCE_PX = 1e-4
COMMAND_TOLERANCE = 1e-5


@dataclass
class System:
    """The fields are named after their keys in the configuration."""

    boxes: np.ndarray
    matrix: np.ndarray
    dark: np.ndarray | None = None
    flat_field: np.ndarray | None = None
    reference: np.ndarray | None = None
    flat: np.ndarray | None = None
    threshold: float = 0.0
    min_flux: float = 0.0
    gain: float = 0.4
    leak: float = 0.01
    min: float = -1000.0
    max: float = 1000.0
    max_step: float | None = None


def given(value, default):
    return np.asarray(default if value is None else value, np.float64)


def moments(system, frames):
    """Each box's flux, and its first moments in x and y about its centre: (3, frames, boxes)."""
    light = (frames - given(system.dark, 0)) * given(system.flat_field, 1) - system.threshold
    light = np.fmax(light, 0)  # a NaN is no light
    result = np.empty((3, len(frames), len(system.boxes)))
    for i, (x, y, width, height) in enumerate(system.boxes):
        box = light[:, y : y + height, x : x + width]
        result[0, :, i] = box.sum(axis=(1, 2))
        result[1, :, i] = box.sum(axis=1) @ (np.arange(width) - (width - 1) / 2)
        result[2, :, i] = box.sum(axis=2) @ (np.arange(height) - (height - 1) / 2)
    return result


def slopes_of(system, frames):
    with np.errstate(invalid="ignore", divide="ignore"):
        flux, x, y = moments(system, frames)
        slopes = np.hstack([x / flux, y / flux]) - given(system.reference, 0)
    return np.where(np.tile(flux <= system.min_flux, 2), 0, slopes)


def commands_of(system, slopes):
    blocks = np.array_split(system.matrix, 16)  # a large matrix is never in float64 all at once
    with np.errstate(invalid="ignore"):
        products = np.hstack([slopes @ block.astype(np.float64).T for block in blocks])
    correction = np.zeros(len(system.matrix))
    command = flat = given(system.flat, correction)
    step = given(system.max_step, np.inf)
    commands = []
    for product in products:
        if np.isfinite(product).all():
            change = -system.leak * correction - system.gain * product
            demand = flat + correction + change
            command = demand.clip(command - step, command + step).clip(system.min, system.max)
            lost = (demand - command).clip(np.minimum(0, change), np.maximum(0, change))
            correction = correction + change - lost
        commands.append(command)
    return np.array(commands)


def assert_slopes_match(slopes, expected):
    assert slopes.shape == expected.shape
    error = np.abs(slopes - expected).max()
    assert error <= SLOPE_TOLERANCE_PX, f"slopes differ by {error} px"


def assert_commands_match(commands, expected, flat=None):
    """Frame by frame, and relative to the correction, so that a large flat hides nothing."""
    assert commands.shape == expected.shape
    error = np.linalg.norm(commands - expected, axis=1)
    size = np.linalg.norm(expected - given(flat, 0), axis=1)
    assert (error <= COMMAND_TOLERANCE * size).all(), f"commands differ by {error} in {size}"
