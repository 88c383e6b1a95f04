"""One connection to the control socket; see docs/reference/control.md."""

import contextlib
import json
import os
import socket
import struct
from typing import Any

import numpy as np

from ._errors import Error, InputError, NoServiceError, TimedOutError, failure

SYSTEM_SOCKET = "/run/aortc/aortc.sock"
MAX_PATH_BYTES = 107


def candidate_paths(path: str | os.PathLike[str] | None) -> list[str]:
    """Where to look for the service, in order."""
    if named := os.fspath(path or os.environ.get("AORTC_SOCKET", "")):
        whole = os.path.abspath(named)
        return [whole if len(os.fsencode(whole)) <= MAX_PATH_BYTES else named]
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    return [f"{runtime}/aortc.sock", SYSTEM_SOCKET] if runtime else [SYSTEM_SOCKET]


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.path.abspath(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _unreachable(path: str, cause: OSError) -> Error:
    if isinstance(cause, FileNotFoundError | ConnectionRefusedError):
        return NoServiceError(
            f"no service is running at {path}; start one with `aortc run CONFIG`, or name its "
            "socket in connect() or $AORTC_SOCKET"
        )
    if isinstance(cause, PermissionError):
        return Error(
            f"permission denied at {path}; only the service's owner and members of its "
            "service.group get in"
        )
    return Error(f"cannot reach the service at {path}: {cause}")


class Link:
    def __init__(self, path: str, timeout: float | None) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(timeout)
        try:
            self._socket.connect(path)
        except OSError as cause:
            self._socket.close()
            raise _unreachable(path, cause) from None
        self._replies = self._socket.makefile("rb")

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def peer_pid(self) -> int:
        """The process that listens, by the kernel's word; 0 if it is in another container."""
        credentials = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("3i", credentials)[0])

    def ask(self, command: str, /, **fields: object) -> dict[str, Any]:
        try:
            text = json.dumps({**fields, "command": command}, default=_plain, allow_nan=False)
        except (TypeError, ValueError) as cause:
            raise InputError(f"`{command}` takes text, finite numbers and lists: {cause}") from None
        line = self._exchange(command, text.encode() + b"\n")
        try:
            reply: dict[str, Any] = json.loads(line)
            done = reply.pop("ok")
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Error("what answers at that socket is not an aortc service") from None
        if not done:
            raise failure(reply.get("status"), str(reply.get("error")))
        return reply

    def _exchange(self, command: str, request: bytes) -> bytes:
        try:
            with contextlib.suppress(ConnectionError):  # one that hung up may have said why
                self._socket.sendall(request, socket.MSG_NOSIGNAL)
            line = self._replies.readline()
        except TimeoutError:
            raise TimedOutError(
                f"the service did not answer `{command}` within {self._socket.gettimeout():g} s, "
                "and may still carry it out; it is busy, stopped or hung"
            ) from None
        except ConnectionError:
            line = b""
        if not line.endswith(b"\n"):
            raise NoServiceError("the service went away without answering; see its log")
        return line
