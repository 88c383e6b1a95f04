"""Runs the service under tests/plugins/log_allocations.c."""

import os


class AllocationLog:
    def __init__(self, plugins, folder):
        self.path = folder / "allocations.log"
        library = str(plugins / "log_allocations.so")
        self.environment = {**os.environ, "LD_PRELOAD": library, "ALLOCATION_LOG": str(self.path)}

    def calls(self):
        return set(self.path.read_text().splitlines())

    def clear(self):
        self.path.write_text("")
