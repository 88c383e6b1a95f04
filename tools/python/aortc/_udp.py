"""The far ends of the service's `udp` camera and mirror; see docs/reference/cameras.md."""

import contextlib
import socket
import struct
import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import as_numbers
from ._errors import Error, InputError, TimedOutError

VERSION = 1
PIXELS = struct.Struct("<4sHHQII")
COMMANDS = struct.Struct("<4sHHQQII")
FORMATS = {"u1": 1, "u2": 2, "f4": 3}
PAYLOAD_BYTES = 64000
MAX_ACTUATORS = 16384
MAX_UNFINISHED = 16
RECEIVE_BUFFER_BYTES = 4 << 20

Datagram = tuple[bytes, memoryview]


def _resolve(address: str) -> tuple[socket.socket, Any]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise InputError(f"{address!r} is not HOST:PORT, such as 127.0.0.1:50001")
    try:
        found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError) as cause:
        raise InputError(f"cannot find the host of {address}: {cause}") from None
    # IPv4 for a name that has both, as the service chooses.
    family, kind, _, _, place = min(found, key=lambda each: each[0] != socket.AF_INET)
    return socket.socket(family, kind), place


def frame_datagrams(image: ArrayLike, number: int) -> list[Datagram]:
    pixels = as_numbers(image, "a frame")
    if pixels.ndim != 2 or not pixels.size:
        raise InputError(f"a frame is (height, width), not {pixels.shape}")
    kind = pixels.dtype.str[1:] if pixels.dtype.str[1:] in FORMATS else "f4"
    data = np.ascontiguousarray(pixels, "<" + kind).data.cast("B")
    return [
        (
            PIXELS.pack(b"AOPX", VERSION, FORMATS[kind], number, offset, len(data)),
            data[offset : offset + PAYLOAD_BYTES],
        )
        for offset in range(0, len(data), PAYLOAD_BYTES)
    ]


class Camera:
    """Sends frames to `address`, the service's camera.listen."""

    def __init__(self, address: str) -> None:
        self._socket, self._place = _resolve(address)
        self._number = 0

    def __enter__(self) -> "Camera":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def send(self, image: ArrayLike, number: int | None = None) -> int:
        """Sends (height, width) pixels, and returns their number: by default the last plus one.

        uint8 and uint16 go as they are, and all else as float32.
        """
        self._number = self._number + 1 if number is None else int(number)
        self._transmit(frame_datagrams(image, self._number))
        return self._number

    def _transmit(self, datagrams: list[Datagram]) -> None:
        try:
            for datagram in datagrams:
                self._socket.sendmsg(datagram, [], 0, self._place)
        except OSError as cause:
            raise Error(f"cannot send a frame to {self._place[0]}: {cause.strerror}") from None


class Command(NamedTuple):
    values: NDArray[np.float32]
    frame: int
    """The number of the frame that it answers, else of the last one that the service saw."""
    number: int
    """The service's count of commands sent."""


class Mirror:
    """Receives commands at `address`, the service's mirror.address."""

    def __init__(self, address: str) -> None:
        self._socket, place = _resolve(address)
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
            self._socket.bind(place)
        except OSError as cause:
            self._socket.close()
            raise Error(f"cannot listen at {address}: {cause.strerror}") from None
        self._sender: object = None
        self._newest = -1
        self._unfinished: dict[tuple[int, int], tuple[NDArray[np.float32], NDArray[np.bool_]]] = {}

    def __enter__(self) -> "Mirror":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def receive(self, timeout: float | None = None) -> Command:
        """The next whole command. It is never a repeat, or older than the one before."""
        start = time.monotonic()
        while True:
            left = None if timeout is None else max(start + timeout - time.monotonic(), 0)
            self._socket.settimeout(left)
            try:
                datagram, sender = self._socket.recvfrom(65536)
            except (TimeoutError, BlockingIOError):
                raise TimedOutError(
                    f"no command came within {timeout:g} s; check mirror.address, and that the "
                    "loop is open or closed"
                ) from None
            if command := self._take(datagram, sender):
                return command

    def latest(self) -> Command | None:
        """The newest of the commands that are waiting, or None. It passes over the others."""
        command = None
        with contextlib.suppress(TimedOutError):
            while True:
                command = self.receive(0)
        return command

    def _take(self, datagram: bytes, sender: object) -> Command | None:
        if len(datagram) <= COMMANDS.size or len(datagram) % 4:
            return None
        magic, version, _, frame, number, first, total = COMMANDS.unpack_from(datagram)
        part = np.frombuffer(datagram, "<f4", offset=COMMANDS.size)
        end = first + len(part)
        if (magic, version) != (b"AODM", VERSION) or not end <= total <= MAX_ACTUATORS:
            return None
        if sender != self._sender:  # a new service, or a guardian that parks, counts afresh
            self._sender, self._newest, self._unfinished = sender, -1, {}
        if number <= self._newest:
            return None
        values, there = self._unfinished.setdefault(
            (number, total), (np.zeros(total, np.float32), np.zeros(total, np.bool_))
        )
        values[first:end], there[first:end] = part, True
        if there.all():
            self._newest = number
            del self._unfinished[number, total]
            return Command(values, frame, number)
        if len(self._unfinished) > MAX_UNFINISHED:
            del self._unfinished[min(self._unfinished)]
        return None
