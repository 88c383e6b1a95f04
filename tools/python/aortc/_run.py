"""A folder of recordings as one run. See docs/how-to/night.md."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import os
import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from ._errors import Error, InputError
from ._frames import Frames, Gap
from ._tables import Recording, open_in_astropy, open_recording

Moment = float | datetime | timedelta | str | None

NAME = re.compile(r"\d{9}-(\d{4}-\d\d-\d\dT\d\d)(\d\d)(\d\d\.\d{3})Z\.fits")
FILE_S = 1.002  # no frame is later than its file's name by as much
SKY_COLUMNS = ("TIME", "R0", "SEEING", "STREHL", "RESIDUAL", "OPTICAL_GAIN", "WIND_X", "WIND_Y")
DEVICES = {"cameras": "CAM", "sensors": "SEN", "mirrors": "MIR"}
CARDS = {
    "cameras": {"name": "NAME", "x": "X", "y": "Y", "width": "W", "height": "H"},
    "sensors": {"name": "NAME", "first_slope": "FRST", "slopes": "NUM"},
    "mirrors": {"name": "NAME", "first_actuator": "FRST", "actuators": "NUM"},
}


class _File(NamedTuple):
    path: str
    start: float
    end: float


@contextlib.contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as cause:  # astropy has many kinds for a damaged header
        raise InputError(f"{path}: cannot be read as a recording: {cause}") from cause


def _describe(path: str) -> _File | None:
    """A recorder's own names spare it opening the file."""
    if name := NAME.fullmatch(os.path.basename(path)):
        start = datetime.fromisoformat(":".join(name.groups()) + "+00:00").timestamp()
        return _File(path, start - 0.001, start + FILE_S)
    with _reading(path), open_in_astropy(path) as hdus:
        if "FORMAT" not in hdus[0].header or "FRAMES" not in hdus:
            return None
        times = hdus["FRAMES"].data["TIME"]
        return _File(path, float(times.min()), float(times.max()))


def _devices(header: Any) -> dict[str, Any]:
    return {
        kind: [
            {field: header.get(f"{prefix}{i + 1}{card}") for field, card in CARDS[kind].items()}
            for i in range(header.get("N" + kind.upper(), 0))
        ]
        for kind, prefix in DEVICES.items()
    }


def _native(values: Any) -> NDArray[Any]:
    array = np.asarray(values)
    return array.astype(array.dtype.newbyteorder("="))


def _column(table: Any, name: str, absent: float) -> NDArray[Any]:
    known = name in table.dtype.names
    return _native(table[name]) if known else np.full(len(table), absent, np.float32)


def _text(values: Any) -> NDArray[np.str_]:
    return np.char.rstrip(np.asarray(values, str))


def _images(file: Recording, name: str, rows: NDArray[np.int64]) -> NDArray[Any]:
    """Reads no further than from the first of the rows to the last."""
    first, last = int(rows.min()), int(rows.max())
    return _native(file.images(name, first, last + 1)[rows - first])


def _read_pixels(file: Recording, planes: NDArray[np.int64]) -> NDArray[Any] | None:
    """With zeros for the frames that have none."""
    if not (planes >= 0).any():
        return None
    found = _images(file, "PIXELS", planes[planes >= 0])
    pixels = np.zeros((len(planes), *found.shape[1:]), found.dtype)
    pixels[planes >= 0] = found
    return pixels


def _read_frames(
    file: Recording, table: Any, rows: NDArray[np.int64], pixels: bool
) -> dict[str, Any]:
    with _reading(file.path):
        planes = _native(table["PLANE"])
        same = ("record", "generation", "time", "light", "missed")
        return {name: _native(table[name.upper()]) for name in same} | {
            "number": _native(table["FRAME"]),
            "latency_us": _native(table["LATENCY"]),
            "state": _text(table["STATE"]),
            "sent": table["SENT"] != 0,
            "clipped": np.asarray(table["CLIPPED"], np.int64),
            "saturated": np.asarray(table["SATURATED"], np.int64),
            "probe": _column(table, "PROBE", 0),
            "slopes": _images(file, "SLOPES", rows),
            "commands": _images(file, "COMMANDS", rows),
            "pixels": _read_pixels(file, planes) if pixels else None,
            "has_pixels": (planes >= 0) & pixels,
            "_devices": _devices(file.header),
        }


def _join_pixels(parts: list[dict[str, Any]]) -> NDArray[Any]:
    found = next((part["pixels"] for part in parts if part["pixels"] is not None), None)
    if found is None:
        return np.zeros((0, 0, 0), np.float32)
    return np.concatenate(
        [
            np.zeros((len(part["time"]), *found.shape[1:]), found.dtype)
            if part["pixels"] is None
            else part["pixels"]
            for part in parts
        ]
    )


def _join(parts: list[dict[str, Any]]) -> Frames:
    devices = parts[0]["_devices"]
    if any(part["_devices"] != devices for part in parts):
        raise InputError("the boxes or the devices change in that time; take less, or use parts()")
    apart = ("pixels", "_devices")
    whole = {
        name: np.concatenate([part[name] for part in parts])
        for name in parts[0]
        if name not in apart
    }
    missed, steps = whole.pop("missed"), np.diff(whole["record"])
    breaks = np.flatnonzero((steps != 1) | (np.diff(whole["number"]) != 1)) + 1
    gaps = [Gap(int(row), int(missed[row]), max(int(steps[row - 1]) - 1, 0)) for row in breaks]
    return Frames(**whole, pixels=_join_pixels(parts), _devices=devices, gaps=gaps)


class Run:
    """Recordings as one run. `run[start:end]` is a part of it, and reads nothing yet.

    A time is Unix seconds, a `datetime` or ISO text (UTC unless it says otherwise), or a
    `timedelta` from the start. The end is left out.
    """

    def __init__(self, files: list[_File], log: Path | None, start: float, end: float) -> None:
        self._files, self._log, self._start, self._end = files, log, start, end

    @property
    def files(self) -> list[Path]:
        """Those that may have frames of this time."""
        return [Path(file.path) for file in self._files]

    @property
    def start(self) -> float:
        """Unix seconds of the first frame, to a few milliseconds; or the start of a slice."""
        return self._start if self._start > -math.inf else self._span()[0]

    @property
    def end(self) -> float:
        """Likewise, up to a second after the last frame."""
        return self._end if self._end < math.inf else self._span()[1]

    def _span(self) -> tuple[float, float]:
        starts, ends = [file.start for file in self._files], [file.end for file in self._files]
        return min(starts, default=self._end), max(ends, default=self._start)

    def __repr__(self) -> str:
        return f"<Run: {len(self._files)} files, {self.end - self.start:.1f} s>"

    def _seconds(self, moment: Moment, default: float) -> float:
        if moment is None:
            return default
        if isinstance(moment, timedelta):
            return self.start + moment.total_seconds()
        if isinstance(moment, str):
            try:
                moment = datetime.fromisoformat(moment.replace("Z", "+00:00"))
            except ValueError as cause:
                raise InputError(f"{moment!r} is no time such as 2027-01-05T22:14") from cause
        if isinstance(moment, datetime):
            return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
        if not moment > 1e8:
            raise InputError(f"{moment} is no Unix time; add run.start, or give a timedelta")
        return float(moment)

    def __getitem__(self, times: slice) -> Run:
        if not isinstance(times, slice) or times.step is not None:
            raise InputError("a run is sliced by time, as run[start:end]")
        start = max(self._seconds(times.start, self._start), self._start)
        end = min(self._seconds(times.stop, self._end), self._end)
        files = [file for file in self._files if file.end >= start and file.start < end]
        return Run(files, self._log, start, end)

    def _tables(self, name: str) -> Iterator[tuple[Recording, NDArray[Any], NDArray[np.int64]]]:
        """Each file that has rows of this time, with those rows of that table and their places."""
        for file in self._files:
            with _reading(file.path), open_recording(file.path) as opened:
                if (table := opened.table(name)) is None:
                    if name == "FRAMES":
                        raise ValueError("it has no table FRAMES")
                    continue
                rows = np.flatnonzero((table["TIME"] >= self._start) & (table["TIME"] < self._end))
                if len(rows):
                    yield opened, table[rows], rows

    def _read(self, pixels: bool) -> Iterator[dict[str, Any]]:
        return (_read_frames(*found, pixels) for found in self._tables("FRAMES"))

    def frames(self, *, pixels: bool = False) -> Frames:
        """All its frames in memory, as `Client.frames` gives them."""
        if not (parts := list(self._read(pixels))):
            raise InputError("no frame was recorded in that time")
        return _join(parts)

    def parts(self, *, pixels: bool = False) -> Iterator[Frames]:
        """The same, a file at a time, for a run that does not fit in memory."""
        return (_join([part]) for part in self._read(pixels))

    def _columns(self, table: str, names: tuple[str, ...]) -> dict[str, NDArray[Any]]:
        parts = [
            [_column(data, name.upper(), math.nan) for name in names]
            for _, data, _ in self._tables(table)
        ]
        return {
            name.lower(): np.concatenate([part[i] for part in parts] or [np.zeros(0)])
            for i, name in enumerate(names)
        }

    def timing(self) -> dict[str, NDArray[Any]]:
        """Each frame's `time`, `latency`, `light`, `slope_rms` and `missed`, without its arrays."""
        return self._columns("FRAMES", ("TIME", "LATENCY", "LIGHT", "SLOPE_RMS", "MISSED"))

    def sky(self) -> dict[str, NDArray[Any]]:
        """The columns of `SKY`, under their names in lower case."""
        return self._columns("SKY", SKY_COLUMNS)

    def events(self) -> list[dict[str, Any]]:
        """As the status gives them."""
        if self._log:
            about = self._log.stat()
            events = _read_log(self._log, (about.st_size, about.st_mtime_ns))
            return [dict(each) for each in events if self._start <= each["time"] < self._end]
        texts = ("level", "kind", "by", "text")
        return [
            {"number": int(row["NUMBER"]), "time": float(row["TIME"])}
            | {name: unquote(row[name.upper()].decode().rstrip()) or None for name in texts}
            for _, table, _ in self._tables("EVENTS")
            for row in table
        ]


@functools.lru_cache(1)
def _read_log(path: Path, _version: object) -> list[dict[str, Any]]:
    """Kept until the file changes, or each slice of a night would read all of it."""
    events = []
    for line in path.read_bytes().splitlines():
        with contextlib.suppress(ValueError):  # a power cut may tear a line
            event = json.loads(line)
            if isinstance(event, dict) and isinstance(event.get("time"), int | float):
                events.append(event)
    return events


def open_run(path: str | os.PathLike[str]) -> Run:
    """The recordings that a folder has now, or one recording."""
    place = Path(path).expanduser().absolute()
    if not place.exists():
        raise InputError(f"{path} does not exist")
    names = sorted(os.listdir(place)) if place.is_dir() else []
    paths = [f"{place}/{name}" for name in names if name.endswith(".fits") and name[0] != "."]
    files = [
        file for each in (paths if place.is_dir() else [str(place)]) if (file := _describe(each))
    ]
    if not files:
        raise InputError(f"{path} has no recordings")
    if not all(NAME.fullmatch(os.path.basename(file.path)) for file in files):
        files.sort(key=lambda file: file.start)
    log = place / "events.jsonl"
    return Run(files, log if log.is_file() else None, -math.inf, math.inf)
