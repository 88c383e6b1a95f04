"""What the tests of the guardian share: a mirror driven far from its park shape, and the ramp."""

import numpy as np
from numpy.testing import assert_array_equal
from running import wait_for
from udp_bench import FLAT, PARK

STEP = 0.0625
LIMITED = f"mirror.max_step={STEP}"
QUICK_TO_FREEZE = "service.freeze_ms=1500"  # yet longer than a busy machine stalls a thread


def drive(bench, *overrides, **options):
    """Starts a service and leaves its mirror at the flat. Returns it and the last command."""
    service = bench.start(LIMITED, *overrides, **options)
    service.ask("open")
    wait_for(lambda: np.array_equal(bench.step(), FLAT), "the flat")
    service.ask("hold")
    bench.show()
    return service, bench.drain()[-1]


def check_ramp(shapes, start=FLAT, end=PARK):
    assert np.abs(np.diff([start, *shapes], axis=0)).max() <= STEP
    assert_array_equal(shapes[-1], end)


def check_parked(bench, last, end=PARK):
    """The commands since `last` lead to the park shape, and their count goes on."""
    commands = bench.drain()
    check_ramp([command.values for command in commands], last.values, end)
    assert all(np.diff([command.count for command in [last, *commands]]) > 0)
    return commands
