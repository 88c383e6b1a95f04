"""Feeds aortc's `shm` camera, and takes the commands of its `shm` mirror. For x86-64.

Run it beside `aortc run bench.ini`: it shows a grid of spots and prints the newest command.
"""

import mmap
import os
import struct
import time
from pathlib import Path

import numpy as np

FORMATS = {"uint8": 1, "uint16": 2, "float32": 3, "int16": 4}


def words_of(memory: mmap.mmap) -> memoryview:
    """A count or a stamp must be stored and loaded in one piece, which `struct` does not do."""
    return memoryview(memory).cast("Q")


class FrameWriter:
    def __init__(self, name: str, width: int, height: int, capacity: int = 8) -> None:
        entry_bytes = 64 + 4 * width * height
        self.slot_bytes = 64 + -(-entry_bytes // 64) * 64
        self.shape, self.capacity, self.count = (height, width), capacity, 0
        path = Path("/dev/shm", name)
        path.unlink(missing_ok=True)
        with path.open("x+b") as file:
            os.posix_fallocate(file.fileno(), 0, 128 + capacity * self.slot_bytes)
            self.memory = mmap.mmap(file.fileno(), 0)
        self.words = words_of(self.memory)
        layout = entry_bytes, self.slot_bytes, capacity, width, height
        struct.pack_into("II3Q2I", self.memory, 8, 1, 0, *layout)
        self.memory[:8] = b"AORTCRNG"

    def write(self, image: np.ndarray, number: int) -> None:
        if image.shape != self.shape:
            raise ValueError(f"the image must be {self.shape}")
        self.begin(number, image.dtype)[:] = image
        self.commit()

    def begin(self, number: int, dtype: np.dtype) -> np.ndarray:
        """Returns the next frame's pixels, to be filled from the top."""
        self.slot = 128 + self.count % self.capacity * self.slot_bytes
        self.report(0)
        self.words[self.slot // 8] = 0
        struct.pack_into("QI", self.memory, self.slot + 64, number, FORMATS[dtype.name])
        return np.ndarray(self.shape, dtype.name, self.memory, self.slot + 128)

    def report(self, rows: int) -> None:
        """Optional: so many rows are final, and the engine may start on them."""
        self.words[self.slot // 8 + 1] = rows

    def commit(self) -> None:
        struct.pack_into("q", self.memory, self.slot + 80, time.monotonic_ns())
        self.count += 1
        self.words[self.slot // 8] = self.count
        self.words[64 // 8] = self.count


class CommandReader:
    def __init__(self, name: str) -> None:
        with Path("/dev/shm", name).open("rb") as file:
            self.memory = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        self.words = words_of(self.memory)
        self.slot_bytes, self.capacity = struct.unpack_from("2Q", self.memory, 24)
        (self.actuators,) = struct.unpack_from("I", self.memory, 52)

    def count(self) -> int:
        return self.words[64 // 8]

    def read(self, index: int) -> tuple[int, np.ndarray] | None:
        """The frame that it answers, and the command; None if it is not there yet, or no longer."""
        if not 0 <= index < self.count():
            return None
        slot = 128 + index % self.capacity * self.slot_bytes
        entry = self.memory[slot + 64 : slot + 128 + 4 * self.actuators]
        if self.words[slot // 8] != index + 1:
            return None
        return struct.unpack_from("Q", entry)[0], np.frombuffer(entry, "f4", offset=64)


def main() -> None:
    image = np.zeros((64, 64), np.uint16)
    image[4::8, 4::8] = 1000
    frames, commands = FrameWriter("wfs", 64, 64), CommandReader("dm")
    while True:
        frames.write(image, frames.count + 1)
        time.sleep(0.002)
        if frames.count % 500 == 0:
            print(commands.read(commands.count() - 1))


if __name__ == "__main__":
    main()
