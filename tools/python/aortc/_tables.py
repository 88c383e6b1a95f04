"""One table of a recording.

astropy takes milliseconds to open a file, and a night has tens of thousands. The headers of their
extensions repeat, so it is asked only once about each.
"""

import functools
import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._files import library, refuse_later_format

BLOCK_BYTES = 2880
LAST_BLOCK = re.compile(rb"(?:.{80})*?END {77}", re.DOTALL)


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


def read_table(path: str, name: str) -> NDArray[Any] | None:
    """Its rows as they are stored, or None if the file has no such table."""
    unpacked = library("astropy.utils.data", "recordings").get_readable_fileobj
    with open(path, "rb") as stored, unpacked(stored, encoding="binary") as file:
        if not (text := _next_header(file)).startswith(b"SIMPLE"):
            raise ValueError("it is empty, or not FITS")
        refuse_later_format(_parse(text)[0], path)
        while text:
            _, own_name, data_bytes = _parse(text)
            if own_name == name:
                row, count = _layout(text)
                return np.frombuffer(file.read(data_bytes), row, count)
            file.seek(data_bytes, os.SEEK_CUR)
            text = _next_header(file)
    return None
