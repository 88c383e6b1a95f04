"""The client of a running service."""

import contextlib
import json
import operator
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _program
from ._errors import Error, InputError, NoServiceError
from ._feed import Feed
from ._frames import Frame, Frames
from ._link import Link, candidate_paths
from ._program import Progress

PROTOCOL = 1
BOXES_KEY = re.compile(r"sensor\.(?:(.+)\.)?boxes")

FileName = str | os.PathLike[str]


class Change(NamedTuple):
    """Where a change took effect."""

    generation: int
    record: int
    """Of the first frame that has it, for `Client.frames(start=...)`."""
    frame: int
    """The first camera frame number that can have it."""


def _change(reply: dict[str, Any]) -> Change:
    return Change(*(reply[name] for name in Change._fields))


def connect(socket: FileName | None = None, *, timeout: float | None = 60) -> "Client":
    """Finds the service as `aortc ctl` does. `timeout` is the seconds to wait for each reply."""
    if timeout is not None and not timeout > 0:
        raise InputError(f"timeout must be None or seconds above 0, not {timeout}")
    first, *others = candidate_paths(socket)
    try:
        return Client(first, timeout)
    except NoServiceError:
        if not others or not os.path.exists(others[0]):
            raise
    return Client(others[0], timeout)


class Client:
    """Made by `connect`. Threads may share one, and it goes on with a restarted service."""

    def __init__(self, socket: str, timeout: float | None) -> None:
        self.socket, self.timeout = socket, timeout
        self._attached: Feed | None = None
        status = self.status()
        if status.get("protocol") != PROTOCOL:
            raise Error(
                f"aortc {status.get('version')} speaks protocol {status.get('protocol')}, and this "
                f"package {PROTOCOL}; install the package that came with the service"
            )

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        """Lets go of the telemetry's memory. The loop stays as it is."""
        self._attached = None

    def __getstate__(self) -> dict[str, Any]:
        """For multiprocessing. A copy of the rings would show the same frames for ever."""
        return {**vars(self), "_attached": None}

    def __repr__(self) -> str:
        return f"<aortc.Client at {self.socket}>"

    def _link(self) -> contextlib.closing[Link]:
        return contextlib.closing(Link(self.socket, self.timeout))

    def request(self, command: str, /, **fields: object) -> dict[str, Any]:
        """Sends any request of the socket's protocol, and returns the fields of its reply."""
        # A connection for each, so that a late reply is never taken for the next one's.
        with self._link() as link:
            return link.ask(command, **fields)

    def status(self) -> dict[str, Any]:
        """What `aortc ctl status --json` prints."""
        return self.request("status")

    def open_loop(self) -> None:
        """Puts the flat and the offsets on the mirror, and empties the integrator."""
        self.request("open")

    def close_loop(self) -> None:
        """Starts correcting."""
        self.request("close")

    def hold(self) -> None:
        """Keeps the last correction."""
        self.request("hold")

    def park(self) -> None:
        """Ramps the mirror to its safe shape."""
        self.request("park")

    def reset(self) -> None:
        """Clears a fault."""
        self.request("reset")

    def stop(self) -> None:
        """Parks the mirror and ends the service."""
        pid = self.status()["pid"]
        self.request("stop")
        _arrays.sweep(pid, list)

    def get(self, key: str) -> Any:
        """A number, a boolean, text, a numpy array, or None for a key without a value."""
        value = self.request("get", key=key)["value"]
        if boxes := BOXES_KEY.fullmatch(key.lower()):  # they need not come from a file
            for sensor in self.request("geometry")["sensors"]:
                if sensor["name"].lower() == (boxes[1] or ""):
                    return np.array(sensor["boxes"]) if sensor["boxes"] else None
        if isinstance(value, str) and value.startswith("/") and self._takes_array(key):
            return _arrays.shaped(_arrays.load(value, self._convert), key)
        return value

    def set(self, key: str, value: ArrayLike | FileName | None) -> Change:
        """Returns once the value is in use. An array may be a file's name; None unsets a key."""
        return self.update({key: value})

    def update(self, values: Mapping[str, ArrayLike | FileName | None]) -> Change:
        """Sets several keys, checked together. All take effect on one frame, or none does."""
        plain = {key: self._plain(key, value) for key, value in values.items()}
        arrays = {key: each for key, each in plain.items() if isinstance(each, np.ndarray)}
        pid = self.status()["pid"] if arrays else 0
        with contextlib.ExitStack() as files:
            for key, array in arrays.items():
                plain[key] = files.enter_context(_arrays.offered(array, self.socket, pid))
            change = _change(self.request("update", values=plain, folder=_working_folder()))
        if arrays:
            with contextlib.suppress(Error):  # the change is made, whatever becomes of the service
                _arrays.sweep(pid, self._array_files)
        return change

    def _plain(self, key: str, value: ArrayLike | FileName | None) -> object:
        """What the request holds, or the array of a key that takes one."""
        if isinstance(value, os.PathLike):
            value = os.path.abspath(os.path.expanduser(value))
        elif isinstance(value, str) and value.startswith("~/") and self._takes_array(key):
            value = os.path.expanduser(value)
        if value is None or isinstance(value, str):
            return value
        array = _arrays.as_numbers(value, key)
        if self._takes_array(key):
            if not array.ndim:
                raise InputError(f"{key} takes an array, a file's name or None")
            return array
        if array.ndim:
            self.request("get", key=key)  # which explains a key that is misspelt
        if array.ndim > 1:
            raise InputError(f"{key} does not take an array of shape {array.shape}")
        is_switch = not array.ndim and array.dtype.kind == "b"
        return bool(array) if is_switch else ", ".join(map(str, array.flat))

    def _takes_array(self, key: str) -> bool:
        types = {each["key"].lower(): each["type"] for each in self.request("keys")["keys"]}
        return types.get(key.lower()) == "array" or key.lower().startswith("offset.")

    def _array_files(self) -> list[str | None]:
        return [each["value"] for each in self.request("keys")["keys"] if each["type"] == "array"]

    @contextlib.contextmanager
    def poke(self, shape: ArrayLike) -> Iterator[Change]:
        """Adds a shape to the flat for a `with` block. It also ends if this process is killed."""
        with self._link() as link:
            try:
                values = np.atleast_1d(_arrays.as_numbers(shape, "the shape").squeeze())
                yield _change(link.ask("poke", values=values.astype(float)))
            finally:
                with contextlib.suppress(Error, OSError):  # then it ends with the connection
                    link.ask("poke", values=None)

    def _feed(self) -> Feed:
        feed = self._attached
        if not feed or feed.records.ending():
            self._attached = None
            self._attached = feed = Feed.attach(self.request)
        return feed

    def latest(self, *, timeout: float | None = None) -> Frame:
        """The newest frame, however old. It waits only if there has been none."""
        return self._feed().latest(timeout)

    def frames(
        self,
        count: int,
        *,
        pixels: bool = False,
        start: int | None = None,
        timeout: float | None = None,
    ) -> Frames:
        """The next `count` frames that the loop uses, or those from the record `start`.

        `timeout` is the longest silence in seconds; by default camera.timeout_ms, but at least 2.
        """
        if operator.index(count) < 0 or (start is not None and operator.index(start) < 0):
            raise InputError("the count of frames and their start cannot be negative")
        return self._feed().frames(count, pixels, None if start is None else int(start), timeout)

    def calibrate(
        self,
        step: str,
        /,
        *words: FileName,
        progress: Progress | None = None,
        timeout: float | None = None,
        **options: object,
    ) -> dict[str, Any]:
        """Runs `aortc calibrate STEP` as `run` does, and returns the figures of each step."""
        return self._run(["calibrate", step, *words], options, progress, timeout)

    def run(
        self,
        command: str,
        /,
        *words: FileName,
        progress: Progress | None = None,
        timeout: float | None = None,
        **options: object,
    ) -> dict[str, Any]:
        """Runs a command such as `aortc record` on this service, and returns its JSON object.

        `max_delay=8` gives `--max-delay 8`. `progress(step, fraction)` is called as it goes.
        """
        return self._run([command, *words], options, progress, timeout)

    def _run(
        self,
        words: list[FileName],
        options: dict[str, object],
        progress: Progress | None,
        timeout: float | None,
    ) -> dict[str, Any]:
        options |= {"socket": self.socket, "json": True, "progress": "json" if progress else None}
        with tempfile.TemporaryDirectory(prefix="aortc-") as scratch:
            line = [*map(os.fsdecode, words), *_program.option_words(options, scratch)]
            return dict(json.loads(_program.run([self._find_program(), *line], progress, timeout)))

    def _find_program(self) -> str:
        with self._link() as link:
            return _program.find(link.peer_pid())

    def _convert(self, source: str, target: str) -> None:
        _program.run([self._find_program(), "convert", "array", source, target])


def _working_folder() -> str:
    """Without one, the service refuses a relative path and takes everything else."""
    try:
        folder = os.getcwd()
        folder.encode()
    except (OSError, UnicodeError):
        return ""
    return folder
