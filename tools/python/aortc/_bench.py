"""A simulator in the loop, one frame at a time."""

import contextlib
import operator
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._client import Client
from ._errors import BoxesChangedError, InputError, TimedOutError
from ._feed import Feed, device_key
from ._udp import Camera, Mirror, frame_datagrams

DATAGRAM_COST_BYTES = 132 << 10  # the most of a socket's buffer that one takes, with its overhead

Sense = Callable[[NDArray[np.float32]], ArrayLike | Mapping[str, ArrayLike]]


class Bench:
    """Stands in for all of the service's cameras and mirrors, whose drivers must be `udp`.

    `sense(commands)` returns the image for that shape of the mirrors; for several cameras, a dict
    of images by name. No frame is made before the last has been answered, so the command for frame
    n is first seen in exactly frame n + `delay`, however slow the simulator is. A mount is left to
    its own driver, and its commands are in that shape as they were sent.
    """

    def __init__(self, client: Client, sense: Sense, *, delay: int = 2) -> None:
        if operator.index(delay) < 1:
            raise InputError(f"the delay is at least 1 frame, not {delay}")
        self._client, self._sense = client, sense
        self._feed = Feed.attach(client.request)
        status = self._feed.status
        with contextlib.ExitStack() as sockets:
            self._cameras = [
                (each, sockets.enter_context(Camera(self._address("camera", each, "listen"))))
                for each in status["cameras"]
            ]
            self._mirrors = [
                (each, sockets.enter_context(Mirror(self._address("mirror", each, "address"))))
                for each in status["mirrors"]
                if each["driver"] != "null" and not each["mount"]
            ]
            self._mounts = [each for each in status["mirrors"] if each["mount"]]
            self._number, self._held = 0, np.zeros(status["actuators"], np.float32)
            if self._feed.records.count():  # we follow an earlier bench
                last = self._feed.latest(client.timeout)
                self._number, self._held = last.number, last.commands.copy()
            self._sockets = sockets.pop_all()
        self._shapes = deque([self._held.copy()] * delay, maxlen=int(delay))
        self._turn = threading.Lock()

    def _address(self, kind: str, device: dict[str, Any], key: str) -> str:
        if device["driver"].lower() != "udp":
            driver = device_key(kind, device["name"], "driver")
            raise InputError(f"{driver} is {device['driver']}, but a Bench needs udp")
        return str(self._client.get(device_key(kind, device["name"], key)))

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._sockets.close()

    def step(self, frames: int = 1) -> None:
        """Makes so many frames, and returns when the last has been answered."""
        for _ in range(frames):
            with self._turn:
                self._exchange(self._images(self._sense(self._shapes[0].copy())))
                self._shapes.append(self._held.copy())

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Makes frames in a thread during a `with` block, as a calibration needs them.

        What that thread raises is raised at the end of the block.
        """
        ended = threading.Event()
        failures: list[Exception] = []

        def work() -> None:
            try:
                while not ended.is_set():
                    self.step()
            except Exception as failure:
                failures.append(failure)

        thread = threading.Thread(target=work, name="aortc bench", daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            if failures:
                raise failures[0]

    def _images(self, seen: ArrayLike | Mapping[str, ArrayLike]) -> list[ArrayLike]:
        """In the order of the cameras. The service would ignore a wrong size in silence."""
        wanted = {
            each["name"].lower(): (each["height"], each["width"]) for each, _ in self._cameras
        }
        named = seen if isinstance(seen, Mapping) else {next(iter(wanted)): seen}
        images = {name.lower(): image for name, image in named.items()}
        shapes = {name: np.shape(image) for name, image in images.items()}
        if shapes != wanted:
            raise InputError(f"the cameras' (height, width) are {wanted}, but sense gave {shapes}")
        return [images[name] for name in wanted]

    def _exchange(self, images: list[ArrayLike]) -> None:
        if self._feed.records.ending():
            self._feed = Feed.attach(self._client.request)
        for place, mirror in self._mirrors:  # ramps go on between frames
            if ramp := mirror.latest():
                self._hold(place, ramp.values)
        index = self._feed.records.count()
        self._number += 1
        for which, image in enumerate(images):
            self._send(which, image)
        if not self._answered(index):
            return
        for place, mirror in self._mirrors:
            while (command := mirror.receive(self._client.timeout)).frame != self._number:
                pass
            self._hold(place, command.values)

    def _send(self, which: int, image: ArrayLike) -> None:
        """A frame that is larger than the service's socket buffer goes a bufferful at a time."""
        place, camera = self._cameras[which]
        datagrams = frame_datagrams(image, self._number)
        room = max(int(place["readings"]["receive_buffer_bytes"]) // DATAGRAM_COST_BYTES, 1)
        before = self._datagrams_taken(which) if len(datagrams) > room else 0
        for sent in range(0, len(datagrams), room):
            since, patience = time.monotonic(), self._client.timeout
            while sent and self._datagrams_taken(which) < before + sent:
                if patience is not None and time.monotonic() - since > patience:
                    raise TimedOutError(f"the service has taken no pixels for {patience:g} s")
            camera._transmit(datagrams[sent : sent + room])

    def _datagrams_taken(self, which: int) -> int:
        return int(self._client.status()["cameras"][which]["readings"]["datagrams_used"])

    def _answered(self, index: int) -> bool:
        """Only telemetry tells a command that is late from none at all, as in `idle`."""
        with contextlib.suppress(BoxesChangedError):  # the service drops frames meanwhile
            while True:
                self._feed.wait(index, self._client.timeout)
                row = self._feed.read_record(index)
                if row is not None and row["number"][0] == self._number:
                    for place in self._mounts:
                        self._hold(
                            place,
                            row["commands"][0][place["first_actuator"] :][: place["actuators"]],
                        )
                    return bool(row["sent"][0])
                index += 1
        return False

    def _hold(self, place: dict[str, Any], values: NDArray[np.float32]) -> None:
        self._held[place["first_actuator"] :][: place["actuators"]] = values
