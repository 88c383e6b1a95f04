"""One telemetry ring, mapped for reading; see docs/reference/telemetry.md."""

import fcntl
import mmap
import os
import struct
import threading
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import BoxesChangedError, Error, NoServiceError

MAGIC, VERSION = b"AORTCRNG", 1
HEADER = struct.Struct("=8sII3Q4I")
HEADER_BYTES, CLOSED_AT, COUNT_AT, ENTRY_AT = 128, 12, 64, 64
REPLACED = 2


def _fence() -> None:
    """Python has no fences. A release and then an acquire keeps loads in order on ARM too."""
    lock = threading.Lock()
    lock.acquire()
    lock.release()
    lock.acquire()


class Ring:
    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        size = os.fstat(self._file).st_size
        if size < HEADER_BYTES or os.pread(self._file, len(MAGIC), 0) != MAGIC:
            raise Error(f"{path} is not a telemetry ring")
        memory = mmap.mmap(self._file, size, prot=mmap.PROT_READ)
        header: tuple[int, ...] = HEADER.unpack_from(memory)[1:]
        version, _, self.entry_bytes, slot_bytes, self.capacity = header[:5]
        self.width, self.height, self.slopes, self.actuators = header[5:]
        if version != VERSION:
            raise Error(
                f"{path} has version {version}, and this package reads {VERSION}; install the "
                "package that came with the service"
            )
        fits = 0 < self.capacity * slot_bytes <= size - HEADER_BYTES
        if not fits or ENTRY_AT + self.entry_bytes > slot_bytes:
            raise Error(f"the header of {path} does not fit its size")
        self._closed: NDArray[np.uint32] = np.frombuffer(memory, np.uint32, 1, CLOSED_AT)
        self._count: NDArray[np.uint64] = np.frombuffer(memory, np.uint64, 1, COUNT_AT)
        slots = np.frombuffer(memory, np.uint8, self.capacity * slot_bytes, HEADER_BYTES)
        self._slots = slots.reshape(self.capacity, slot_bytes)
        self._stamps = self._slots.view(np.uint64)[:, 0]

    def count(self) -> int:
        count = int(self._count[0])
        _fence()
        return count

    def copy(self, index: int, size: int) -> NDArray[Any] | None:
        """The first bytes of an entry below `count`; None if it was overwritten, even in part."""
        slot = index % self.capacity
        entry = self._slots[slot, ENTRY_AT : ENTRY_AT + size].copy()
        _fence()
        return entry if int(self._stamps[slot]) == index + 1 else None

    def ending(self) -> Error | None:
        """Why no more entries will come."""
        abandoned = self._abandoned()  # first, as a writer that ends in order sets `closed` before
        if self._closed[0] == REPLACED:
            return BoxesChangedError("the service was given other boxes")
        if self._closed[0]:
            return NoServiceError("the service has stopped")
        if abandoned:
            return NoServiceError("the service went away without stopping; see its log")
        return None

    def _abandoned(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True
