"""Script a running aortc service, read its telemetry, and put Python devices in its loop.

>>> rtc = aortc.connect()
>>> rtc.calibrate("all")
>>> rtc.close_loop()
>>> rtc.frames(1000).slopes.std(axis=0)
"""

from ._aot import export_aot
from ._bench import Bench
from ._client import Change, Client, connect
from ._errors import BoxesChangedError, Error, InputError, NoServiceError, TimedOutError
from ._frames import Frame, Frames, Gap
from ._run import Run, open_run
from ._udp import Camera, Command, Mirror

__version__ = "0.2.0"

__all__ = [
    "Bench",
    "BoxesChangedError",
    "Camera",
    "Change",
    "Client",
    "Command",
    "Error",
    "Frame",
    "Frames",
    "Gap",
    "InputError",
    "Mirror",
    "NoServiceError",
    "Run",
    "TimedOutError",
    "connect",
    "export_aot",
    "open_run",
]
