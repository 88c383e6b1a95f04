"""Runs the program under tests/plugins/fail_nth.c."""

import os
import struct
import subprocess

from conftest import BUILD
from running import PATIENCE_S

KINDS = ["allocation", "open", "send"]
SPARED = b"libiniparser libglib-2"
PLAN = struct.Struct("4iN128s128s")


class Failures:
    """The plan for the runs in one folder. No call fails until it is armed."""

    def __init__(self, folder, plugins):
        self.plan = folder / "plan"
        self.options = {
            "cwd": folder,
            "env": os.environ
            | {"LD_PRELOAD": str(plugins / "fail_nth.so"), "FAILURE_PLAN": str(self.plan)}
            | {"OPENBLAS_NUM_THREADS": "1"},
        }
        self.arm(KINDS[0], 0, 0)

    def arm(self, kind, first, last):
        self.plan.write_bytes(PLAN.pack(KINDS.index(kind), first, last, 0, 0, SPARED, b""))

    @property
    def most_bytes(self):
        """The largest allocation so far."""
        return PLAN.unpack(self.plan.read_bytes())[4]

    @property
    def call(self):
        """The first that has failed in this attempt, or nothing."""
        return PLAN.unpack(self.plan.read_bytes())[-1].rstrip(b"\0").decode()

    def run(self, *arguments):
        return subprocess.run(
            [BUILD / "aortc", *arguments],
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
            **self.options,
        )
