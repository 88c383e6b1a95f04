"""The tables and images of a recording.

astropy takes milliseconds to open a file, and a night has tens of thousands. The headers of their
extensions repeat, so it is asked only once about each.
"""

import contextlib
import functools
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._files import library, refuse_later_format

BLOCK_BYTES = 2880
LAST_BLOCK = re.compile(rb"(?:.{80})*?END {77}", re.DOTALL)
IMAGE_TYPES = {(8, 0): "u1", (16, 0): ">i2", (16, 0x8000): ">u2", (-32, 0): ">f4"}  # BITPIX, BZERO


def _next_header(file: Any) -> bytes:
    """Empty at the end of the file."""
    header = block = bytes(file.read(BLOCK_BYTES))
    while header and not LAST_BLOCK.match(block):
        if not (header.startswith((b"SIMPLE", b"XTENSION")) and (block := file.read(BLOCK_BYTES))):
            raise ValueError("it is damaged, or not FITS")
        header += block
    return header


@functools.lru_cache(1024)
def _parse(text: bytes) -> tuple[Any, str | None, int]:
    """The header, its name, and the bytes that lie between it and the next."""
    header = library("astropy.io.fits", "recordings").Header.fromstring(text)
    return header, header.get("EXTNAME"), max(header.data_size_padded, 0)


@functools.lru_cache(1024)
def _layout(text: bytes) -> tuple[Any, int]:
    """The type of a table's rows, and their number."""
    table = library("astropy.io.fits", "recordings").BinTableHDU.fromstring(text)
    return table.columns.dtype.newbyteorder(">"), table.header["NAXIS2"]


@functools.lru_cache(1024)
def _image_layout(text: bytes) -> tuple[Any, tuple[int, ...], bool] | None:
    """Its type, its shape and whether it is unsigned; None unless it is as aortc stores one."""
    header = _parse(text)[0]
    form = header.get("BITPIX"), header.get("BZERO", 0)
    scaled = header.get("BSCALE", 1) != 1 or "BLANK" in header
    if header["XTENSION"] != "IMAGE" or form not in IMAGE_TYPES or scaled:
        return None
    shape = tuple(header[f"NAXIS{axis}"] for axis in range(header["NAXIS"], 0, -1))
    return np.dtype(IMAGE_TYPES[form]), shape, form[1] != 0


def open_in_astropy(path: str) -> Any:
    return library("astropy.io.fits", "recordings").open(path, memmap=False)


class Recording:
    """An open file, whose headers are read no further than they are needed."""

    def __init__(self, path: str, file: Any) -> None:
        if not (text := _next_header(file)).startswith(b"SIMPLE"):
            raise ValueError("it is empty, or not FITS")
        self.path, self._file = path, file
        self.header, _, data_bytes = _parse(text)
        refuse_later_format(self.header, path)
        self._found: dict[str | None, tuple[bytes, int]] = {}  # each header, and where it ends
        self._next = file.tell() + data_bytes

    def _find(self, name: str) -> tuple[bytes, int] | None:
        while name not in self._found:
            self._file.seek(self._next)
            if not (text := _next_header(self._file)):
                return None
            _, own_name, data_bytes = _parse(text)
            self._found.setdefault(own_name, (text, self._file.tell()))
            self._next = self._file.tell() + data_bytes
        return self._found[name]

    def _read(self, start: int, kind: Any, count: int) -> NDArray[Any]:
        self._file.seek(start)
        return np.frombuffer(self._file.read(count * kind.itemsize), kind, count)

    def table(self, name: str) -> NDArray[Any] | None:
        """Its rows as they are stored, or None if the file has no such table."""
        found = self._find(name)
        return self._read(found[1], *_layout(found[0])) if found else None

    def images(self, name: str, first: int, end: int) -> NDArray[Any]:
        """That slice of the first axis."""
        if not (found := self._find(name)):
            raise ValueError(f"it has no {name}")
        if not _parse(found[0])[2]:
            return np.zeros((end - first, 0), np.float32)
        if not (layout := _image_layout(found[0])):  # as after fpack
            with open_in_astropy(self.path) as hdus:
                return np.asarray(hdus[name].section[first:end])
        kind, (count, *shape), unsigned = layout
        if end > count:
            raise ValueError(f"its {name} has too few rows")
        size = math.prod(shape)
        values = self._read(found[1] + first * size * kind.itemsize, kind, (end - first) * size)
        return (values ^ np.uint16(0x8000) if unsigned else values).reshape(end - first, *shape)


@contextlib.contextmanager
def open_recording(path: str) -> Iterator[Recording]:
    unpacked = library("astropy.utils.data", "recordings").get_readable_fileobj
    with open(path, "rb") as stored, unpacked(stored, encoding="binary") as file:
        yield Recording(path, file)
