"""The files in which arrays reach the service.

The service may read a large matrix again long after it was set, and other clients read the files
that it names. So a file outlives its script, and goes once no service names it any more.
"""

import contextlib
import fcntl
import os
import re
import stat
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import Error, InputError, TimedOutError

# Not $TMPDIR, which may be private, nor /dev/shm, which is memory and is emptied at logout.
DEFAULT_FOLDER = "/var/tmp"
OUR_FILE = re.compile(r"aortc-array-(\d{1,9})-\w+\.npy")
VECTOR_KEY = re.compile(r"offset\..+|.+\.(reference|slope_offsets|flat|park|(actuator|mode)_\w+)")


def _folder() -> Path:
    return Path(os.environ.get("AORTC_ARRAYS") or DEFAULT_FOLDER).absolute()


def as_numbers(values: ArrayLike, what: str) -> NDArray[Any]:
    if np.ma.is_masked(values):
        raise InputError(f"{what} has masked values; choose what they become with filled()")
    try:
        array = np.asarray(values)
    except ValueError as cause:
        raise InputError(f"{what} is not an array: {cause}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must hold real numbers, not {array.dtype}")
    return array


def _share(file: int, socket_path: str) -> None:
    """With those who may use the socket, and nobody else."""
    socket = os.stat(socket_path)
    if os.geteuid() == 0:
        os.fchown(file, socket.st_uid, socket.st_gid)
    elif socket.st_gid in (os.getegid(), *os.getgroups()):
        os.fchown(file, -1, socket.st_gid)
    else:
        return
    os.fchmod(file, 0o640 if socket.st_mode & stat.S_IWGRP else 0o600)


def _write(array: NDArray[Any], socket_path: str, pid: int) -> tuple[int, str]:
    """The descriptor's lock keeps `sweep` away until the service names the file."""
    file, draft = tempfile.mkstemp(".part", f"aortc-array-{pid}-", _folder())
    path = draft.removesuffix(".part") + ".npy"
    try:
        fcntl.flock(file, fcntl.LOCK_SH)
        _share(file, socket_path)
        with open(file, "wb", closefd=False) as stream:
            np.save(stream, array)
        os.rename(draft, path)
    except BaseException:
        os.close(file)
        os.unlink(draft)
        raise
    return file, path


@contextlib.contextmanager
def offered(array: NDArray[Any], socket_path: str, pid: int) -> Iterator[str]:
    """The path of a new file for that service."""
    try:
        file, path = _write(array, socket_path, pid)
    except OSError as cause:
        raise Error(
            f"cannot write the array in {_folder()}: {cause}; name a folder that the service "
            "can read in $AORTC_ARRAYS"
        ) from None
    try:
        yield path
    except TimedOutError:
        raise  # the service may take it yet, so it stays locked while we live; likewise on Ctrl-C
    except Error:
        os.close(file)
        os.unlink(path)
        raise
    os.close(file)


def _lives(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as cause:
        return isinstance(cause, PermissionError)
    return True


def sweep(pid: int, ask_in_use: Callable[[], Collection[object]]) -> None:
    """Removes our files that this service no longer names, and those of services that are gone."""
    with contextlib.ExitStack() as locks:
        settled = []
        for path in _folder().glob("aortc-array-*.npy"):
            name = OUR_FILE.fullmatch(path.name)
            if name and (int(name[1]) == pid or not _lives(int(name[1]))):
                with contextlib.suppress(OSError):  # another user's, or being offered
                    file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                    locks.callback(os.close, file)
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    settled.append(path)
        # Only now, or a file might be offered and taken between the question and the lock.
        in_use = {os.path.basename(str(value)) for value in ask_in_use()} if settled else set()
        for path in settled:
            if path.name not in in_use:
                with contextlib.suppress(OSError):
                    path.unlink()


def shaped(array: NDArray[np.float32], key: str) -> NDArray[np.float32]:
    """Without the spare sides of 1 that the service ignores, and that numpy would broadcast."""
    if VECTOR_KEY.fullmatch(key.lower()):
        return array.ravel()
    while array.ndim > 2 and 1 in array.shape and key.lower() != "control.filter":
        array = array.squeeze(array.shape.index(1))
    return array


def load(path: str, convert: Callable[[str, str], object]) -> NDArray[np.float32]:
    """As the service would. `convert` makes a .npy file of any other."""
    try:
        if os.path.lexists(path) or not path.endswith("]"):  # else it is one array of a file
            with open(path, "rb") as stream:
                if stream.peek().startswith(np.lib.format.MAGIC_PREFIX):
                    array = np.asarray(np.load(stream), np.float32)
                    if array.ndim < 3 or array.shape[-1] not in (3, 4):  # else perhaps colour
                        return array
    except (OSError, ValueError, EOFError) as cause:
        raise Error(f"cannot read {path}, from which the service took it: {cause}") from None
    with tempfile.TemporaryDirectory(prefix="aortc-") as scratch:
        convert(path, f"{scratch}/array.npy")
        return np.asarray(np.load(f"{scratch}/array.npy"), np.float32)
