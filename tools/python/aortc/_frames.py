"""Telemetry as arrays."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError


class Gap(NamedTuple):
    """A break just before `row`. Where the camera only began to count afresh, `missed` is 0."""

    row: int
    missed: int
    """Frames that are not there, for any cause."""
    unread: int
    """Those of them that the loop used, and this reader was too slow for."""


@dataclass(frozen=True, eq=False)
class _Joined:
    """The values of all devices, which the last axes hold side by side."""

    slopes: NDArray[np.float32] = field(repr=False)
    commands: NDArray[np.float32] = field(repr=False)
    pixels: NDArray[Any] = field(repr=False)
    _devices: dict[str, Any] = field(repr=False)

    def slopes_of(self, sensor: str) -> NDArray[np.float32]:
        """One sensor's part of `slopes`."""
        place = self._find("sensors", sensor)
        return self.slopes[..., place["first_slope"] :][..., : place["slopes"]]

    def commands_of(self, mirror: str) -> NDArray[np.float32]:
        """One mirror's part of `commands`."""
        place = self._find("mirrors", mirror)
        return self.commands[..., place["first_actuator"] :][..., : place["actuators"]]

    def pixels_of(self, camera: str) -> NDArray[Any]:
        """One camera's part of `pixels`."""
        place = self._find("cameras", camera)
        return self.pixels[..., place["y"] :, place["x"] :][
            ..., : place["height"], : place["width"]
        ]

    def _find(self, kind: str, name: str) -> dict[str, int]:
        places: dict[str, dict[str, int]] = {
            device["name"].lower(): device for device in self._devices[kind]
        }
        if name.lower() not in places:
            raise InputError(f"{name!r} is not one of the {kind}, which are {list(places)}")
        return places[name.lower()]


@dataclass(frozen=True, eq=False)
class Frame(_Joined):
    """One frame's raw `pixels`, its `slopes`, and the `commands` that the mirrors then held."""

    number: int
    """The camera's."""
    record: int
    """The index in the telemetry rings."""
    generation: int
    """Of the parameters in use."""
    time: float
    """Unix seconds at the last pixel."""
    latency_us: float
    state: str
    sent: bool
    """Whether a command went to the mirror in answer."""
    clipped: int
    """Actuators that the guard limited."""
    light: float
    """Mean counts in a box, of the faintest sensor."""
    saturated: int
    """Pixels."""
    probe: float
    """The size of the supervisor's probe within `commands`, or 0."""


@dataclass(frozen=True, eq=False)
class Frames(_Joined):
    """The fields of `Frame`, with a row for every frame. `pixels` is empty unless asked for."""

    number: NDArray[np.int64] = field(repr=False)
    record: NDArray[np.int64] = field(repr=False)
    generation: NDArray[np.int64] = field(repr=False)
    time: NDArray[np.float64] = field(repr=False)
    latency_us: NDArray[np.float32] = field(repr=False)
    state: NDArray[np.str_] = field(repr=False)
    sent: NDArray[np.bool_] = field(repr=False)
    clipped: NDArray[np.int64] = field(repr=False)
    light: NDArray[np.float32] = field(repr=False)
    saturated: NDArray[np.int64] = field(repr=False)
    probe: NDArray[np.float32] = field(repr=False)
    has_pixels: NDArray[np.bool_] = field(repr=False)
    """False where `pixels` has zeros, because that frame's were overwritten before being read."""
    gaps: list[Gap]
    """Empty if the frames are consecutive."""

    def __len__(self) -> int:
        return len(self.number)

    def __repr__(self) -> str:
        return f"<Frames: {len(self)} frames, {len(self.gaps)} gaps>"


def find_gaps(numbers: NDArray[np.int64], records: NDArray[np.int64], start: int) -> list[Gap]:
    unread = np.diff(records, prepend=start - 1) - 1
    skipped = np.diff(numbers, prepend=numbers[:1] - 1) - 1
    return [
        Gap(int(row), int(max(skipped[row], unread[row])), int(unread[row]))
        for row in np.flatnonzero(unread | skipped)
    ]
