"""Frames from the two rings of one service, for as long as it has the same boxes."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import Error, TimedOutError
from ._frames import Frame, Frames, find_gaps
from ._ring import Ring

RING_FOLDER = "/dev/shm"
STATES = np.array(["idle", "open", "closed", "hold", "parked", "fault", "unknown"])
FORMATS = {1: "u1", 2: "u2", 3: "f4", 4: "i2"}
HEADING = [
    ("number", "i8"),
    ("generation", "i8"),
    ("time", "f8"),
    ("monotonic_ns", "i8"),
    ("latency_us", "f4"),
    ("ingest_us", "f4"),
    ("product_us", "f4"),
    ("state", "u4"),
    ("sent", "u4"),
    ("clipped", "u4"),
    ("light", "f4"),
    ("saturated", "u4"),
]
FORMAT_AT, PIXELS_AT = 8, 64
MIN_PATIENCE_S = 2.0
MIN_POLL_S, MAX_POLL_S = 1e-4, 5e-3
ATTACH_TRIES = 3

Ask = Callable[..., dict[str, Any]]


def device_key(kind: str, name: str, key: str) -> str:
    return ".".join(filter(None, (kind, name, key)))


def _columns(rows: NDArray[Any]) -> dict[str, Any]:
    floats = ("slopes", "commands", "time", "latency_us", "light")
    probe = rows["probe"] if "probe" in (rows.dtype.names or ()) else np.zeros(len(rows), "f4")
    whole = ("number", "generation", "clipped", "saturated")
    return {
        **{name: rows[name] for name in floats},
        **{name: rows[name].astype(np.int64) for name in whole},
        "state": STATES[np.minimum(rows["state"], len(STATES) - 1)],
        "probe": probe,
        "sent": rows["sent"] != 0,
    }


class Feed:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        names = ask("status")["rings"]
        self.records = Ring(RING_FOLDER + names["records"])
        self._pixels = Ring(RING_FOLDER + names["pixels"])
        self.status = ask("status")  # it describes these rings unless they have ended by now
        if ending := self.records.ending():
            raise ending
        values = [
            ("slopes", "f4", (self.records.slopes,)),
            ("commands", "f4", (self.records.actuators,)),
        ]
        self.record_type = np.dtype([*HEADING, *values])
        if self.records.entry_bytes > self.record_type.itemsize:
            self.record_type = np.dtype([*HEADING, *values, ("probe", "f4")])

    @classmethod
    def attach(cls, ask: Ask) -> "Feed":
        """The rings may be replaced while they are being opened."""
        for _ in range(ATTACH_TRIES - 1):
            try:
                return cls(ask)
            except TimedOutError:
                raise
            except (Error, FileNotFoundError, PermissionError):
                continue
        try:
            return cls(ask)
        except (FileNotFoundError, PermissionError) as cause:
            raise Error(
                f"cannot read the telemetry: {cause}; it needs the service's {RING_FOLDER}, and "
                "its user or service.group"
            ) from None

    def wait(self, index: int, timeout: float | None) -> None:
        """Until that record has been written. The time-out is for the silence after a frame."""
        since, seen, patience = time.monotonic(), self.records.count(), timeout
        while seen <= index:
            # These first: a stall of ours is not the camera's, and a last frame is still read.
            silence, ending = time.monotonic() - since, self.records.ending()
            if (count := self.records.count()) > seen:
                since, seen = time.monotonic(), count
            elif ending:
                raise ending
            elif patience is None and silence > MIN_PATIENCE_S:
                patience = self._camera_timeout_s()
            elif patience is not None and silence > patience:
                raise TimedOutError(f"no frame has come for {silence:.3g} s; check the camera")
            else:
                time.sleep(min(max(silence / 8, MIN_POLL_S), MAX_POLL_S))

    def _camera_timeout_s(self) -> float:
        keys = [device_key("camera", each["name"], "timeout_ms") for each in self.status["cameras"]]
        return min(float(self._ask("get", key=key)["value"]) for key in keys) / 1000

    def read_record(self, index: int) -> NDArray[Any] | None:
        entry = self.records.copy(index, self.record_type.itemsize)
        return None if entry is None else entry.view(self.record_type)

    def _read_pixels(self, index: int) -> NDArray[Any] | None:
        ring = self._pixels
        if (heading := ring.copy(index, PIXELS_AT)) is None:
            return None
        code = int(heading[FORMAT_AT:].view("u4")[0])
        if code not in FORMATS:
            raise Error(f"pixel format {code} is unknown; install the service's own package")
        kind = np.dtype(FORMATS[code])
        entry = ring.copy(index, PIXELS_AT + ring.height * ring.width * kind.itemsize)
        if entry is None:
            return None
        return entry[PIXELS_AT:].view(kind).reshape(ring.height, ring.width)

    def latest(self, timeout: float | None) -> Frame:
        self.wait(0, timeout)
        while True:
            index = self.records.count() - 1
            pixels, rows = self._read_pixels(index), self.read_record(index)
            if pixels is not None and rows is not None:
                break
        row = {
            name: each[0] if each.ndim > 1 else each.item() for name, each in _columns(rows).items()
        }
        return Frame(**row, record=index, pixels=pixels, _devices=self.status)

    def _next_record(self, index: int, timeout: float | None) -> tuple[int, NDArray[Any]]:
        self.wait(index, timeout)
        while (row := self.read_record(index)) is None:
            # Not the very oldest, which would be overwritten in its turn.
            count, capacity = self.records.count(), self.records.capacity
            index = min(max(index + 1, count - capacity + capacity // 8), count - 1)
        return index, row

    def frames(self, count: int, pixels: bool, start: int | None, timeout: float | None) -> Frames:
        shape = (self._pixels.height, self._pixels.width) if pixels else (0, 0)
        rows, records = np.zeros(count, self.record_type), np.zeros(count, np.int64)
        cube, has_pixels = np.zeros((count, *shape), np.uint8), np.zeros(count, np.bool_)
        index = first = self.records.count() if start is None else start

        def gather(done: int) -> Frames:
            return Frames(
                **_columns(rows[:done]),
                record=records[:done],
                pixels=cube[:done],
                has_pixels=has_pixels[:done],
                gaps=find_gaps(rows["number"][:done], records[:done], first),
                _devices=self.status,
            )

        for row in range(count):
            try:
                index, rows[row : row + 1] = self._next_record(index, timeout)
                image = self._read_pixels(index) if pixels else None
            except Error as error:
                error.frames = gather(row)
                raise
            if image is not None:
                cube = _widened(cube, row, image.dtype)
                cube[row], has_pixels[row] = image, True
            records[row] = index
            index += 1
        return gather(count)


def _widened(cube: NDArray[Any], used: int, kind: np.dtype[Any]) -> NDArray[Any]:
    """The camera's format shows only in its frames, and may change among them."""
    if np.can_cast(kind, cube.dtype):
        return cube
    wider = np.zeros(cube.shape, np.promote_types(cube.dtype, kind))
    wider[:used] = cube[:used]
    return wider
