"""The exceptions."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._frames import Frames


class Error(Exception):
    """Something failed or was refused. The text is the service's own, where it gave one."""

    frames: Frames | None = None
    """What `Client.frames` had read before it failed."""


class InputError(Error, ValueError):
    """A bad key, value, array, option or file."""


class NoServiceError(Error, ConnectionError):
    """The service cannot be reached, or has gone."""


class TimedOutError(Error, TimeoutError):
    """No reply, frame or command came in time."""


class BoxesChangedError(Error):
    """The service was given other boxes, so its frames no longer match those read so far."""


def failure(status: object, text: str) -> Error:
    """For a reply's `status`, or the program's exit status."""
    return InputError(text) if status == 2 else Error(text)
