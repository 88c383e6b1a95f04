"""Runs `aortc spots`, and measures what it found."""

import json
import os

import numpy as np
import pytest

SEEDS = range(int(os.environ.get("AORTC_SPOT_SEEDS", "1")))


def points(pairs):
    return np.array(pairs) @ [1, 1j]


def distances(these, those):
    """From each of these to the nearest of those."""
    return np.concatenate([abs(part[:, None] - those).min(1) for part in np.array_split(these, 16)])


def centres(boxes):
    return points(boxes[:, :2] + (boxes[:, 2:] - 1) / 2)


def coverage(boxes, shape):
    assert (boxes[:, :2] >= 0).all() and (boxes[:, :2] + boxes[:, 2:] <= shape[::-1]).all()
    count = np.zeros(shape, int)
    for x, y, width, height in boxes:
        count[y : y + height, x : x + width] += 1
    return count


@pytest.fixture
def survey(aortc, tmp_path):
    """Gives the figures and the boxes of a file or an array."""

    def run(frame, *options):
        if isinstance(frame, np.ndarray):
            np.save(tmp_path / "frame.npy", frame)
            frame = "frame.npy"
        found = json.loads(
            aortc("spots", frame, "--json", "--out", "boxes.txt", "--force", *options).stdout
        )
        return found, np.loadtxt(tmp_path / "boxes.txt", int, ndmin=2)

    return run
