"""Running the `aortc` program, which does the calibrations and writes recordings."""

import contextlib
import json
import os
import selectors
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from ._arrays import as_numbers
from ._errors import Error, TimedOutError, failure

TIDY_UP_S = 60
LISTS = (list, tuple, range, np.ndarray)
ERROR, WARNING = "aortc: error: ", "aortc: warning: "

Progress = Callable[[str, float], object]


def _of_process(pid: int) -> Iterator[str]:
    yield f"/proc/{pid}/exe"
    with contextlib.suppress(OSError):  # another user's process shows only its command line
        name = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes().partition(b"\0")[0])
        if os.path.isabs(name):
            yield name


def find(service_pid: int) -> str:
    if named := os.environ.get("AORTC_PROGRAM"):
        if not (found := shutil.which(named)):
            raise Error(f"$AORTC_PROGRAM is {named}, which is not a program")
        return found
    if found := shutil.which("aortc"):
        return found
    for path in _of_process(service_pid):
        # Another user's file would run with our rights, though nobody asked for it.
        if os.access(path, os.X_OK) and os.stat(path).st_uid in (0, os.geteuid()):
            return path
    raise Error("the aortc program is not found; put it on $PATH, or its path in $AORTC_PROGRAM")


def _option_text(name: str, value: object, scratch: str) -> str:
    if isinstance(value, np.ndarray) and value.ndim > 1:
        np.save(f"{scratch}/{name}.npy", as_numbers(value, name))
        return f"{scratch}/{name}.npy"
    if isinstance(value, Mapping):
        return ",".join(f"{key}={each}" for key, each in value.items())
    if isinstance(value, LISTS):
        return ",".join(map(str, np.ravel(value)))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _is_empty_list(value: object) -> bool:
    return isinstance(value, LISTS) and not np.size(value)


def option_words(options: Mapping[str, object], scratch: str) -> Iterator[str]:
    for name, value in options.items():
        # Without a file to write, --force would only take a calibration that was judged bad.
        replaces = name == "overwrite" and options.get("out")
        word = "--force" if replaces else "--" + name.replace("_", "-")
        if isinstance(value, bool | np.bool_):
            yield from [word] if value else []
        elif value is not None and not _is_empty_list(value):
            yield f"{word}={_option_text(name, value, scratch)}"


def _lines(stream: IO[bytes], timeout: float | None) -> Iterator[str]:
    start, rest = time.monotonic(), b""
    with selectors.DefaultSelector() as selector:
        selector.register(stream, selectors.EVENT_READ)
        while True:
            left = None if timeout is None else start + timeout - time.monotonic()
            if (left is not None and left <= 0) or not selector.select(left):
                raise TimedOutError(f"it was not done within {timeout:g} s, and was interrupted")
            if not (more := os.read(stream.fileno(), 65536)):
                return
            *lines, rest = (rest + more).split(b"\n")
            yield from (line.decode(errors="replace") for line in lines)


def _interrupt(process: subprocess.Popen[bytes]) -> None:
    """It puts the old calibration back first. Not by SIGINT: it has had the terminal's Ctrl-C too,
    and a second ends it at once."""
    process.terminate()
    try:
        process.communicate(timeout=TIDY_UP_S)
    finally:
        process.kill()


def _follow(stream: IO[bytes], progress: Progress | None, timeout: float | None) -> list[str]:
    messages = []
    for line in _lines(stream, timeout):
        if progress and line.startswith("{"):
            report = json.loads(line)
            progress(report["step"], report["fraction"])
        else:
            messages.append(line)
    return messages


def run(
    words: Sequence[str], progress: Progress | None = None, timeout: float | None = None
) -> bytes:
    """Returns its standard output. Its warnings become Python's, and its error an exception."""
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
        ) as process:
            assert process.stderr
            try:
                messages = _follow(process.stderr, progress, timeout)
            except BaseException:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    _interrupt(process)
                raise
        for line in messages:
            if line.startswith(WARNING):
                warnings.warn(line.removeprefix(WARNING), stacklevel=4)
        if status := process.returncode:
            errors = [line.removeprefix(ERROR) for line in messages if line.startswith(ERROR)]
            text = "\n".join(errors or [f"{words[0]} ended with status {status}", *messages])
            raise failure(status, text)
        output.seek(0)
        return output.read()
